//! Reading request bodies within a bound on the bytes in flight.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::Refusal;

/// Objects are at most 3 MiB, but an update carries two, and escaping makes one `<` six bytes.
const LARGEST: usize = 32 << 20;
const LARGEST_SMALL: usize = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

/// Two pools, so that ordinary pods never queue behind huge ones.
pub struct Intake {
    small: Semaphore,
    large: Semaphore,
}

impl Default for Intake {
    fn default() -> Self {
        Self { small: Semaphore::new(16 << 20), large: Semaphore::new(2 * LARGEST) }
    }
}

impl Intake {
    /// The bytes count as in flight until the permit is dropped.
    pub async fn read(&self, mut body: Body) -> Result<(Vec<u8>, SemaphorePermit<'_>), Refusal> {
        let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("the review is larger than {} MiB", LARGEST >> 20));
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let reserved = declared.unwrap_or(LARGEST);
        if reserved > LARGEST {
            return Err(too_large());
        }
        let pool = if reserved <= LARGEST_SMALL { &self.small } else { &self.large };
        let read = async {
            let permit = pool
                .acquire_many(reserved as u32)
                .await
                .map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
            let mut bytes = Vec::with_capacity(declared.unwrap_or(0));
            while let Some(frame) = body.frame().await {
                let frame =
                    frame.map_err(|error| (StatusCode::BAD_REQUEST, format!("could not read the body: {error}")))?;
                let data = frame.data_ref().map_or(&[][..], |data| data);
                if bytes.len() + data.len() > reserved {
                    return Err(too_large());
                }
                bytes.extend_from_slice(data);
            }
            Ok((bytes, permit))
        };
        let too_slow = |_| (StatusCode::REQUEST_TIMEOUT, format!("the body could not be read within {PATIENCE:?}"));
        timeout(PATIENCE, read).await.map_err(too_slow)?
    }
}
