//! Webhooks that do no work: they read only the uid. Each is a process of its own, as gpuveil is.

use std::process::Command;

use serde_json::json;

use crate::common::http::{free_port, json_routes};
use crate::common::install::Installed;
use crate::common::items;
use crate::common::server::Process;

pub const COMMAND: &str = "serve-floor";

pub struct Floor<'a> {
    cluster: &'a Installed,
    port: u16,
}

impl<'a> Floor<'a> {
    /// Gives a new namespace one call like our `/mutate`.
    pub fn register(cluster: &'a Installed, namespace: &str) -> Self {
        let (port, path) = (free_port(), "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations");
        let ours = cluster.get(&format!("{path}/zz-gpuveil")).ok();
        let mut webhook =
            items(&ours["webhooks"]).iter().find(|entry| entry["name"] == "mutate.gpuveil.io").unwrap().clone();
        webhook["clientConfig"]["service"]["port"] = port.into();
        webhook["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        cluster.post(path, &json!({"metadata": {"name": namespace}, "webhooks": [webhook]})).ok();
        cluster.namespace(namespace, "", "");
        Self { cluster, port }
    }

    /// It answers `/mutate` with this patch, which is in base64.
    pub fn start(&self, patch: &str) -> Process {
        let folder = self.cluster.server.folder.path();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([COMMAND, &self.port.to_string(), patch]).current_dir(folder);
        Process::start(command, &folder.join(format!("floor-{}.log", self.port)))
    }
}

pub fn serve(port: &str, patch: &str) {
    let patch: &str = format!(r#","patchType":"JSONPatch","patch":"{patch}""#).leak();
    let routes = json_routes(move |_, body| {
        let uid = &body.split_once(r#""uid":""#).unwrap().1[..36];
        let head = r#""apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview""#;
        format!(r#"{{{head},"response":{{"uid":"{uid}","allowed":true{patch}}}}}"#)
    });
    gpuveil::server_runtime().unwrap().block_on(async {
        let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await.unwrap();
        let (certificate, _) = gpuveil::tls_from_folder(".".into(), Default::default()).await.unwrap();
        tokio::spawn(gpuveil::serve_port(listener, Some(certificate), routes, std::future::pending())).await.unwrap();
    });
}
