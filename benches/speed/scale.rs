//! A very large cluster against a small one: the server's memory, and the time of a review.

use serde_json::{Value, json};

use crate::common::control_plane::ADMIN;
use crate::common::install::Installed;
use crate::common::pods::{CPU_APP, GPU_APP, pod, policy};
use crate::common::{eventually, yaml};
use crate::direct::mutated;
use crate::inputs::{node, node_name, review_in};
use crate::measure::{header, in_parallel, in_turns, milliseconds};

const NODES: usize = 5000;
const NAMESPACES: usize = 10_000;
const POLICIES: usize = 500;

fn cached(cluster: &Installed, kind: &str) -> usize {
    cluster.server.metric(&format!(r#"gpuveil_cache_objects{{kind="{kind}"}}"#)) as usize
}

fn lists_of_nodes(cluster: &Installed) -> usize {
    cluster.server.logged("cache synced").into_iter().filter(|line| line["kind"] == "Node").count()
}

fn add_nodes(cluster: &Installed, first: usize, count: usize) {
    let before = cached(cluster, "Node");
    in_parallel(count, |number| {
        let node = node(first + number);
        cluster.post("/api/v1/nodes", &node).ok();
        let driver = if node["status"]["capacity"]["nvidia.com/gpu"] == "0" { "dra.net" } else { "gpu.nvidia.com" };
        cluster.resource_slice("v1", &node_name(first + number), driver).ok();
    });
    eventually(before + count, || cached(cluster, "Node"));
}

fn large_cluster() -> Installed {
    let cluster = Installed::in_cluster();
    in_parallel(POLICIES, |number| {
        let spec = yaml(&format!(
            "{{taints: [{{key: nvidia.com/gpu}}, {{key: team, value: t{number}}}], extraResources: ['example.com/gpu-{number}*'],
              allowUnrequested: [{{podLabels: {{team: t{number}}}, images: ['registry.example.com/team-{number}/monitor:*']}}]}}"
        ));
        cluster.post("/apis/gpuveil.io/v1alpha1/gpupolicies", &policy(&format!("p{number}"), &spec)).ok();
    });
    in_parallel(NAMESPACES, |number| {
        cluster.namespace(&format!("team-{number}"), "enforce", &format!("p{}", number % POLICIES))
    });
    add_nodes(&cluster, 0, NODES);
    cluster
}

fn compare_reviews(small: &Installed, large: &Installed) {
    let affinity = |operator: &str, values: &str| {
        let term = format!(
            "{{matchExpressions: [{{key: nvidia.com/gpu.product, operator: {operator}, values: [{values}]}}]}}"
        );
        format!(
            "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{term}]}}}}}}"
        )
    };
    let privileged = "containers: [{name: app, image: cuda, securityContext: {privileged: true}}]";
    let all_products = (0..10).map(|product| format!("product-{product}")).collect::<Vec<_>>().join(", ");
    header(&format!("`/validate` of | 50 nodes, µs | {NODES} nodes, µs | Ratio"));
    for (what, fields) in [
        ("a CPU pod", [CPU_APP, ""]),
        ("a privileged CPU pod", [privileged, ""]),
        ("a GPU pod", [GPU_APP, ""]),
        (
            "one for a product and a zone",
            [GPU_APP, "nodeSelector: {nvidia.com/gpu.product: product-9, topology.kubernetes.io/zone: zone-1}"],
        ),
        ("one for a host", [GPU_APP, &format!("nodeSelector: {{kubernetes.io/hostname: {}}}", node_name(46))]),
        ("one for a product that no node has", [GPU_APP, &affinity("In", "product-x")]),
        ("one that rules out every product", [GPU_APP, &affinity("NotIn", &all_products)]),
        ("one too large for any node", [&GPU_APP.replace("gpu: 1", "gpu: 16"), ""]),
    ] {
        let review = mutated(small, &review_in("enforce", &pod("p", &fields), None));
        assert_eq!(small.server.review("/validate", &review)["allowed"], true, "{what}");
        let text = review.to_string();
        let [few, many] =
            in_turns(3000, [small, large], |cluster| assert!(cluster.server.post("/validate", &text).is_ok()));
        println!("| {what} | {:.0} | {:.0} | {:.2} |", few * 1000.0, many * 1000.0, many / few);
    }
}

pub fn run() {
    let (small, mut large) = (Installed::in_cluster(), large_cluster());
    add_nodes(&small, 0, 50);
    large.server.process.restart();
    let start = milliseconds(|| eventually(200, || large.server.admin("/readyz").status));
    compare_reviews(&small, &large);

    header(&format!(
        "{NODES} nodes with a ResourceSlice each, {NAMESPACES} namespaces, {POLICIES} policies | Peak so far, MiB"
    ));
    let report =
        |cluster: &Installed, what: &str| println!("| {what} | {:.1} |", cluster.server.process.peak_mebibytes());
    report(&large, &format!("a start, ready in {:.1} s, and those reviews", start / 1000.0));

    for first in [0, 1000, 2000] {
        in_parallel(1000, |number| {
            let path = |number| format!("/api/v1/nodes/{}", node_name(number));
            large.call(ADMIN, "DELETE", &path(first + number), &Value::Null).ok();
            let slice = format!("/apis/resource.k8s.io/v1/resourceslices/{}", node_name(first + number));
            large.call(ADMIN, "DELETE", &slice, &Value::Null).ok();
            let relabel = json!({"metadata": {"labels": {"example.com/boot-id": format!("{first}-{number}")}}});
            large.call(ADMIN, "PATCH", &path(4000 + number), &relabel).ok();
        });
        eventually(NODES - 1000, || cached(&large, "Node"));
        add_nodes(&large, NODES + first, 1000);
    }
    report(&large, "3,000 nodes replaced, and 3,000 edits of labels");

    for _ in 0..2 {
        let before = lists_of_nodes(&large);
        large.plane.api_server.restart();
        large.wait_until_ready();
        eventually(true, || lists_of_nodes(&large) > before);
    }
    report(&large, "two full relists");
}
