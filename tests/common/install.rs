//! The chart, installed by Helm, with the server beside the API server.

use std::fs;
use std::ops::Deref;
use std::time::Duration;

use serde_json::{Value, json};

use super::authorities::REGISTRATIONS;
use super::control_plane::{ADMIN, ControlPlane};
use super::http::Reply;
use super::pods::{CPU_APP, TOLERATING, hidden, pod};
use super::relay::Relay;
use super::server::Server;
use super::{eventually, items};

pub const GPU_TAINT: &str = "[{key: nvidia.com/gpu, value: 'true', effect: NoSchedule}]";

/// A cluster with the RuntimeClass `nvidia` and the namespaces `enforce`, `audit` and `plain`.
pub struct Installed {
    pub server: Server,
    pub plane: ControlPlane,
}

impl Deref for Installed {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

impl Installed {
    pub fn standalone() -> Self {
        let plane = ControlPlane::start();
        plane.namespace("gpuveil-system", "", "");
        Self::register(plane, Server::start(&[]), "")
    }

    pub fn in_cluster() -> Self {
        Self::on(ControlPlane::start(), "disabled")
    }

    /// The server has the rights of the chart's service account, and no others.
    pub fn on(plane: ControlPlane, default_mode: &str) -> Self {
        plane.namespace("gpuveil-system", "", "");
        plane.post("/api/v1/namespaces/gpuveil-system/serviceaccounts", &json!({"metadata": {"name": "gpuveil"}})).ok();
        let kubeconfig = plane.server_kubeconfig();
        let server = Server::start(&["--kubeconfig", kubeconfig.to_str().unwrap(), "--default-mode", default_mode]);
        // It has neither rights nor a CRD yet.
        assert_eq!((server.admin("/readyz").status, server.post("/validate", "").status), (503, 503));
        Self::register(plane, server, &format!("--set defaultMode={default_mode}"))
    }

    fn register(plane: ControlPlane, server: Server, values: &str) -> Self {
        plane.runtime_class("nvidia");
        let service =
            json!({"metadata": {"name": "gpuveil"}, "spec": {"type": "ExternalName", "externalName": "localhost"}});
        plane.post("/api/v1/namespaces/gpuveil-system/services", &service).ok();
        for (name, mode) in [("enforce", "enforce"), ("audit", "audit"), ("plain", "")] {
            plane.namespace(name, mode, "");
        }
        let this = Self { server, plane };
        this.helm(values);
        eventually(200, || this.server.admin("/readyz").status);
        eventually(hidden(), || this.cpu_variables("enforce"));
        eventually(403, || this.try_out("enforce", &pod("probe", &[CPU_APP, TOLERATING])).status);
        // The API server loads admission policies up to a second later than webhooks.
        eventually(true, || this.send_secret_probe(ADMIN, "plain").text.contains("no params found"));
        this
    }

    /// Sends the Secret probe's Event as this user. The server is not involved, so it remembers no answer.
    pub fn send_secret_probe(&self, user: &str, namespace: &str) -> Reply {
        let metadata = json!({"name": "probe", "labels": {"gpuveil.io/probe": "secret"}});
        let event = json!({"metadata": metadata, "involvedObject": {"namespace": namespace}});
        self.call(user, "POST", &format!("/api/v1/namespaces/{namespace}/events?dryRun=All"), &event)
    }

    /// Starts another replica, which reaches the API server through a relay.
    pub fn relayed_replica(&self) -> (Server, Relay) {
        let (kubeconfig, url) = (self.server_kubeconfig(), self.url(""));
        let relay = Relay::to(url.rsplit(':').next().unwrap().parse().unwrap(), Duration::ZERO);
        let relayed = self.folder.path().join("relayed.conf");
        let text = fs::read_to_string(kubeconfig).unwrap().replace(&url, &format!("https://127.0.0.1:{}", relay.port));
        fs::write(&relayed, text).unwrap();
        let server = Server::start(&["--kubeconfig", relayed.to_str().unwrap()]);
        eventually(200, || server.admin("/readyz").status);
        (server, relay)
    }

    /// Installs or upgrades.
    pub fn helm(&self, values: &str) {
        self.helm_for(&self.server, values);
    }

    /// Sends all calls to another replica.
    pub fn route_to(&self, replica: &Server) {
        self.helm_for(replica, "");
        eventually((hidden(), true), || (self.cpu_variables("enforce"), replica.metric("gpuveil_reviews_total") > 0.0));
    }

    fn helm_for(&self, server: &Server, values: &str) {
        let (port, certificate) = (server.port, server.folder.path().join("tls.crt"));
        let line = format!(
            "helm upgrade --install --take-ownership gpuveil deploy/helm/gpuveil -n gpuveil-system \
             --set server.port={port} --set-file server.caBundle={} {values}",
            certificate.display()
        );
        self.run(&line, "").succeeded();
    }
}

/// The default chart, whose Deployment gets no pods here, and servers that manage its certificates and start together.
pub fn managed<const REPLICAS: usize>(flags: &[&str]) -> (ControlPlane, [Server; REPLICAS]) {
    let cluster = ControlPlane::start();
    cluster.namespace("enforce", "enforce", "");
    cluster.run("helm install gpuveil deploy/helm/gpuveil -n gpuveil-system --create-namespace", "").succeeded();
    let service = "/api/v1/namespaces/gpuveil-system/services/gpuveil";
    cluster.patch(service, "spec: {type: ExternalName, externalName: localhost}").ok();
    let kubeconfig = cluster.server_kubeconfig();
    let arguments = ["--kubeconfig", kubeconfig.to_str().unwrap(), "--ca-secret", "gpuveil-ca"];
    let servers = [(); REPLICAS].map(|()| Server::launch(&[&arguments, flags].concat()));
    servers.iter().for_each(|server| eventually(200, || server.admin("/readyz").status));
    (cluster, servers)
}

/// Makes the API server shake hands with this replica.
pub fn route_to(cluster: &ControlPlane, server: &Server) {
    for path in REGISTRATIONS {
        let set = |index| json!({"op": "add", "path": format!("/webhooks/{index}/clientConfig/service/port"), "value": server.port});
        let patch: Value = (0..items(&cluster.get(path).ok()["webhooks"]).len()).map(set).collect();
        cluster.call(ADMIN, "PATCH", path, &patch).ok();
    }
    let reviews = || server.metric(r#"gpuveil_reviews_total{path="/mutate""#);
    let before = reviews();
    eventually((hidden(), true), || (cluster.cpu_variables("enforce"), reviews() > before));
}
