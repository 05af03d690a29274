//! The HTTP paths.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use strum::VariantArray;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::admit::{Admission, admit};
use super::body::Refusal;
use super::endpoint::Endpoint;
use super::metrics::ReviewOutcome;
use super::request::Malformed;
use super::state::Webhook;

type SharedWebhook = State<Arc<Webhook>>;

/// The paths of the TLS port.
pub fn review_routes(webhook: &Arc<Webhook>) -> Router {
    let add = |router: Router<_>, &endpoint: &Endpoint| {
        router.route(endpoint.into(), post(move |state, body| review(state, endpoint, body)))
    };
    Endpoint::VARIANTS.iter().fold(probes(), add).with_state(Arc::clone(webhook))
}

/// The paths of the plain port.
pub fn admin_routes(webhook: &Arc<Webhook>) -> Router {
    probes().route("/metrics", get(metrics)).with_state(Arc::clone(webhook))
}

fn probes() -> Router<Arc<Webhook>> {
    let ready = async |State(webhook): SharedWebhook| check_readiness(&webhook).map(|()| "ok\n").map_err(refuse);
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready))
}

fn check_readiness(webhook: &Webhook) -> Result<(), Refusal> {
    if !webhook.validity.can_serve() {
        return Err((StatusCode::SERVICE_UNAVAILABLE, "not ready: waiting for a valid certificate".into()));
    }
    check_caches(webhook)
}

fn check_caches(webhook: &Webhook) -> Result<(), Refusal> {
    webhook.evaluator.unreadiness().map_or(Ok(()), |cause| Err((StatusCode::SERVICE_UNAVAILABLE, cause)))
}

fn refuse((status, cause): Refusal) -> Response {
    (status, cause + "\n").into_response()
}

async fn review(State(webhook): SharedWebhook, endpoint: Endpoint, body: Body) -> Response {
    let start = Instant::now();
    let (outcome, mut response) = match read_and_admit(&webhook, endpoint, body).await {
        Ok((outcome, json)) => (outcome, ([(CONTENT_TYPE, "application/json")], json).into_response()),
        Err(refusal) => (ReviewOutcome::Error, refuse(refusal)),
    };
    webhook.metrics.count_review(endpoint, outcome, start.elapsed());
    webhook.drain.close_if_draining(&mut response);
    response
}

async fn read_and_admit(webhook: &Webhook, endpoint: Endpoint, body: Body) -> Result<Admission, Refusal> {
    let body = webhook.body_limiter.read(body).await?;
    check_caches(webhook)?;
    let malformed = |cause| (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {cause}"));
    let text = str::from_utf8(&body.bytes).map_err(|error| malformed(error.to_string()))?;
    let answer = admit(webhook, endpoint, text);
    let admission = if body.is_huge() { block_in_place(|| Handle::current().block_on(answer)) } else { answer.await };
    admission.map_err(|Malformed(cause)| malformed(cause))
}

async fn metrics(State(webhook): SharedWebhook) -> Response {
    webhook.metrics.ready.set(check_readiness(&webhook).is_ok().into());
    let mut text = String::new();
    match prometheus_client::encoding::text::encode(&mut text, &webhook.registry) {
        Ok(()) => {
            ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response()
        }
        Err(error) => refuse((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}
