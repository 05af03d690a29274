//! Lets a replica leave the Service without failing a call.
//!
//! A pod learns of its end before the routes to it are gone, and the API server's pooled connections outlive those too.
//! So each answer now closes its connection, and we stay until calls stop coming.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::HeaderValue;
use http::header::CONNECTION;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::http_response::HttpResponse;

const QUIET: Duration = Duration::from_secs(5);
/// The longest wait for calls to stop. With the shutdown that follows, it fits in the chart's
/// `terminationGracePeriodSeconds`.
const LONGEST_STAY: Duration = Duration::from_secs(30);

/// Whether this replica is leaving, and whether calls still come.
#[derive(Default)]
pub struct Drain {
    has_begun: AtomicBool,
    called: Notify,
}

impl Drain {
    /// Starts to drain, and returns once calls have stopped. The replica stays ready meanwhile, because where every
    /// replica is leaving, calls go to those that are still ready.
    pub async fn wait_until_unused(&self) {
        self.has_begun.store(true, Ordering::Relaxed);
        let until_quiet = async { while timeout(QUIET, self.called.notified()).await.is_ok() {} };
        let _ = timeout(LONGEST_STAY, until_quiet).await;
    }

    /// Tells the client to close its connection, if this replica is leaving.
    pub fn close_if_draining(&self, response: &mut HttpResponse) {
        if self.has_begun.load(Ordering::Relaxed) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            self.called.notify_one();
        }
    }
}
