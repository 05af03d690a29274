//! The cluster that `lab/enter` has started. Each test finds it without gpuveil, and leaves it so.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use serde_json::Value;

use crate::common::api::Api;
use crate::common::control_plane::pods;
use crate::common::pods::{CPU_APP, TOLERATING, hidden, pod};
use crate::common::{eventually, items};

pub const OFF_SWITCH: &str = "kubectl delete mutatingwebhookconfiguration,validatingwebhookconfiguration zz-gpuveil";

pub struct Lab {
    api: Api,
    pub state: PathBuf,
}

impl Deref for Lab {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Lab {
    /// It has the RuntimeClass `nvidia`, the namespaces `enforce` and `plain`, and `gpuveil-system`, which
    /// admits only pods of the restricted profile.
    pub fn open() -> Self {
        let state = PathBuf::from(std::env::var_os("GPUVEIL_TEST_LAB").expect("run these with tests/node/run"));
        let folder = tempfile::tempdir().unwrap();
        fs::copy(state.join("ca.crt"), folder.path().join("tls.crt")).unwrap();
        let lab = Self { api: Api::new(format!("https://{}:6443", std::env::var("LAB_HOST").unwrap()), folder), state };
        if !lab.get("/api/v1/namespaces/plain").is_ok() {
            lab.runtime_class("nvidia");
            for (name, mode) in [("enforce", "enforce"), ("plain", ""), ("gpuveil-system", "")] {
                lab.namespace(name, mode, "");
                eventually(200, || lab.get(&format!("/api/v1/namespaces/{name}/serviceaccounts/default")).status);
            }
            lab.kubectl("label namespace gpuveil-system pod-security.kubernetes.io/enforce=restricted");
        }
        lab
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        self.run(&format!("kubectl -n gpuveil-system {arguments}"), "").succeeded().stdout
    }

    #[track_caller]
    pub fn helm(&self, arguments: &str) -> String {
        self.run(&format!("helm -n gpuveil-system {arguments}"), "").succeeded().stdout
    }

    /// Installs or upgrades, and returns the notes.
    pub fn install(&self, values: &str) -> String {
        let image = "--set image.repository=localhost/gpuveil,image.tag=test";
        self.helm(&format!("upgrade --install gpuveil deploy/helm/gpuveil --wait --timeout 3m {image} {values}"))
    }

    pub fn replicas(&self) -> Vec<Value> {
        items(&self.get(&pods("gpuveil-system")).ok()["items"]).to_vec()
    }

    /// Until the rollout has ended and the old replicas are gone.
    pub fn wait_for_replicas(&self, count: usize) {
        self.kubectl("rollout status deployment/gpuveil --timeout 3m");
        eventually(count, || self.replicas().len());
        for replica in self.replicas() {
            assert_eq!(replica["status"]["containerStatuses"][0]["restartCount"], 0, "{replica}");
        }
    }

    pub fn wait_until_enforced(&self, namespace: &str) {
        eventually(hidden(), || self.cpu_variables(namespace));
        eventually(403, || self.try_out(namespace, &pod("probe", &[CPU_APP, TOLERATING])).status);
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let events = self.run("kubectl -n gpuveil-system get pods", "").stdout;
            let logs =
                self.run("kubectl -n gpuveil-system logs -l app.kubernetes.io/name=gpuveil --tail 20", "").stdout;
            eprintln!("{events}\n{logs}");
        }
        for line in [
            "helm -n gpuveil-system uninstall gpuveil --ignore-not-found",
            // All of the manifest but its namespace.
            "kubectl delete -f deploy/install.yaml -l app.kubernetes.io/name=gpuveil --ignore-not-found",
            "kubectl delete crd gpupolicies.gpuveil.io",
            "kubectl -n gpuveil-system delete secrets,pods --all --grace-period 1",
            "kubectl -n enforce delete pods --all --grace-period 1",
            "kubectl -n plain delete pods --all --grace-period 1",
            "kubectl taint node node nvidia.com/gpu-",
        ] {
            self.run(line, "");
        }
    }
}
