//! Sends the requests that reviews wait for. It bounds their number and their bytes for the whole server, and tries each
//! again until its caller gives up.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::response::Parts;
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use kube::client::Body;
use kube::core::Status;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::api_server::{ApiClient, get_request};
use crate::webhook::log;

const MOST_READS: usize = 32;
/// One namespace cannot take all reads, however slow its objects are to read.
const MOST_READS_OF_NAMESPACE: usize = 8;
/// An answer may be this large. A larger one waits for one of a few places, and is decoded on another thread.
const LARGEST_SMALL_ANSWER: usize = 256 << 10;
const MOST_LARGE_ANSWERS: usize = 2;
/// A ConfigMap holds 1 MiB, which escaping can make six.
const LARGEST_ANSWER: usize = 16 << 20;
/// After this long a request is sent again on a new connection. The first goes on, in case the API server is only slow.
const RESEND_AFTER: Duration = Duration::from_millis(1500);
/// How long a read of one object may be silent.
const PATIENCE: Duration = Duration::from_secs(6);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The server's one way to make a request while a review waits.
pub struct LiveReader {
    client: ApiClient,
    reads: Semaphore,
    reads_by_namespace: Mutex<HashMap<String, Weak<Semaphore>>>,
    large_answers: Arc<Semaphore>,
}

struct ReceivedAnswer {
    head: Parts,
    body: Vec<u8>,
    /// The place that a large answer holds until it is decoded.
    room: Option<OwnedSemaphorePermit>,
}

impl LiveReader {
    /// Creates a reader. The client should have a pool of its own.
    pub fn new(client: ApiClient) -> Self {
        Self {
            client,
            reads: Semaphore::new(MOST_READS),
            reads_by_namespace: Mutex::default(),
            large_answers: Semaphore::new(MOST_LARGE_ANSWERS).into(),
        }
    }

    /// Reads and decodes one object, for a pod of this namespace.
    pub async fn get<T: Send + 'static>(
        &self,
        namespace: &str,
        path: String,
        decode: impl FnOnce(&[u8]) -> serde_json::Result<T> + Send + 'static,
    ) -> kube::Result<T> {
        let decode = |head: &Parts, body: &[u8]| {
            if head.status.is_success() {
                return decode(body).map_err(kube::Error::SerdeError);
            }
            let status = serde_json::from_slice(body).unwrap_or_else(|_| Status::failure(head.status.as_str(), ""));
            Err(kube::Error::Api(status.with_code(head.status.as_u16()).boxed()))
        };
        self.send(namespace, get_request(&path)?, PATIENCE, decode).await
    }

    /// Sends a request that is safe to repeat, and decodes its answer. `patience` is how long one attempt may be silent.
    pub async fn send<T: Send + 'static>(
        &self,
        namespace: &str,
        request: Request<Vec<u8>>,
        patience: Duration,
        decode: impl FnOnce(&Parts, &[u8]) -> kube::Result<T> + Send + 'static,
    ) -> kube::Result<T> {
        let _turn = (self.reads_of(namespace).acquire_owned().await, self.reads.acquire().await);
        let mut pause = FIRST_PAUSE;
        let ReceivedAnswer { head, body, room } = loop {
            match self.attempt(&request, patience).await {
                Ok(answer) => break answer,
                Err(cause) => log::failed_read(request.uri().path(), &format_args!("{cause}; trying again")),
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        };
        if body.len() > LARGEST_ANSWER {
            return Err(kube::Error::Service(format!("it is larger than {} MiB", LARGEST_ANSWER >> 20).into()));
        }
        let Some(room) = room else { return decode(&head, &body) };
        let decoded = spawn_blocking(move || (decode(&head, &body), room).0);
        decoded.await.map_err(|error| kube::Error::Service(error.into()))?
    }

    fn reads_of(&self, namespace: &str) -> Arc<Semaphore> {
        let mut all = self.reads_by_namespace.lock();
        all.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, reads| reads.strong_count() > 0);
            let reads = Arc::new(Semaphore::new(MOST_READS_OF_NAMESPACE));
            all.insert(namespace.to_owned(), Arc::downgrade(&reads));
            reads
        })
    }

    /// Makes one attempt. An error is one that may pass.
    async fn attempt(&self, request: &Request<Vec<u8>>, patience: Duration) -> anyhow::Result<ReceivedAnswer> {
        let (head, mut stream) = self.client.within(patience, self.send_and_resend(request)).await?.into_parts();
        // A write can get a 500 from another webhook, which says nothing about the API server.
        let is_passing = match head.status.as_u16() {
            500 => request.method() == Method::GET,
            code => matches!(code, 429 | 502..=504),
        };
        let mut answer = ReceivedAnswer { head, body: Vec::new(), room: None };
        while answer.body.len() <= LARGEST_ANSWER
            && let Some(frame) =
                self.client.within(RESEND_AFTER * 2, async { stream.frame().await.transpose() }).await?
        {
            let data = frame.into_data().unwrap_or_default();
            if answer.room.is_none() && answer.body.len() + data.len() > LARGEST_SMALL_ANSWER {
                answer.room = Some(Arc::clone(&self.large_answers).acquire_owned().await?);
            }
            answer.body.extend_from_slice(&data);
        }
        anyhow::ensure!(!is_passing, "the API server answered {}", answer.head.status);
        Ok(answer)
    }

    async fn send_and_resend(&self, request: &Request<Vec<u8>>) -> kube::Result<Response<Body>> {
        let send = async || self.client.current().send(request.clone().map(Body::from)).await;
        let mut first = pin!(send());
        if let Ok(outcome) = timeout(RESEND_AFTER, &mut first).await {
            return outcome;
        }
        self.client.replace_pool();
        tokio::select! {
            outcome = first => outcome,
            outcome = send() => outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use futures_util::future::join_all;
    use tokio::time::Instant;

    use super::*;

    /// A reader whose API server answers the nth request with this status, after so many milliseconds.
    fn reader(answer: fn(usize) -> (u16, u64)) -> LiveReader {
        let count = Arc::new(AtomicUsize::new(0));
        let api_server = tower::service_fn(move |_: Request<Body>| {
            let (status, delay) = answer(count.fetch_add(1, Ordering::Relaxed));
            async move {
                sleep(Duration::from_millis(delay)).await;
                Response::builder().status(status).body(Body::empty())
            }
        });
        LiveReader::new(ApiClient::new(move || Ok(kube::Client::new(api_server.clone(), ""))).unwrap())
    }

    /// Whether a read succeeds, and after how many tenths of a second.
    async fn read(reader: &LiveReader, namespace: String) -> (bool, u128) {
        let start = Instant::now();
        (reader.get(&namespace, "/object".into(), |_| Ok(())).await.is_ok(), start.elapsed().as_millis() / 100)
    }

    #[tokio::test(start_paused = true)]
    async fn what_may_pass_is_tried_again_and_a_slow_answer_is_still_taken() {
        let outcome = async |answer| read(&reader(answer), "a".into()).await;
        assert_eq!(outcome(|nth| ([429, 503, 200][nth], 0)).await, (true, 3));
        assert_eq!(outcome(|nth| (200, [999_000, 0][nth])).await, (true, 15));
        assert_eq!(outcome(|_| (200, 4000)).await, (true, 40));
        assert_eq!(outcome(|_| (403, 0)).await, (false, 0));
    }

    #[tokio::test(start_paused = true)]
    async fn reads_are_bounded_in_all_and_for_each_namespace() {
        let in_first_second = async |namespace: fn(usize) -> String| {
            let reader = reader(|_| (200, 1000));
            let outcomes = join_all((0..100).map(|number| read(&reader, namespace(number)))).await;
            outcomes.iter().filter(|outcome| **outcome == (true, 10)).count()
        };
        assert_eq!(in_first_second(|number| number.to_string()).await, 32);
        assert_eq!(in_first_second(|number| (number == 99).to_string()).await, 8 + 1);
    }
}
