//! Users with few rights, and the ways in which kubectl finds a cluster.

use std::fs;

use super::*;
use crate::common::control_plane::{ADMIN, TENANT};
use crate::common::install::Installed;
use crate::common::pods::TOLERATING;
use crate::common::{assert_contains, eventually};

#[test]
#[ignore = "needs a cluster: make test"]
fn commands_do_what_their_user_may_and_say_what_they_could_not_see() {
    let cluster = start();
    cluster.machine("gpu-1", &[EIGHT_GPUS]);
    cluster.machine("gpu-2", &[EIGHT_GPUS]);
    cluster.running("default", "gpu-1", pod("train", &[&app(&[ONE_GPU, "envFrom: [{secretRef: {name: keys}}]"])]));
    cluster.running("default", "gpu-2", pod("apart", &[&app(&[])]));
    cluster.create("default", &pod("waiting", &[&app(&[ONE_GPU])])).ok();
    let tenant = |line: &str| cluster.gpuveil(&format!("{line} --as {TENANT}"));
    let grant = |scope: &str, resource: &str, path: &str| {
        cluster
            .run(&format!("kubectl create {scope}role {resource} --verb get,list --resource {resource}"), "")
            .succeeded();
        cluster
            .run(&format!("kubectl create {scope}rolebinding {resource} --{scope}role {resource} --user {TENANT}"), "")
            .succeeded();
        eventually(200, || cluster.call(TENANT, "GET", path, &Value::Null).status);
    };
    let fails = |line: &str, part: &str| {
        let failed = tenant(line);
        assert_eq!((failed.status, &*failed.stdout, failed.stderr.lines().count()), (2, "", 1), "{failed:?}");
        assert_contains(&failed.stderr, part);
    };
    let is_unsure = |line: &str, parts: &[&str]| {
        let unsure = tenant(line);
        assert_eq!(unsure.status, 2, "{unsure:?}");
        parts.iter().for_each(|part| assert_contains(&unsure.stdout, part));
    };
    fails("scan", "cannot list resource \"pods\"");
    fails("plan", "cannot list resource \"pods\"");
    fails("plan --suggest", "you may not read namespaces");
    fails("explain train", "cannot get resource \"pods\"");
    fails("doctor --suggest", "you may not list nodes");

    grant("", "pods", &pods("default"));
    fails("scan -A", "at the cluster scope");
    is_unsure("scan", &["may not list nodes", "these Secrets", "default/keys", "not everything could be checked"]);
    assert!(!tenant("scan").stdout.contains("GpuPolicies"), "this cluster has no such kind to miss");
    is_unsure("explain train", &["depends on an object that could not be read"]);
    is_unsure("plan", &["may not list nodes", "cronjobs, daemonsets", "Not everything could be checked"]);
    is_unsure("explain waiting", &["may not list nodes"]);
    is_unsure("doctor", &["may not list nodes", "DaemonSets", "not everything could be checked"]);
    // A node that runs a GPU pod has GPUs. Of the others nothing is known.
    cluster.running("default", "gpu-1", pod("beside", &[&app(&[])]));
    cluster.running("default", "gpu-2", pod("root", &[&app(&[PRIVILEGED])]));
    let partial = tenant("scan -o json");
    assert_eq!((partial.status, each(&partial.json()["workloads"], "name")), (1, vec!["root", "beside"]));
    assert_eq!(partial.json()["workloads"][0]["leaks"][0]["onlyIf"], json!(["node-has-gpus"]));

    grant("cluster", "nodes", "/api/v1/nodes");
    assert_eq!(each(&tenant("scan -o json").json()["workloads"], "name"), ["root", "apart", "beside"]);
    assert_eq!(tenant("explain waiting -o json").succeeded().json()["pod"]["placement"]["fits"], Value::Null);
    is_unsure("doctor", &["?/16 nvidia.com/gpu"]);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn commands_find_the_cluster_as_kubectl_does() {
    let cluster = start();
    let home = cluster.folder.path();
    cluster.namespace("ml", "", "");
    cluster.machine("gpu-1", &[EIGHT_GPUS]);
    cluster.running("ml", "gpu-1", pod("bare", &[&app(&[])]));
    // More than one page.
    for number in 0..520 {
        cluster.create("default", &pod(&format!("p{number}"), &[&app(&[])])).ok();
    }
    let all = cluster.gpuveil("scan -A -o json").json();
    assert_eq!((&all["namespaces"][0]["pods"], each(&all["workloads"], "name")), (&json!(520), vec!["bare"]));

    let exec = |script: String| json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}});
    let credential =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": ADMIN}});
    let users = [
        ("plugin", exec(format!("echo '{credential}'"))),
        ("broken", exec("echo hunter2; exit 3".into())),
        ("stranger", json!({"token": "wrong"})),
    ];
    let more = json!({
        "users": users.map(|(name, user)| json!({"name": name, "user": user})),
        "contexts": [{"name": "team", "context": {"cluster": "c", "user": "plugin", "namespace": "ml"}}],
    });
    fs::write(home.join("more.conf"), more.to_string()).unwrap();
    let both = std::env::join_paths(["admin.conf", "absent.conf", "more.conf"].map(|name| home.join(name))).unwrap();
    let merged = |line: &str| run(cluster.command().env("KUBECONFIG", &both).args(line.split_whitespace()), "");
    assert_contains(&merged("scan").succeeded().stdout, "Scanned 520 pods in the namespace default.");
    assert_contains(&merged("scan --context team").stdout, "Scanned 1 pod in the namespace ml.");
    for (line, part) in [
        ("scan --user broken", "plugin \"sh\" failed"),
        ("scan --user stranger", "does not accept your credentials"),
        ("scan --context absent", "no context \"absent\""),
    ] {
        let failed = merged(line);
        assert_eq!(
            (failed.status, failed.stderr.lines().count(), failed.stderr.contains("hunter2")),
            (2, 1, false),
            "{failed:?}"
        );
        assert_contains(&failed.stderr, part);
    }

    let without_variable =
        |arguments: &[&str]| run(cluster.command().env_remove("KUBECONFIG").args(arguments), "").status;
    assert_eq!(without_variable(&["scan"]), 2);
    assert_eq!(without_variable(&["scan", "--kubeconfig", home.join("admin.conf").to_str().unwrap()]), 0);
    fs::create_dir_all(home.join(".kube")).unwrap();
    fs::copy(home.join("admin.conf"), home.join(".kube/config")).unwrap();
    assert_eq!(without_variable(&["scan"]), 0);

    let is_coloured = |variables: &[(&str, &str)]| {
        run(cluster.command().env_remove("NO_COLOR").envs(variables.iter().copied()).args(["scan", "-n", "ml"]), "")
            .stdout
            .contains('\x1b')
    };
    let force = ("CLICOLOR_FORCE", "1");
    assert_eq!(
        [is_coloured(&[]), is_coloured(&[force]), is_coloured(&[force, ("NO_COLOR", "1")])],
        [false, true, false]
    );

    std::os::unix::fs::symlink(GPUVEIL, home.join("kubectl-gpuveil")).unwrap();
    let path = format!("{}:{}", home.display(), std::env::var("PATH").unwrap());
    let kubectl = |line: &str| {
        run(Command::new("kubectl").env("PATH", &path).env("KUBECONFIG", &both).args(line.split_whitespace()), "")
    };
    assert_eq!(kubectl("gpuveil scan -n ml").status, 1);
    assert_contains(&kubectl("gpuveil scan --help").succeeded().stdout, "Usage: kubectl gpuveil scan");
}

#[test]
#[ignore = "needs a cluster: make test"]
fn the_viewer_role_gives_an_admin_s_answers_for_all_but_secrets() {
    let cluster = Installed::in_cluster();
    cluster.machine("gpu-1", &[EIGHT_GPUS, NVIDIA_TAINT]);
    cluster.dra_machine("dra-1", &[NVIDIA_TAINT]);
    let data = json!({"metadata": {"name": "all"}, "data": {"NVIDIA_VISIBLE_DEVICES": "all"}});
    cluster.post("/api/v1/namespaces/plain/configmaps", &data).ok();
    cluster.running("plain", "gpu-1", pod("train", &[&app(&[ONE_GPU, "envFrom: [{configMapRef: {name: all}}]"])]));
    let nightly = workload("CronJob", &pod("nightly", &[&app(&[]), TOLERATING]));
    cluster.post("/apis/batch/v1/namespaces/enforce/cronjobs", &nightly).ok();
    cluster.apply(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: rayclusters.ray.io}, \
         spec: {group: ray.io, scope: Namespaced, names: {plural: rayclusters, kind: RayCluster, shortNames: [ray]}, \
         versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}",
    );
    let ray = json!({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "llm"}});
    eventually(201, || cluster.post("/apis/ray.io/v1/namespaces/plain/rayclusters", &ray).status);
    let mut worker = owned(pod("worker", &[&app(&[ONE_GPU])]), "RayCluster", "llm");
    worker["metadata"]["ownerReferences"][0]["apiVersion"] = "ray.io/v1".into();
    cluster.create("plain", &worker).ok();
    eventually(0, || cluster.gpuveil("explain -n plain ray/llm").status);

    let bindings = cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings").text;
    assert!(!bindings.contains("gpuveil-viewer"), "the chart binds the role");
    let bind = format!("kubectl create clusterrolebinding viewer --clusterrole gpuveil-viewer --user {TENANT}");
    cluster.run(&bind, "").succeeded();
    eventually(200, || cluster.call(TENANT, "GET", "/api/v1/nodes", &Value::Null).status);
    let report = |line: &str| {
        let mut report = cluster.gpuveil(&format!("{line} -o json")).json();
        report["time"].take();
        report
    };
    for (line, part) in [
        ("scan -A", "env-from"),
        ("plan -A", "RayCluster"),
        ("plan -A --suggest", "nightly"),
        ("explain -n plain train", "env-from"),
        ("explain -n plain raycluster/llm", "worker"),
        ("explain -n enforce cronjob/nightly", "stray-toleration"),
    ] {
        let viewed = report(&format!("{line} --as {TENANT}"));
        assert_eq!((&viewed, items(&viewed["notSeen"])), (&report(line), &[][..]), "{line}");
        assert_contains(&viewed.to_string(), part);
    }

    cluster.running("plain", "gpu-1", pod("secret", &[&app(&[ONE_GPU, "envFrom: [{secretRef: {name: keys}}]"])]));
    for line in ["scan -A", "plan -A", "explain -n plain secret"] {
        let gaps = report(&format!("{line} --as {TENANT}"))["notSeen"].take();
        assert_eq!(
            (&gaps[0]["objects"], &gaps[0]["mayHideFindings"]),
            (&json!(["plain/keys"]), &json!(true)),
            "{line}"
        );
    }
    let rules = cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/gpuveil-viewer").ok()["rules"].take();
    assert!(items(&rules).iter().flat_map(|rule| items(&rule["verbs"])).all(|verb| verb == "get" || verb == "list"));
}
