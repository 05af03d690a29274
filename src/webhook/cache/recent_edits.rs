//! What policies and namespaces were a moment ago. A pod that was mutated then may be validated now.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// How long a replaced value is remembered. It is the timeout of one call, which may lie between a pod's two.
pub const EDIT_MEMORY: Duration = Duration::from_secs(10);

/// The values that edits have replaced, each with the name of its object, the oldest first.
#[derive(Clone)]
pub struct RecentEdits<T>(VecDeque<(Instant, String, T)>);

impl<T> Default for RecentEdits<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> RecentEdits<T> {
    /// Remembers a value that is being replaced, and forgets those that are too old.
    pub fn record(&mut self, name: String, replaced: T) {
        while self.0.pop_front_if(|(time, ..)| time.elapsed() > EDIT_MEMORY).is_some() {}
        self.0.push_back((Instant::now(), name, replaced));
    }

    /// The values that an object has had within this time, the newest first.
    pub fn of(&self, name: &str, within: Duration) -> impl Iterator<Item = &T> {
        let recent = self.0.iter().rev().take_while(move |(time, ..)| time.elapsed() <= within);
        recent.filter(move |(_, known, _)| known == name).map(|(.., replaced)| replaced)
    }
}
