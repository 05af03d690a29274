//! Each leak is planted beside the pods that only look like one.

use super::*;
use crate::common::assert_contains;
use crate::common::install::Installed;
use crate::common::pods::{NVD, TOLERATING, policy};

const NVIDIA: &str = "runtimeClassName: nvidia";
const KAI: &str = "schedulerName: kai-scheduler";
const KOORDINATOR: &str = "schedulerName: koord-scheduler";
const KOORDINATOR_GPU: &str = "resources: {limits: {koordinator.sh/gpu: 50}}";
const KOORDINATORS_ASSIGNMENT: &str = r#"{scheduling.koordinator.sh/device-allocated: '{"gpu": [{"minor": 0}]}'}"#;

/// An `env` that takes the variable from a ConfigMap.
fn from(name: &str, key: &str, optional: bool) -> String {
    format!(
        "env: [{{name: {NVD}, valueFrom: {{configMapKeyRef: {{name: {name}, key: {key}, optional: {optional}}}}}}}]"
    )
}

/// Each workload's name with its leaks, in the report's order.
fn leaks(workloads: &Value) -> Vec<String> {
    let describe = |workload: &Value| {
        let leaks = items(&workload["leaks"]).iter();
        let leaks: Vec<_> =
            leaks.map(|leak| format!("{} {} {}", leak["container"], leak["certainty"], leak["route"])).collect();
        format!("{}: {}", workload["name"], leaks.join(", ")).replace('"', "")
    };
    items(workloads).iter().map(describe).collect()
}

fn plant_healthy_pods(cluster: &ControlPlane) {
    for name in ["ml", "gpu-operator", "monitoring"] {
        cluster.namespace(name, "", "");
    }
    cluster.runtime_class("nvidia");
    cluster.machine("gpu-1", &["resources: {nvidia.com/gpu: 8, koordinator.sh/gpu: 800}", NVIDIA_TAINT]);
    cluster.machine("gpu-2", &[EIGHT_GPUS, NVIDIA_TAINT]);
    cluster.machine("amd-1", &["resources: {amd.com/gpu: 4}"]);
    cluster.machine("cpu-1", &[]);
    cluster.machine("restarting", &["resources: {nvidia.com/gpu: 0}", NVIDIA_TAINT]);
    for (name, data) in [
        ("plain", "{MODE: fast}"),
        ("void", "{NVIDIA_VISIBLE_DEVICES: void}"),
        ("kai", "{NVIDIA_VISIBLE_DEVICES: GPU-1f, MINE: GPU-1f}"),
        ("all", "{NVIDIA_VISIBLE_DEVICES: all, VISIBLE_DEVICES: all}"),
    ] {
        cluster.post("/api/v1/namespaces/ml/configmaps", &json!({"metadata": {"name": name}, "data": yaml(data)})).ok();
    }
    let assigned = "{nvidia.com/container.app.gpu-memory.request: 4Gi, nvidia.com/container.app.gpus.devices: GPU-1f}";
    for (node, pod) in [
        ("gpu-1", pod("holder", &[&app(&[ONE_GPU, "envFrom: [{configMapRef: {name: plain}}]"]), NVIDIA])),
        ("gpu-1", annotated(pod("koordinator", &[&app(&[KOORDINATOR_GPU]), KOORDINATOR]), KOORDINATORS_ASSIGNMENT)),
        ("gpu-1", pod("hidden", &[&app(&[VOID, "envFrom: [{configMapRef: {name: all}}]"]), NVIDIA])),
        (
            "gpu-1",
            pod("hidden-from", &[&app(&["envFrom: [{configMapRef: {name: all}}, {configMapRef: {name: void}}]"])]),
        ),
        ("gpu-1", pod("prefixed", &[&app(&[ONE_GPU, "envFrom: [{prefix: X_, configMapRef: {name: all}}]"])])),
        ("gpu-1", annotated(pod("fraction", &[&app(&[&from("kai", NVD, false)]), KAI]), "{gpu-fraction: '0.5'}")),
        ("gpu-1", annotated(pod("new-fraction", &[&app(&[]), KAI]), assigned)),
        ("gpu-2", pod("whole-node", &[&app(&[PRIVILEGED, ALL, "resources: {limits: {nvidia.com/gpu: 8}}"])])),
        ("amd-1", pod("on-amd", &[&app(&[ALL])])),
        ("cpu-1", pod("on-cpu", &[&app(&[ALL, PRIVILEGED])])),
        ("gone", pod("orphan", &[&app(&[ALL, PRIVILEGED])])),
        ("restarting", pod("allocated", &[&app(&[ONE_GPU])])),
        ("gpu-1", pod("done", &[&app(&[ALL])])),
        ("gpu-1", pod("initialised", &["initContainers: [{name: setup, image: cuda}]", &app(&[ONE_GPU])])),
    ] {
        cluster.running("ml", node, pod);
    }
    cluster.patch(&format!("{}/done/status", pods("ml")), "status: {phase: Succeeded}").ok();
    let ended = "status: {initContainerStatuses: [{name: setup, state: {terminated: {exitCode: 0}}}]}";
    cluster.patch(&format!("{}/initialised/status", pods("ml")), ended).ok();
    cluster.create("ml", &pod("unscheduled", &[&app(&[ALL, PRIVILEGED])])).ok();
    if cluster.dra_machine("dra-1", &[]) {
        let claims = "resourceClaims: [{name: gpu, resourceClaimName: gpu}]";
        cluster.running("ml", "dra-1", pod("claimant", &[&app(&["resources: {claims: [{name: gpu}]}"]), claims]));
    }

    for (namespace, name, container) in [
        ("kube-system", "kube-proxy", image("kube-proxy", &[PRIVILEGED])),
        ("gpu-operator", "plugin", image(PLUGIN_IMAGE, &[PRIVILEGED, ALL])),
        ("monitoring", "exporter", image("mirror.example:5000/dcgm-exporter@sha256:00", &[])),
    ] {
        cluster.running(namespace, "gpu-1", owned(pod(name, &[&container]), "DaemonSet", name));
    }
}

#[test]
#[ignore = "needs a cluster: make test"]
fn scan_finds_each_leak_and_none_among_healthy_pods() {
    let cluster = start();
    plant_healthy_pods(&cluster);
    let healthy = cluster.gpuveil("scan -A -o json").succeeded().json();
    assert_eq!((&healthy["workloads"], &healthy["notSeen"]), (&json!([]), &json!([])));
    assert_eq!(each(&healthy["setApart"], "name"), ["plugin", "exporter", "kube-proxy"]);
    assert_eq!(each(&healthy["setApart"], "reason"), ["gpu-stack", "gpu-stack", "system"]);
    assert_contains(&cluster.gpuveil("scan -A").succeeded().stdout, "\nNo leak was found.\n");

    let secret = json!({"metadata": {"name": "keys"}, "stringData": {"NVIDIA_VISIBLE_DEVICES": "GPU-hunter2", "TOKEN": "hunter2"}});
    cluster.post("/api/v1/namespaces/ml/secrets", &secret).ok();
    cluster.machine("card-1", &["labels: {feature.node.kubernetes.io/pci-10de.present: 'true'}"]);
    let host_path = |path| format!("volumes: [{{name: v, hostPath: {{path: {path}}}}}]");
    let mount = |path| format!("volumeMounts: [{{name: v, mountPath: {path}}}]");
    let from_secret = "env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {secretKeyRef: {name: keys, key: TOKEN}}}]";
    let from_field = "env: [{name: NVIDIA_VISIBLE_DEVICES, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]";
    let escapes = r#"env: [{name: NVIDIA_VISIBLE_DEVICES, value: "0\e[2J\n"}]"#;
    for (node, pod) in [
        ("gpu-1", pod("bare", &[&app(&[])])),
        ("card-1", pod("on-card", &[&app(&[])])),
        ("gpu-1", pod("sidecar", &[&app(&[ONE_GPU]).replace("}]", "}, {name: logs, image: cuda}]"), NVIDIA])),
        ("gpu-1", pod("env", &[&app(&[ALL]), NVIDIA, TOLERATING])),
        ("gpu-1", pod("env-default", &[&app(&[escapes])])),
        ("gpu-1", pod("more", &[&app(&[ONE_GPU, ALL]), NVIDIA])),
        ("gpu-1", pod("config-map", &[&app(&[ONE_GPU, "envFrom: [{configMapRef: {name: all}}]"])])),
        ("gpu-1", pod("prefix", &[&app(&[ONE_GPU, "envFrom: [{prefix: NVIDIA_, configMapRef: {name: all}}]"])])),
        ("gpu-1", pod("secret", &[&app(&[ONE_GPU, "envFrom: [{secretRef: {name: keys}}]"])])),
        ("gpu-1", pod("secret-key", &[&app(&[from_secret]), NVIDIA])),
        ("gpu-1", pod("computed", &[&app(&[from_field]), NVIDIA])),
        ("gpu-1", pod("privileged", &[&app(&[VOID, PRIVILEGED])])),
        ("amd-1", pod("privileged-amd", &[&app(&[PRIVILEGED])])),
        ("gpu-1", annotated(pod("annotation", &[&app(&[VOID])]), "{cdi.k8s.io/x: nvidia.com/gpu=all}")),
        ("gpu-1", annotated(pod("false-fraction", &[&app(&[])]), "{gpu-fraction: '0.5'}")),
        (
            "gpu-1",
            pod("mount", &[&app(&[VOID, &mount("/var/run/nvidia-container-devices/all")]), &host_path("/dev/null")]),
        ),
        ("gpu-1", pod("device", &[&app(&[VOID, &mount("/x")]), &host_path("/dev/nvidia0")])),
        ("gpu-1", pod("unbacked", &[&app(&["resources: {limits: {nvidia.com/mig-1g.5gb: 1}}"])])),
        ("gpu-1", pod("overflow", &[&app(&["resources: {limits: {nvidia.com/gpu: '1e19'}}"])])),
        ("gpu-1", pod("optional", &[&app(&[ONE_GPU, &from("absent", NVD, true)])])),
        ("gpu-1", pod("none", &[&app(&["env: [{name: NVIDIA_VISIBLE_DEVICES, value: none}]"])])),
        ("gpu-1", pod("swarm", &[&app(&[ONE_GPU, "env: [{name: DOCKER_RESOURCE_GPU, value: all}]"])])),
        ("amd-1", pod("amd-variable", &[&app(&["env: [{name: AMD_VISIBLE_DEVICES, value: all}]"])])),
        ("gpu-1", annotated(pod("own-key", &[&app(&[&from("kai", "MINE", false)]), KAI]), "{gpu-fraction: '0.5'}")),
        ("gpu-1", annotated(pod("unassigned", &[&app(&[]), KAI]), "{gpu-fraction: '0.5'}")),
        ("gpu-1", pod("unplaced", &[&app(&[KOORDINATOR_GPU]), KOORDINATOR])),
        ("gpu-1", pod("impostor", &[&image(PLUGIN_IMAGE, &[ALL]), NVIDIA])),
    ] {
        cluster.running("ml", node, pod);
    }
    for (name, node) in [("web-5d9-a", "gpu-1"), ("web-5d9-b", "gpu-2")] {
        let mut replica = owned(pod(name, &[&app(&[])]), "ReplicaSet", "web-5d9");
        replica["metadata"]["labels"] = json!({"pod-template-hash": "5d9"});
        cluster.running("ml", node, replica);
    }
    let debug = "spec: {ephemeralContainers: [{name: debug, image: cuda}]}";
    cluster.patch(&format!("{}/holder/ephemeralcontainers", pods("ml")), debug).ok();
    cluster.running("kube-system", "gpu-1", pod("squatter", &[&app(&[ALL]), NVIDIA]));

    let scan = cluster.gpuveil("scan -A -o json");
    let report = scan.json();
    assert_eq!(
        leaks(&report["workloads"]),
        [
            "privileged: app certain privileged",
            "privileged-amd: app certain privileged",
            "squatter: app certain env",
            "env: app certain env",
            "impostor: app certain env",
            "secret-key: app certain env",
            "amd-variable: app likely env",
            "env-default: app likely env",
            "more: app likely env",
            "own-key: app likely env",
            "swarm: app likely env",
            "config-map: app likely env-from",
            "prefix: app likely env-from",
            "secret: app likely env-from",
            "annotation: app likely annotation",
            "device: app likely mount",
            "mount: app likely mount",
            "computed: app possible env",
            "none: app possible env",
            "optional: app possible env",
            "overflow: app possible invalid-request",
            "unbacked: app possible unbacked-request",
            "unplaced: app possible unbacked-request",
            "web: app possible not-hidden",
            "bare: app possible not-hidden",
            "false-fraction: app possible not-hidden",
            "holder: debug possible not-hidden",
            "on-card: app possible not-hidden",
            "sidecar: logs possible not-hidden",
            "unassigned: app possible not-hidden",
        ]
    );
    let only_if = |name| &with(&report["workloads"], "name", name)["leaks"][0]["onlyIf"];
    assert_eq!(only_if("bare"), &json!(["image-asks", "default-runtime-is-nvidia"]));
    assert_eq!(only_if("sidecar"), &json!(["image-asks"]));
    let web = with(&report["workloads"], "name", "web");
    assert_eq!((&web["kind"], each(&web["pods"], "node")), (&json!("Deployment"), vec!["gpu-1", "gpu-2"]));
    let ml = with(&report["namespaces"], "name", "ml");
    assert_eq!((&ml["mode"], &ml["leaking"], &ml["needRestart"]), (&json!("not-installed"), &json!(30), &json!([])));
    assert_eq!((&ml["denials"]["env-from-override"], &ml["denials"]["stray-toleration"]), (&json!(3), &json!(1)));

    let text = cluster.gpuveil("scan -n ml");
    assert_eq!((scan.status, text.status, &*text.stderr), (1, 1, ""));
    assert_contains(&text.stdout, r#"NVIDIA_VISIBLE_DEVICES="0\u{1b}[2J\n""#);
    assert!(!text.stdout.contains('\x1b') && !text.stdout.contains("squatter"));
    for output in [scan.stdout, text.stdout, cluster.gpuveil("explain -n ml secret").succeeded().stdout] {
        assert_contains(&output, "from the Secret");
        assert!(!output.contains("hunter2") && !output.contains("aHVudGVyMg"));
    }
    if cluster.dra_machine("dra-2", &[]) {
        cluster.running("default", "dra-2", pod("beside-dra", &[&app(&[])]));
        assert_eq!(
            leaks(&cluster.gpuveil("scan -o json").json()["workloads"]),
            ["beside-dra: app possible not-hidden"]
        );
    }
}

#[test]
#[ignore = "needs a cluster: make test"]
fn scan_knows_each_namespace_s_mode_and_the_pods_that_predate_it() {
    let cluster = Installed::in_cluster();
    cluster.machine("gpu-1", &[EIGHT_GPUS]);
    cluster.machine("cpu-1", &[]);
    cluster.apply(policy("shared", &yaml("allowUnrequested: [{containers: [app]}]")));
    for (name, mode, policy) in [("late", "", ""), ("sharing", "", "shared"), ("gpu-operator", "enforce", "")] {
        cluster.namespace(name, mode, policy);
    }
    for namespace in ["enforce", "audit", "plain", "late", "sharing", "gpu-operator"] {
        cluster.running(namespace, "gpu-1", pod("old", &[&app(&[])]));
    }
    cluster.running("late", "gpu-1", pod("root", &[&app(&[PRIVILEGED])]));
    cluster.running("late", "cpu-1", pod("harmless", &[&app(&[])]));
    cluster.patch("/api/v1/namespaces/late", "metadata: {labels: {gpuveil.io/mode: enforce}}").ok();

    let summaries = |line| -> Vec<String> {
        let fields = ["name", "mode", "leaking", "wouldChange", "wouldDeny", "needRestart", "needFixAndRestart"];
        let describe = |summary: &Value| fields.map(|field| summary[field].to_string().replace('"', "")).join(" ");
        items(&cluster.gpuveil(line).json()["namespaces"]).iter().map(describe).collect()
    };
    assert_eq!(
        summaries("scan -A -o json"),
        [
            "audit audit 1 1 0 [] []",
            "enforce enforce 0 0 0 [] []",
            "gpu-operator excluded 0 0 0 [] []",
            "late enforce 2 2 1 [old] [root]",
            "plain disabled 1 1 0 [] []",
            "sharing disabled 0 1 0 [] []",
        ]
    );
    assert_contains(&cluster.gpuveil("scan -n late").stdout, "In late, restart old.");
    assert_eq!(each(&cluster.gpuveil("scan -n sharing -o json").succeeded().json()["setApart"], "reason"), ["allowed"]);
    assert_eq!(cluster.gpuveil("scan -n sharing --policy policies/default.yaml").status, 1);

    cluster.helm("--set defaultMode=audit");
    assert_eq!(summaries("scan -n plain -o json"), ["plain audit 1 1 0 [] []"]);
}
