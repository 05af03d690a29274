//! Takes a review through its passes, and gets each what it needs: a thread, or reads from the API server.

use std::sync::Arc;

use http::StatusCode;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};

use super::body::{HeldBody, Refusal};
use super::endpoint::Endpoint;
use super::evaluator::Evaluator;
use super::pass::{Admission, Unanswered, pass};
use super::progress::{Effort, Gathered, Need};
use super::request::Malformed;
use super::state::Webhook;

/// Answers one review. Reads from the API server end at the deadline.
pub async fn admit(
    webhook: &Arc<Webhook>,
    endpoint: Endpoint,
    mut body: HeldBody,
    deadline: Instant,
) -> Result<Admission, Refusal> {
    let mut gathered = Gathered::default();
    loop {
        let outcome;
        if gathered.effort == Effort::Brief {
            outcome = pass(webhook, endpoint, body.as_ref(), &mut gathered);
        } else {
            // A review whose reads ended at the deadline still gets a thread, if one is free.
            let thread = timeout_at(deadline, Arc::clone(&webhook.threads).acquire_owned()).await;
            let thread =
                thread.map_err(|_| (StatusCode::SERVICE_UNAVAILABLE, "too many large reviews at once".into()))?;
            let webhook = Arc::clone(webhook);
            let long_pass = spawn_blocking(move || {
                let _thread = thread;
                (pass(&webhook, endpoint, body.as_ref(), &mut gathered), body, gathered)
            });
            (outcome, body, gathered) =
                long_pass.await.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
        }
        match (outcome, &webhook.evaluator) {
            (Ok(admission), _) => return Ok(admission),
            (Err(Unanswered::Malformed(Malformed(cause))), _) => {
                return Err((StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {cause}")));
            }
            (Err(Unanswered::Needs(Need::Read { namespace, wanted })), Evaluator::Cluster(cluster)) => {
                Box::pin(cluster.gather(&namespace, wanted, &mut gathered, deadline)).await;
            }
            (Err(Unanswered::Needs(_)), _) => gathered.effort = Effort::Long,
        }
    }
}
