//! Bounds the bytes of the reviews and answers in flight.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Bytes};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// The largest body. Objects are at most 3 MiB, but an update carries two, and escaping makes one `<` six bytes.
const LARGEST: usize = 32 << 20;
/// Each connection may hold this much, so the limit on connections bounds the sum. A body takes room only once more
/// has come. So an ordinary pod never waits, and a client that announces a body and sends none holds nothing.
const FREE: usize = 64 << 10;
const LARGEST_MEDIUM: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(10);
/// While others wait for its room, a body must arrive at this many bytes a second.
const SLOWEST_RATE: f64 = (1 << 20) as f64;
/// The delay that such a body is allowed beside that.
const LONGEST_STALL: Duration = Duration::from_millis(500);

/// The body of a request, from a connection or from memory.
pub trait ReviewBody: Body<Data = Bytes, Error: Display> + Unpin {}

impl<B: Body<Data = Bytes, Error: Display> + Unpin> ReviewBody for B {}

/// Bounds the bytes of all bodies in flight. Reviews have two pools, so that large pods never queue behind huge ones.
pub struct BodyLimiter {
    medium: BodyPool,
    huge: BodyPool,
    answers: Arc<Semaphore>,
}

struct BodyPool {
    bytes: Arc<Semaphore>,
    waiting: AtomicUsize,
}

/// A body that is in memory. Its bytes count as in flight until it is dropped.
#[derive(Default)]
pub struct HeldBody {
    bytes: Vec<u8>,
    _room: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for HeldBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Default for BodyLimiter {
    fn default() -> Self {
        let pool = |bytes| BodyPool { bytes: Semaphore::new(bytes).into(), waiting: AtomicUsize::new(0) };
        Self { medium: pool(16 << 20), huge: pool(2 * LARGEST), answers: Semaphore::new(24 << 20).into() }
    }
}

impl BodyLimiter {
    /// Reads a review, and waits for room first if it is large.
    pub async fn read(&self, mut body: impl ReviewBody) -> Result<HeldBody, Refusal> {
        let size = body.size_hint().exact().map_or(LARGEST, |length| usize::try_from(length).unwrap_or(usize::MAX));
        if size > LARGEST {
            return Err(too_large());
        }
        let read = async {
            let mut bytes = Vec::with_capacity(size.min(FREE));
            while let Some(data) = next_data(&mut body).await? {
                if bytes.len() + data.len() > FREE {
                    // Huge bodies all count as the largest. Few are then decoded at once, and glibc maps a buffer of
                    // that size on its own, so the pages that were used go back to the system.
                    let (pool, room) =
                        if size <= LARGEST_MEDIUM { (&self.medium, size) } else { (&self.huge, LARGEST) };
                    return pool.read_rest(room, [&bytes, &data], body).await;
                }
                bytes.extend_from_slice(&data);
            }
            Ok(HeldBody { bytes, _room: None })
        };
        let too_slow = |_| (StatusCode::REQUEST_TIMEOUT, format!("the body could not be read within {PATIENCE:?}"));
        timeout(PATIENCE, read).await.map_err(too_slow)?
    }

    /// Takes room for an answer until its client has read it.
    pub fn hold_answer(&self, bytes: Vec<u8>) -> Result<Bytes, Refusal> {
        if bytes.len() <= FREE {
            return Ok(bytes.into());
        }
        let room = Arc::clone(&self.answers).try_acquire_many_owned(u32::try_from(bytes.len()).unwrap_or(u32::MAX));
        let room = room.map_err(|_| (StatusCode::SERVICE_UNAVAILABLE, "too many large answers are unread".into()))?;
        Ok(Bytes::from_owner(HeldBody { bytes, _room: Some(room) }))
    }
}

impl BodyPool {
    /// Waits for room, and reads the rest of a body that starts with these bytes.
    async fn read_rest(&self, room: usize, start: [&[u8]; 2], mut body: impl ReviewBody) -> Result<HeldBody, Refusal> {
        let waiting = WaitingForRoom::in_pool(self);
        let permit = Arc::clone(&self.bytes).acquire_many_owned(room as u32).await.ok();
        drop(waiting);
        let mut bytes = Vec::with_capacity(room);
        start.into_iter().for_each(|part| bytes.extend_from_slice(part));
        let (admitted, received_before) = (std::time::Instant::now(), bytes.len());
        loop {
            match timeout(LONGEST_STALL, next_data(&mut body)).await.unwrap_or(Ok(Some(Bytes::new())))? {
                None => return Ok(HeldBody { bytes, _room: permit }),
                Some(data) if bytes.len() + data.len() > room => return Err(too_large()),
                Some(data) => bytes.extend_from_slice(&data),
            }
            let allowed =
                LONGEST_STALL + Duration::from_secs_f64((bytes.len() - received_before) as f64 / SLOWEST_RATE);
            if !body.is_end_stream() && admitted.elapsed() >= allowed && self.waiting.load(Ordering::Relaxed) > 0 {
                return Err((StatusCode::REQUEST_TIMEOUT, "the body came too slowly while others waited".into()));
            }
        }
    }
}

/// Counts a body as waiting until it is dropped, which also happens when its client goes away.
struct WaitingForRoom<'a>(&'a BodyPool);

impl<'a> WaitingForRoom<'a> {
    fn in_pool(pool: &'a BodyPool) -> Self {
        pool.waiting.fetch_add(1, Ordering::Relaxed);
        Self(pool)
    }
}

impl Drop for WaitingForRoom<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Ordering::Relaxed);
    }
}

async fn next_data(body: &mut impl ReviewBody) -> Result<Option<Bytes>, Refusal> {
    let frame = body.frame().await.transpose();
    let frame = frame.map_err(|error| (StatusCode::BAD_REQUEST, format!("could not read the body: {error}")))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

fn too_large() -> Refusal {
    (StatusCode::PAYLOAD_TOO_LARGE, format!("the review is larger than {} MiB", LARGEST >> 20))
}

/// An HTTP error, for a request that gets no AdmissionReview back.
pub type Refusal = (StatusCode, String);
