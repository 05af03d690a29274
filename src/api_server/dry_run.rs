//! Sends an object through admission without storing it.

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

/// Creates an object as a dry run. kube's own calls drop the warnings.
pub async fn create(client: &Client, path: &str, object: &Value) -> kube::Result<DryRun> {
    let parameters = PostParams { dry_run: true, ..PostParams::default() };
    let request = Request::new(path).create(&parameters, object.to_string().into_bytes());
    let response = client.send(request.map_err(kube::Error::BuildRequest)?.map(Body::from)).await?;
    let headers = response.headers().get_all("warning").iter();
    let warnings = headers.map(|header| String::from_utf8_lossy(header.as_bytes()).trim_end_matches('"').to_owned());
    let warnings = warnings.collect();
    let body = serde_json::from_slice(&response.into_body().collect_bytes().await?).map_err(kube::Error::SerdeError)?;
    Ok(DryRun { body, warnings })
}
