//! The HTTP paths.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use strum::VariantArray;
use tokio::time::Instant;

use super::admit::admit;
use super::body::Refusal;
use super::connections::Activity;
use super::endpoint::Endpoint;
use super::log;
use super::metrics::ReviewOutcome;
use super::scrape::metrics_response;
use super::state::Webhook;

type SharedWebhook = State<Arc<Webhook>>;

/// The paths of the TLS port.
pub fn review_routes(webhook: &Arc<Webhook>) -> Router {
    let add = |router: Router<_>, &endpoint: &Endpoint| {
        router.route(endpoint.into(), post(move |state, request| review(state, endpoint, request)))
    };
    // The chart also sends pods that already have the label `gpuveil.io/checked` here. A release that would not remove a
    // forged label lacks the path, and so fails such a pod during an upgrade.
    let labelled = post(|state, request| review(state, Endpoint::Mutate, request));
    let routes = Endpoint::VARIANTS.iter().fold(probes(), add).route("/mutate/labelled", labelled);
    routes
        .fallback(async |uri| misdirected(uri, StatusCode::NOT_FOUND, "the paths are /mutate, /validate and /audit"))
        .method_not_allowed_fallback(async |uri| misdirected(uri, StatusCode::METHOD_NOT_ALLOWED, "wrong method"))
        .with_state(Arc::clone(webhook))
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

fn misdirected(uri: Uri, status: StatusCode, cause: &str) -> Response {
    let refusal = (status, cause.to_owned());
    log::refusal(uri.path(), &refusal);
    refuse(refusal)
}

async fn review(State(webhook): SharedWebhook, endpoint: Endpoint, request: Request) -> Response {
    let start = Instant::now();
    let (outcome, mut response) = match read_and_admit(&webhook, endpoint, request, start).await {
        Ok((outcome, json)) => (outcome, ([(CONTENT_TYPE, "application/json")], json).into_response()),
        Err(refusal) => {
            log::refusal(endpoint.into(), &refusal);
            (ReviewOutcome::Error, refuse(refusal))
        }
    };
    webhook.metrics.count_review(endpoint, outcome, start.elapsed());
    webhook.drain.close_if_draining(&mut response);
    response
}

async fn read_and_admit(
    webhook: &Arc<Webhook>,
    endpoint: Endpoint,
    request: Request,
    start: Instant,
) -> Result<(ReviewOutcome, Bytes), Refusal> {
    let (head, body) = request.into_parts();
    let body = webhook.body_limiter.read(body).await?;
    check_caches(webhook)?;
    let activity = head.extensions.get::<Activity>();
    activity.inspect(|activity| activity.start_review());
    let admission = admit(webhook, endpoint, body, start + patience(&head.uri)).await;
    activity.inspect(|activity| activity.touch());
    let (outcome, json) = admission?;
    Ok((outcome, webhook.body_limiter.hold_answer(json)?))
}

/// How long a review may wait. It is most of the timeout that the API server names, so that our own message still gets
/// through.
fn patience(uri: &Uri) -> Duration {
    let seconds = uri.query().and_then(|query| query.strip_prefix("timeout=")?.strip_suffix('s')?.parse().ok());
    Duration::from_millis(800) * seconds.unwrap_or(10).min(30)
}

async fn metrics(State(webhook): SharedWebhook) -> Response {
    webhook.metrics.ready.set(check_readiness(&webhook).is_ok().into());
    metrics_response(&webhook.registry)
}
