//! How many pods each rule applies to.

use std::collections::HashMap;

use serde::{Serialize, Serializer};

use crate::rules::{Rule, all_rules};

/// A count for each rule. It serializes as a mapping from the rules' ids, in the order of `all_rules`.
#[derive(Default)]
pub struct RuleCounts(HashMap<&'static str, u64>);

impl RuleCounts {
    /// Counts one more pod for a rule.
    pub fn add(&mut self, rule: Rule) {
        *self.0.entry(rule.id).or_default() += 1;
    }

    /// The rules that were counted at least once.
    pub fn iter(&self) -> impl Iterator<Item = (Rule, u64)> {
        all_rules().filter_map(|rule| Some((rule, *self.0.get(rule.id)?)))
    }
}

impl Serialize for RuleCounts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
