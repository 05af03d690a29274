//! The one loop that lists a kind of object, watches it, and starts again when that fails.

use std::fmt::{Debug, Display};
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};
use tracing::warn;

/// How long one watch request lasts, which is also how long a dead connection can go unnoticed.
const WATCH_SECONDS: u32 = 30;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How often to ask again for an API that the cluster does not serve.
const ABSENT_API_PAUSE: Duration = Duration::from_secs(30);

/// A list or a watch has failed. The cause is logged already, and the loop tries again.
pub struct WatchFailed;

/// Follows a kind of object for ever, and reports each event.
///
/// `locate` says where the kind is served, and is asked again before each new list. If it answers `None`, the
/// cluster lacks that API, which is reported as an empty list.
pub async fn watch_objects<K, Located>(
    kind: &str,
    locate: impl Fn() -> Located,
    config: watcher::Config,
    mut report: impl FnMut(Result<Event<K>, WatchFailed>),
) where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    Located: Future<Output = kube::Result<Option<Api<K>>>>,
{
    let mut backoff = Backoff { pause: FIRST_PAUSE, last_failure: Instant::now() };
    let mut is_absence_reported = false;
    loop {
        let api = match locate().await {
            Ok(Some(api)) => api,
            Ok(None) => {
                if !std::mem::replace(&mut is_absence_reported, true) {
                    [Event::Init, Event::InitDone].into_iter().map(Ok).for_each(&mut report);
                }
                sleep(ABSENT_API_PAUSE).await;
                continue;
            }
            Err(error) => {
                report(Err(WatchFailed));
                sleep(backoff.after_failure(kind, &error)).await;
                continue;
            }
        };
        is_absence_reported = false;
        let mut events = pin!(watcher(api, config.clone().timeout(WATCH_SECONDS)));
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => report(Ok(event)),
                Err(error) => {
                    report(Err(WatchFailed));
                    sleep(backoff.after_failure(kind, &error)).await;
                    if needs_new_list(&error) {
                        break;
                    }
                }
            }
        }
    }
}

fn needs_new_list(error: &watcher::Error) -> bool {
    match error {
        // kube would ask for the same revision for ever, as after a restore of etcd.
        watcher::Error::WatchError(_) => true,
        // An upgrade of Kubernetes can take an API version away.
        watcher::Error::InitialListFailed(kube::Error::Api(status))
        | watcher::Error::WatchStartFailed(kube::Error::Api(status)) => status.code == 404,
        _ => false,
    }
}

/// The pause between attempts. kube's own is reset by every attempt to list, so it never grows while the API server is
/// away.
struct Backoff {
    pause: Duration,
    last_failure: Instant,
}

impl Backoff {
    /// Logs a failure, and returns how long to pause.
    fn after_failure(&mut self, kind: &str, error: &impl Display) -> Duration {
        let was_healthy = self.last_failure.elapsed() > LONGEST_PAUSE * 4;
        self.pause = if was_healthy { FIRST_PAUSE } else { LONGEST_PAUSE.min(self.pause * 2) };
        self.last_failure = Instant::now();
        warn!(kind, %error, retry_ms = self.pause.as_millis() as u64, "watch failed");
        self.pause
    }
}
