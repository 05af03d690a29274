//! The open connections of one port. There is a limit, and idle connections give way to new ones.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::log;

/// How long a connection may be idle. It must outlast the API server's own 90 seconds, or a call would now and then meet
/// a connection that we are just closing.
const LONGEST_IDLE: Duration = Duration::from_secs(120);
/// How soon to look again for a connection that can give way.
const RETRY: Duration = Duration::from_millis(10);

/// How many connections a port keeps.
#[derive(Clone, Copy)]
pub struct ConnectionLimits {
    pub most: usize,
    /// How long a connection must have been idle before it gives way.
    pub grace: Duration,
}

/// What one connection is doing. It counts as idle whenever it is the client's turn to send or to read.
#[derive(Clone, Default)]
pub struct Activity(Arc<Mutex<ActivityState>>);

#[derive(Clone, Copy, Default)]
struct ActivityState {
    idle_since: Option<Instant>,
    has_sent_review: bool,
}

impl Activity {
    /// Notes that the client has just done its part.
    pub fn touch(&self) {
        self.0.lock().idle_since = Some(Instant::now());
    }

    /// Notes that a review has arrived whole. The connection is kept until the next `touch`.
    pub fn start_review(&self) {
        *self.0.lock() = ActivityState { idle_since: None, has_sent_review: true };
    }

    fn idle_time(&self) -> Option<Duration> {
        self.0.lock().idle_since.map(|since| since.elapsed())
    }
}

struct OpenConnection {
    peer: IpAddr,
    activity: Activity,
    task: AbortHandle,
}

/// The connections of one port.
pub struct Connections {
    limits: ConnectionLimits,
    open: Vec<OpenConnection>,
}

impl Connections {
    /// Starts with no connection.
    pub fn new(limits: ConnectionLimits) -> Self {
        Self { limits, open: Vec::new() }
    }

    /// Serves a new connection, as soon as there is room for it.
    pub async fn add<Served>(&mut self, peer: IpAddr, serve: impl FnOnce(Activity) -> Served)
    where
        Served: Future<Output = ()> + Send + 'static,
    {
        while self.is_full() && !self.close_one() {
            sleep(RETRY).await;
        }
        let activity = Activity::default();
        activity.touch();
        let task = tokio::spawn(serve(activity.clone())).abort_handle();
        self.open.push(OpenConnection { peer, activity, task });
    }

    /// Closes the connections that have been idle for too long, and forgets those that have ended.
    pub fn close_expired(&mut self) {
        let expired = self.open.iter().filter(|one| one.activity.idle_time() > Some(LONGEST_IDLE));
        expired.for_each(|one| one.task.abort());
        self.forget_ended();
    }

    /// Drops the handles of ended connections, because each keeps the memory of its task.
    fn forget_ended(&mut self) {
        self.open.retain(|one| !one.task.is_finished());
    }

    fn is_full(&mut self) -> bool {
        self.forget_ended();
        self.open.len() >= self.limits.most
    }

    /// Closes the idle connection that is least likely to be the API server's: one of the address that has the most,
    /// and if possible one that has never sent a review. Returns false if that one is still within its grace.
    fn close_one(&mut self) -> bool {
        let mut counts: HashMap<_, usize> = HashMap::new();
        self.open.iter().for_each(|one| *counts.entry(one.peer).or_default() += 1);
        let candidates = self.open.iter().enumerate().filter_map(|(index, one)| {
            let ActivityState { idle_since, has_sent_review } = *one.activity.0.lock();
            Some((counts[&one.peer], !has_sent_review, std::cmp::Reverse(idle_since?), index))
        });
        match candidates.max() {
            Some((.., since, index)) if since.0.elapsed() >= self.limits.grace => {
                let closed = self.open.swap_remove(index);
                closed.task.abort();
                log::closed_connection(closed.peer, &"it was idle, and the port is full");
                true
            }
            _ => false,
        }
    }
}
