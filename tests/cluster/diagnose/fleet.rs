//! `explain` on a mixed fleet with cloud names, and the commands' text in a narrow terminal.

use super::scheduling::placement;
use super::*;
use crate::common::pods::TOLERATING;
use crate::common::{assert_contains, eventually};

fn gpus(resource: &str, count: u32) -> String {
    app(&[&format!("resources: {{limits: {{{resource}: {count}}}}}")])
}

fn mixed_fleet() -> ControlPlane {
    let cluster = start();
    let taints = |list: &[(&str, &str)]| {
        format!(
            "taints: {}",
            Value::from_iter(
                list.iter().map(|(key, value)| json!({"key": key, "value": value, "effect": "NoSchedule"}))
            )
        )
    };
    let a100 = "labels: {karpenter.sh/nodepool: a100, nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB}";
    cluster.machine("ip-10-0-1-17.eu-west-1.compute.internal", &[EIGHT_GPUS, a100, NVIDIA_TAINT]);
    cluster.machine("ip-10-0-2-17.eu-west-1.compute.internal", &[EIGHT_GPUS, a100, NVIDIA_TAINT]);
    let (h100, team) =
        ("labels: {cloud.google.com/gke-accelerator: h100}", taints(&[("nvidia.com/gpu", "present"), ("team", "llm")]));
    cluster.machine("gke-prod-h100-pool-5f3a9c1e-x7k2", &[EIGHT_GPUS, h100, &team]);
    let spot = taints(&[("sku", "gpu"), ("kubernetes.azure.com/scalesetpriority", "spot")]);
    let t4 = "labels: {agentpool: t4, nvidia.com/gpu.product: Tesla-T4-SHARED}";
    cluster.machine("aks-t4ts-31415926-vmss000000", &["resources: {nvidia.com/gpu: 4}", t4, &spot]);
    cluster.machine(
        "mig-1",
        &["resources: {nvidia.com/mig-1g.10gb: 7}", "labels: {karpenter.sh/nodepool: mig}", NVIDIA_TAINT],
    );
    cluster.machine("cpu-1", &["labels: {karpenter.sh/nodepool: cpu}"]);
    let one = gpus("nvidia.com/gpu", 1);
    for pod in [
        pod("h100", &[&one, "nodeSelector: {cloud.google.com/gke-accelerator: h100}"]),
        pod("at-zero", &[&one, "nodeSelector: {karpenter.sh/nodepool: l4}"]),
        pod("t4", &[&one, "nodeSelector: {agentpool: t4}"]),
        pod("cpu", &[&one, "nodeSelector: {karpenter.sh/nodepool: cpu}"]),
        pod("sixteen", &[&gpus("nvidia.com/gpu", 16)]),
        pod("mig-typo", &[&gpus("nvidia.com/mig-1g.5gb", 1)]),
        pod("selector-typo", &[&one, "nodeSelector: {nvidia.com/gpu.product: NVIDIA-A100}"]),
    ] {
        cluster.create("default", &pod).ok();
    }
    cluster
}

#[test]
#[ignore = "needs a cluster: make test"]
fn explain_gives_one_fix_first_for_each_pod_that_scheduling_leaves_pending() {
    let mut cluster = mixed_fleet();
    cluster.start_controllers();
    for (name, cause, fix, excluded) in [
        ("h100", "The taint team=llm:NoSchedule reserves the node", "ask your cluster admin", 5),
        ("at-zero", "wants karpenter.sh/nodepool=l4, which no node has", "scaled to zero", 6),
        ("t4", "does not tolerate the taint sku=gpu:NoSchedule", "{key: sku, value: \"gpu\", effect: NoSchedule}", 5),
        ("cpu", "No node that the pod selects has what it requests", "Select nodes that have it", 5),
        ("sixteen", "even an empty node has only 8", "Request less", 0),
        ("mig-typo", "No node advertises \"nvidia.com/mig-1g.5gb\"", "nvidia.com/mig-1g.10gb", 0),
        ("selector-typo", "which no node has", "values: NVIDIA-A100-SXM4-40GB and", 6),
    ] {
        assert_eq!(placement(&cluster, "default", name), None);
        let text = cluster.gpuveil(&format!("explain {name}")).succeeded().stdout;
        let lines: Vec<_> = text.lines().collect();
        assert_contains(lines[1], cause);
        assert_contains(lines[2], fix);
        assert_eq!((text.matches("Fix:").count(), text.contains("key: team")), (1, false), "{text}");
        let summaries: Vec<_> = lines.iter().filter(|line| line.contains("affinity excludes")).collect();
        assert_eq!(summaries.len(), usize::from(excluded > 0), "{text}");
        summaries.iter().for_each(|line| assert_contains(line, &format!("{excluded} nodes")));
    }

    let pod = cluster.get(&format!("{}/at-zero", pods("default"))).ok();
    let about = json!({"kind": "Pod", "namespace": "default", "name": "at-zero", "uid": pod["metadata"]["uid"]});
    let event = json!({"metadata": {"name": "up"}, "involvedObject": about, "reason": "TriggeredScaleUp", "message": "l4 0->1"});
    cluster.post("/api/v1/namespaces/default/events", &event).ok();
    assert_eq!(cluster.gpuveil("explain at-zero -o json").json()["verdict"]["id"], "scaling-up");
}

#[test]
#[ignore = "needs a cluster: make test"]
fn every_line_fits_a_terminal_of_80_or_100_columns_and_no_word_is_split() {
    let cluster = mixed_fleet();
    let (namespace, node) = ("natural-language-processing-research", "ip-10-0-1-17.eu-west-1.compute.internal");
    cluster.namespace(namespace, "", "");
    let name = "retrieval-augmented-generation-embedding-server";
    cluster.running(namespace, node, pod(name, &[&app(&[ALL, PRIVILEGED]), TOLERATING]));
    cluster.running("kube-system", node, owned(pod("plugin", &[&image(PLUGIN_IMAGE, &[ALL])]), "DaemonSet", name));
    for line in ["scan -A", "plan -A", "explain t4", "explain sixteen", &format!("explain -n {namespace} {name}")] {
        let piped = cluster.gpuveil(line).stdout;
        for columns in [80, 100] {
            // `script` runs the command in a pseudo-terminal.
            let mut script = Command::new("script");
            script.args(["-qc", &format!("stty cols {columns} rows 50; {GPUVEIL} {line}"), "/dev/null"]);
            let shown =
                run(script.env("KUBECONFIG", cluster.folder.path().join("admin.conf")).env("NO_COLOR", "1"), "").stdout;
            assert!(shown.lines().all(|line| line.trim_end().len() <= columns), "{shown}");
            let words = |text: &str| Vec::from_iter(text.split([' ', ',', '/', '\r', '\n']).map(str::to_lowercase));
            // A table that becomes blocks loses the heading of its first column.
            let shown_words = words(&shown);
            let lost = words(&piped)
                .into_iter()
                .find(|word| !shown_words.contains(word) && !["workload", "namespace"].contains(&&**word));
            assert_eq!(lost, None, "{shown}");
        }
    }
}

#[test]
#[ignore = "needs a cluster: make test"]
fn with_dra_serving_the_resource_explain_counts_devices_as_scheduling_does() {
    let gate = "--feature-gates DRAExtendedResource=true";
    let mut cluster = ControlPlane::start_with(gate);
    assert!(cluster.dra_machine("dra-1", &["labels: {nvidia.com/gpu.present: 'true'}"]));
    let class = "{metadata: {name: gpu.nvidia.com}, spec: {extendedResourceName: nvidia.com/gpu}}";
    cluster.post("/apis/resource.k8s.io/v1/deviceclasses", &yaml(class)).ok();
    cluster.start_controllers_with(gate);
    cluster.create("default", &pod("holder", &[&gpus("nvidia.com/gpu", 2)])).ok();
    eventually(Some("dra-1".to_owned()), || placement(&cluster, "default", "holder"));

    for (name, count) in [("one", 1), ("many", 3)] {
        let request = json!({"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": count}});
        let claim = json!({"metadata": {"name": name}, "spec": {"devices": {"requests": [request]}}});
        cluster.post("/apis/resource.k8s.io/v1/namespaces/default/resourceclaims", &claim).ok();
    }
    let claimant = |claim| {
        format!(
            "{}, resourceClaims: [{{name: c, resourceClaimName: {claim}}}]",
            app(&["resources: {claims: [{name: c}]}"])
        )
    };
    for (name, spec, id) in [
        ("busy", gpus("nvidia.com/gpu", 1), "in-use"),
        ("large", gpus("nvidia.com/gpu", 3), "too-small"),
        ("busy-claim", claimant("one"), "in-use"),
        ("large-claim", claimant("many"), "too-small"),
    ] {
        cluster.create("default", &pod(name, &[&spec])).ok();
        assert_eq!(placement(&cluster, "default", name), None);
        let explained = cluster.gpuveil(&format!("explain {name} -o json")).succeeded().json();
        assert_eq!(
            (&explained["verdict"]["id"], &explained["pod"]["placement"]["fits"]),
            (&json!(id), &json!(false)),
            "{name}"
        );
    }
    assert_contains(&cluster.gpuveil("explain busy").stdout, "GPUs are held by default/holder (2).");
}
