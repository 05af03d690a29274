//! etcd and kube-apiserver on loopback, from the folder in `GPUVEIL_TEST_KUBERNETES`.

use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use super::api::Api;
use super::http::{free_port, write_certificate};
use super::server::Process;

/// A user's token is the user's name.
pub const ADMIN: &str = "admin";
pub const TENANT: &str = "tenant";
pub const BINDER: &str = "system:serviceaccount:kai-scheduler:binder";
pub const DAEMON_SET_CONTROLLER: &str = "system:serviceaccount:kube-system:daemon-set-controller";
const SCHEDULER: &str = "system:kube-scheduler";
const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";

pub struct ControlPlane {
    controllers: Vec<Process>,
    pub api_server: Process,
    pub etcd: Process,
    api: Api,
}

impl Deref for ControlPlane {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

fn program(name: &str, folder: &Path, arguments: &str) -> Process {
    let programs = std::env::var_os("GPUVEIL_TEST_KUBERNETES").expect("run the cluster tests with `make test`");
    let mut command = Command::new(Path::new(&programs).join(name));
    command.args(arguments.split_whitespace()).current_dir(folder);
    Process::start(command, &folder.join(format!("{name}.log")))
}

impl ControlPlane {
    pub fn start() -> Self {
        Self::start_with("")
    }

    pub fn start_with(flags: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        write_certificate(folder.path());
        let key = rcgen::KeyPair::generate().unwrap();
        write("sa.key", &key.serialize_pem());
        write("sa.pub", &key.public_key_pem());
        let users = [TENANT, BINDER, DAEMON_SET_CONTROLLER, SCHEDULER, CONTROLLER_MANAGER]
            .map(|user| format!("{user},{user},{user}\n"));
        write("tokens.csv", &format!("{ADMIN},{ADMIN},{ADMIN},system:masters\n{}", users.concat()));
        write(
            "audit.yaml",
            "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, namespaces: [logged], omitStages: [RequestReceived]}]",
        );

        let [store, peer] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let etcd = format!(
            "--data-dir etcd --unsafe-no-fsync --listen-client-urls {store} --advertise-client-urls {store} \
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        );
        let port = free_port();
        let api_server = format!(
            "--etcd-servers {store} --bind-address 127.0.0.1 --secure-port {port} --advertise-address 127.0.0.1 \
             --tls-cert-file tls.crt --tls-private-key-file tls.key --endpoint-reconciler-type none \
             --service-cluster-ip-range 127.77.0.0/24 --service-account-issuer https://kubernetes.default.svc \
             --service-account-key-file sa.pub --service-account-signing-key-file sa.key --token-auth-file tokens.csv \
             --authorization-mode RBAC --allow-privileged --disable-admission-plugins ServiceAccount \
             --audit-policy-file audit.yaml --audit-log-path audit.log {flags}"
        );
        Self {
            etcd: program("etcd", folder.path(), &etcd),
            api_server: program("kube-apiserver", folder.path(), &api_server),
            controllers: Vec::new(),
            api: Api::new(format!("https://127.0.0.1:{port}"), folder),
        }
    }

    /// The scheduler and the controllers of workloads, each under its usual identity.
    pub fn start_controllers(&mut self) {
        self.start_controllers_with("");
    }

    pub fn start_controllers_with(&mut self, scheduler_flags: &str) {
        let controllers = "deployment,replicaset,statefulset,daemonset,job,namespace,garbagecollector";
        let manager =
            format!("--use-service-account-credentials --controllers {controllers} --flex-volume-plugin-dir .");
        for (name, user, flags) in
            [("kube-scheduler", SCHEDULER, scheduler_flags), ("kube-controller-manager", CONTROLLER_MANAGER, &manager)]
        {
            self.kubeconfig(&format!("{name}.conf"), user);
            let flags = format!("--kubeconfig {name}.conf --leader-elect=false --secure-port 0 {flags}");
            self.controllers.push(program(name, self.folder.path(), &flags));
        }
    }
}

pub fn pods(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods")
}
