//! The chart, installed by Helm, with the server beside the API server.

use std::ops::Deref;

use serde_json::json;

use super::control_plane::ControlPlane;
use super::eventually;
use super::pods::{CPU_APP, TOLERATING, hidden, pod};
use super::server::Server;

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
        // Through a Service the API server speaks HTTP/1.1, as in production. To a loopback URL it would speak HTTP/2.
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
        this
    }

    /// Installs or upgrades.
    pub fn helm(&self, values: &str) {
        let (port, certificate) = (self.server.port, self.server.folder.path().join("tls.crt"));
        let line = format!(
            "helm upgrade --install --take-ownership gpuveil deploy/helm/gpuveil -n gpuveil-system \
             --set server.port={port} --set-file server.caBundle={} {values}",
            certificate.display()
        );
        self.run(&line, "").succeeded();
    }
}
