//! Sends an object through admission without storing it.

use http::HeaderMap;
use kube::Client;
use kube::api::PostParams;
use kube::client::Body;
use kube::core::Request;
use serde_json::Value;

/// The API server's answer to a dry run.
pub struct DryRun {
    /// The object as it would be stored, or the Status that refuses it.
    pub body: Value,
    /// The texts of the `Warning` headers.
    pub warnings: Vec<String>,
}

impl DryRun {
    /// Reads an answer. kube's own calls drop the warnings.
    pub fn read(headers: &HeaderMap, body: &[u8]) -> kube::Result<Self> {
        let warnings = headers.get_all("warning").iter();
        let warnings = warnings.map(|text| String::from_utf8_lossy(text.as_bytes()).trim_end_matches('"').to_owned());
        Ok(Self { body: serde_json::from_slice(body).map_err(kube::Error::SerdeError)?, warnings: warnings.collect() })
    }
}

/// The request that creates an object as a dry run.
pub fn request(path: &str, object: &Value) -> kube::Result<http::Request<Vec<u8>>> {
    let parameters = PostParams { dry_run: true, ..PostParams::default() };
    Request::new(path).create(&parameters, object.to_string().into_bytes()).map_err(kube::Error::BuildRequest)
}

/// Creates an object as a dry run.
pub async fn create(client: &Client, path: &str, object: &Value) -> kube::Result<DryRun> {
    let (head, body) = client.send(request(path, object)?.map(Body::from)).await?.into_parts();
    DryRun::read(&head.headers, &body.collect_bytes().await?)
}
