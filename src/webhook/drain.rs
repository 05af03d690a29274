//! Leaving the Service without failing a call.
//!
//! A pod learns of its end before the routes to it are gone, and the API server's pooled connections
//! outlive those too. So each answer now closes its connection, and we stay until calls stop coming.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use axum::response::Response;
use tokio::sync::Notify;
use tokio::time::timeout;

const QUIET: Duration = Duration::from_secs(5);
/// With the drain that follows, within the chart's `terminationGracePeriodSeconds`.
const LONGEST_STAY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Drain {
    has_begun: AtomicBool,
    called: Notify,
}

impl Drain {
    /// It stays ready meanwhile: where every replica is leaving, calls go to those that still are.
    pub async fn wait_until_unused(&self) {
        self.has_begun.store(true, Ordering::Relaxed);
        let until_quiet = async { while timeout(QUIET, self.called.notified()).await.is_ok() {} };
        let _ = timeout(LONGEST_STAY, until_quiet).await;
    }

    pub fn close_if_draining(&self, response: &mut Response) {
        if self.has_begun.load(Ordering::Relaxed) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            self.called.notify_one();
        }
    }
}
