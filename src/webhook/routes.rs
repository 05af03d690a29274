//! The HTTP paths.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, StatusCode, Uri};
use hyper::body::Bytes;
use tokio::time::Instant;

use super::admit::admit;
use super::body::{Refusal, ReviewBody};
use super::connections::Activity;
use super::endpoint::Endpoint;
use super::http_response::{HttpResponse, WRONG_METHOD, json, line, read_only, wrong_method};
use super::log;
use super::metrics::ReviewOutcome;
use super::scrape::metrics_response;
use super::server::Routes;
use super::state::Webhook;

/// The paths of the TLS port.
pub fn review_routes(webhook: &Arc<Webhook>) -> Routes {
    let webhook = Arc::clone(webhook);
    Routes::new(move |request, activity| respond_on_tls_port(Arc::clone(&webhook), request, activity))
}

/// The paths of the plain port.
pub fn admin_routes(webhook: &Arc<Webhook>) -> Routes {
    let webhook = Arc::clone(webhook);
    Routes::new(move |request, _| {
        ready(match request.uri().path() {
            "/metrics" => read_only(request.method(), || metrics(&webhook)),
            _ => probe(&webhook, &request)
                .unwrap_or_else(|| line(StatusCode::NOT_FOUND, "the paths are /healthz, /readyz and /metrics")),
        })
    })
}

/// Answers one request to the TLS port.
pub async fn respond_on_tls_port(
    webhook: Arc<Webhook>,
    request: Request<impl ReviewBody>,
    activity: Activity,
) -> HttpResponse {
    const PATHS: &str = "the paths are /mutate, /validate and /audit";
    let response = match Endpoint::at(request.uri().path()) {
        Some(endpoint) if request.method() == Method::POST => {
            return review(&webhook, endpoint, request, &activity).await;
        }
        Some(_) => wrong_method("POST"),
        None => probe(&webhook, &request).unwrap_or_else(|| line(StatusCode::NOT_FOUND, PATHS)),
    };
    if response.status().is_client_error() {
        let cause = if response.status() == StatusCode::NOT_FOUND { PATHS } else { WRONG_METHOD };
        log::refusal(request.uri().path(), &(response.status(), cause.into()));
    }
    response
}

/// Answers a probe. `None` is a request for another path.
fn probe<B>(webhook: &Webhook, request: &Request<B>) -> Option<HttpResponse> {
    let outcome = match request.uri().path() {
        "/healthz" => Ok(()),
        "/readyz" => check_readiness(webhook),
        _ => return None,
    };
    Some(read_only(request.method(), || outcome.map_or_else(refuse, |()| line(StatusCode::OK, "ok"))))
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

fn refuse((status, cause): Refusal) -> HttpResponse {
    line(status, &cause)
}

async fn review(
    webhook: &Arc<Webhook>,
    endpoint: Endpoint,
    request: Request<impl ReviewBody>,
    activity: &Activity,
) -> HttpResponse {
    let start = Instant::now();
    let deadline = start + patience(request.uri());
    let (outcome, mut response) = match read_and_admit(webhook, endpoint, request.into_body(), activity, deadline).await
    {
        Ok((outcome, answer)) => (outcome, json(answer)),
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
    body: impl ReviewBody,
    activity: &Activity,
    deadline: Instant,
) -> Result<(ReviewOutcome, Bytes), Refusal> {
    let body = webhook.body_limiter.read(body).await?;
    check_caches(webhook)?;
    activity.start_review();
    let admission = admit(webhook, endpoint, body, deadline).await;
    activity.touch();
    let (outcome, json) = admission?;
    Ok((outcome, webhook.body_limiter.hold_answer(json)?))
}

/// How long a review may wait. It is most of the timeout that the API server names, so that our own message still gets
/// through.
fn patience(uri: &Uri) -> Duration {
    let seconds = uri.query().and_then(|query| query.strip_circumfix("timeout=", 's')?.parse().ok());
    Duration::from_millis(800) * seconds.unwrap_or(10).min(30)
}

fn metrics(webhook: &Webhook) -> HttpResponse {
    webhook.metrics.ready.set(check_readiness(webhook).is_ok().into());
    metrics_response(&webhook.registry)
}
