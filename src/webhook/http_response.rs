//! HTTP responses, whose bodies are always whole.

use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Bytes;

/// The cause that `wrong_method` gives.
pub const WRONG_METHOD: &str = "wrong method";

/// What every port answers with.
pub type HttpResponse = Response<Full<Bytes>>;

/// A successful response.
pub fn content(content_type: HeaderValue, body: impl Into<Bytes>) -> HttpResponse {
    let mut response = Response::new(Full::new(body.into()));
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

/// A successful response in JSON.
pub fn json(body: impl Into<Bytes>) -> HttpResponse {
    content(const { HeaderValue::from_static("application/json") }, body)
}

/// A response of one line of text.
pub fn line(status: StatusCode, text: &str) -> HttpResponse {
    let mut response = content(HeaderValue::from_static("text/plain; charset=utf-8"), format!("{text}\n"));
    *response.status_mut() = status;
    response
}

/// The refusal of any method but those that are allowed.
pub fn wrong_method(allowed: &'static str) -> HttpResponse {
    let mut response = line(StatusCode::METHOD_NOT_ALLOWED, WRONG_METHOD);
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
    response
}

/// The response of a path that can only be read.
pub fn read_only(method: &Method, response: impl FnOnce() -> HttpResponse) -> HttpResponse {
    if matches!(*method, Method::GET | Method::HEAD) { response() } else { wrong_method("GET,HEAD") }
}
