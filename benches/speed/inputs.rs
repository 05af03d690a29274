//! Pods, reviews and nodes to measure with.

use serde_json::{Map, Value, json};

pub use crate::common::pods::review_in;

/// A pod whose first container has a GPU, unless it is the only one.
pub fn sized_pod(name: &str, containers: usize, variables: usize) -> Value {
    let container = |number: usize| {
        let env: Vec<_> = (number..variables)
            .step_by(containers)
            .map(|n| json!({"name": format!("SETTING_{n}"), "value": "some value"}))
            .collect();
        let gpus = if number == 0 && containers > 1 { json!({"nvidia.com/gpu": "1"}) } else { json!({}) };
        json!({"name": format!("c{number}"), "image": "cuda", "env": env, "resources": {"limits": gpus}})
    };
    let spec = json!({"containers": (0..containers).map(container).collect::<Vec<_>>()});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

/// The 4 kB review that an API server sent for a Deployment's pod.
pub fn captured_review(namespace: &str) -> Value {
    let mut review: Value = serde_json::from_str(include_str!("../../examples/review.json")).unwrap();
    review["request"]["namespace"] = namespace.into();
    review
}

/// A cloud node under feature discovery, with 50 images and 110 labels, of which 4 are its own. Two in five
/// have GPUs, of 10 products, and their names sort last.
pub fn node(number: usize) -> Value {
    let (has_gpus, product) = (number % 5 < 2, number / 5 % 10);
    let name = node_name(number);
    let mut labels = Map::new();
    let mut label = |key: String, value: String| labels.insert(key, value.into());
    for feature in 0..100 {
        label(format!("feature.node.kubernetes.io/cpu-cpuid.FEATURE{}", feature + product), "true".into());
    }
    for key in ["kubernetes.io/hostname", "example.com/instance-id", "example.com/boot-id", "nvidia.com/gfd.timestamp"]
    {
        label(key.into(), name.clone());
    }
    for (key, value) in [
        ("kubernetes.io/os", "linux".into()),
        ("kubernetes.io/arch", "amd64".into()),
        ("topology.kubernetes.io/zone", format!("zone-{}", number % 3)),
        ("example.com/rack", format!("rack-{}", number / 20)),
        ("node.kubernetes.io/instance-type", format!("type-{product}-{has_gpus}")),
        ("nvidia.com/gpu.product", if has_gpus { format!("product-{product}") } else { "none".into() }),
    ] {
        label(key.into(), value);
    }
    let image = |index: usize| {
        let repository = format!("registry.example.com/team-{index}/some-application");
        json!({"names": [format!("{repository}@sha256:{number:064}"), format!("{repository}:v1.2.{index}")], "sizeBytes": 123_456_789})
    };
    let gpus = if has_gpus { 1 << (product % 4) } else { 0 };
    let taints = if has_gpus {
        json!([{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}])
    } else {
        json!([])
    };
    json!({
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints},
        "status": {
            "capacity": {"cpu": "64", "memory": "256Gi", "pods": "110", "nvidia.com/gpu": gpus.to_string()},
            "images": (0..50).map(image).collect::<Vec<_>>(),
        },
    })
}

pub fn node_name(number: usize) -> String {
    format!(
        "{}-pool-{:08x}-{number}",
        if number % 5 < 2 { "gpu" } else { "cpu" },
        (number as u32).wrapping_mul(2_654_435_761)
    )
}
