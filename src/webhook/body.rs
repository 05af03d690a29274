//! Reads request bodies within a bound on the bytes in flight.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

/// The largest body. Objects are at most 3 MiB, but an update carries two, and escaping makes one `<` six bytes.
const LARGEST: usize = 32 << 20;
/// A body takes room only once this much of it has come. So an ordinary pod never waits, and a client that
/// announces a body and sends none holds nothing.
const FREE: usize = 64 << 10;
const LARGEST_MEDIUM: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

/// Bounds the bytes of all bodies in flight. It has two pools, so that large pods never queue behind huge ones.
pub struct BodyLimiter {
    medium: Semaphore,
    huge: Semaphore,
}

/// A body that has been read. Its bytes count as in flight until it is dropped.
#[derive(Default)]
pub struct Received<'a> {
    pub bytes: Vec<u8>,
    room: Option<SemaphorePermit<'a>>,
}

impl Received<'_> {
    /// Whether judging the body would hold up other reviews on the same thread.
    pub fn is_huge(&self) -> bool {
        self.bytes.len() > LARGEST_MEDIUM
    }
}

impl Default for BodyLimiter {
    fn default() -> Self {
        Self { medium: Semaphore::new(16 << 20), huge: Semaphore::new(2 * LARGEST) }
    }
}

impl BodyLimiter {
    /// Reads a body, and waits for room first if it is large.
    pub async fn read(&self, mut body: Body) -> Result<Received<'_>, Refusal> {
        let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("the review is larger than {} MiB", LARGEST >> 20));
        let size = body.size_hint().exact().map_or(LARGEST, |length| usize::try_from(length).unwrap_or(usize::MAX));
        if size > LARGEST {
            return Err(too_large());
        }
        let read = async {
            let mut received = Received::default();
            while let Some(frame) = body.frame().await {
                let frame =
                    frame.map_err(|error| (StatusCode::BAD_REQUEST, format!("could not read the body: {error}")))?;
                let data = frame.data_ref().map_or(&[][..], |data| data);
                let length = received.bytes.len() + data.len();
                if length > size {
                    return Err(too_large());
                }
                if length > FREE && received.room.is_none() {
                    self.make_room(&mut received, size).await?;
                }
                received.bytes.extend_from_slice(data);
            }
            Ok(received)
        };
        let too_slow = |_| (StatusCode::REQUEST_TIMEOUT, format!("the body could not be read within {PATIENCE:?}"));
        timeout(PATIENCE, read).await.map_err(too_slow)?
    }

    /// Waits until a pool has room for a body. Huge bodies all count as the largest. Few are then decoded at once, and
    /// glibc maps a buffer of that size on its own, so the pages that were used go back to the system.
    async fn make_room<'a>(&'a self, received: &mut Received<'a>, size: usize) -> Result<(), Refusal> {
        let (pool, room) = if size <= LARGEST_MEDIUM { (&self.medium, size) } else { (&self.huge, LARGEST) };
        let permit = pool.acquire_many(room as u32).await;
        received.room = Some(permit.map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?);
        received.bytes.reserve_exact(room - received.bytes.len());
        Ok(())
    }
}

/// An HTTP error, for a request that gets no AdmissionReview back.
pub type Refusal = (axum::http::StatusCode, String);
