//! Which pods the probe makes, and on which nodes.

use serde_json::{Value, json};

use crate::diagnose::doctor::context::DoctorContext;
use crate::diagnose::doctor::gpu_pods::GpuPods;
use crate::diagnose::doctor::{pools, test_pod};
use crate::diagnose::report::Gaps;
use crate::diagnose::taints::TaintPurpose;
use crate::gpu::{Facts, Node, ResourceKind, WHOLE_GPUS, is_passing_taint, placement, resource_kind};
use crate::k8s::{Taint, Variable};
use crate::policy::{Policy, Vendor};

/// This needs no program but the shell. The answer goes into the pod's status, so that no right to read logs is needed.
const LIST_DEVICES: &str = "echo devices: /dev/nvidia[0-9]* /dev/dri/renderD* >/dev/termination-log";

/// One pod to make.
pub struct ProbeTarget {
    pub pool: Option<String>,
    pub node: String,
    /// The resource of which the pod requests one. `None` is the pod without a request.
    pub request: Option<String>,
    pub is_nvidia: bool,
    runtime_class: Option<String>,
}

/// Chooses a node of each pool, and records the pools that cannot be probed, or not fully.
pub fn choose(context: &DoctorContext, gpu_pods: Option<&GpuPods>, gaps: &mut Gaps) -> Vec<ProbeTarget> {
    let (policy, mut targets) = (context.policy(), Vec::new());
    let free_resource = |node: &Node| {
        let is_free = |resource: &&str| {
            gpu_pods.is_some_and(|pods| {
                placement::shortage(node, resource, 1, pods.in_use(node.name(), resource)).is_none()
            })
        };
        requestable_resources(node, policy).find(is_free).map(str::to_owned)
    };
    for nodes in pools::group(context) {
        let pool = pools::name_of(nodes[0]).map(str::to_owned);
        let title = pool.clone().unwrap_or_else(|| nodes[0].name().to_owned());
        // Only a node with several GPUs can give a pod more than its one.
        let in_service = nodes.into_iter().rev().filter(|node| is_in_service(node, policy));
        let Some(node) = in_service.max_by_key(|node| (free_resource(node).is_some(), node.gpu_count(policy))) else {
            gaps.note_blind_spot("These pools have no node that is ready for pods:").objects.push(title);
            continue;
        };
        let vendors = node.vendors(policy);
        if !vendors.iter().any(|vendor| matches!(vendor, Vendor::Nvidia | Vendor::Amd | Vendor::Intel)) {
            gaps.note_blind_spot("The probe does not know the device files of these pools' GPUs:").objects.push(title);
            continue;
        }
        let is_nvidia = vendors.contains(&Vendor::Nvidia);
        let runtime_class = is_nvidia.then(|| usable_class(context, node)).flatten();
        let mut add = |request| {
            let (pool, runtime_class) = (pool.clone(), runtime_class.clone());
            targets.push(ProbeTarget { pool, node: node.name().to_owned(), request, is_nvidia, runtime_class });
        };
        add(None);
        let untried = "so no pod with a GPU was tried there:";
        let gap = if let Some(resource) = free_resource(node) {
            add(Some(resource));
            continue;
        } else if requestable_resources(node, policy).next().is_none() {
            gaps.note_imprecision(format!("These pools offer no GPU that the probe can request, {untried}"))
        } else if gpu_pods.is_some() {
            gaps.note_imprecision(format!("No GPU is free in these pools, {untried}"))
        } else {
            gaps.note_blind_spot(format!("You may not list all pods to find a free GPU in these pools, {untried}"))
        };
        gap.objects.push(title);
    }
    targets
}

fn is_in_service(node: &Node, policy: &Policy) -> bool {
    let is_out_of_service = |taint: &Taint| {
        taint.blocks() && (is_passing_taint(taint, policy) || TaintPurpose::of(taint) == TaintPurpose::Repair)
    };
    !node.shape().is_cordoned && !node.shape().taints.iter().any(is_out_of_service)
}

/// The node's resources of which a count of one gives one device file, with no scheduler but the default one.
fn requestable_resources<'a>(node: &'a Node, policy: &Policy) -> impl Iterator<Item = &'a str> {
    node.offered_resources().filter(|name| {
        WHOLE_GPUS.contains(name)
            || ["gpu.intel.com/i915", "gpu.intel.com/xe"].contains(name)
            || (name.starts_with("nvidia.com/") && resource_kind(name, policy) == Some(ResourceKind::Nvidia))
    })
}

/// The policy's runtime class, if a pod of that class can run on the node. The pod without a request gets it too,
/// because any author may name it, and `void` must hold under it.
fn usable_class(context: &DoctorContext, node: &Node) -> Option<String> {
    let name = Some(&context.policy().runtime_class_name).filter(|name| !name.is_empty())?;
    let class = context.snapshot.facts(Facts::NONE.answers).runtime_class(name)?;
    let can_run =
        !placement::lacks_handler(node, class) && placement::unmet_label(class.node_selector(), node).is_none();
    can_run.then(|| name.clone())
}

impl ProbeTarget {
    /// Builds the pod. It has the variable and the class that `enforce` would add, so gpuveil need not be installed.
    pub fn pod(&self, name: &str, image: &str, lifetime_seconds: u64) -> Value {
        let mut pod = test_pod::restricted_pod(image);
        let additions = json!({
            "metadata": {"generateName": null, "name": name, "labels": {"app.kubernetes.io/name": "gpuveil-probe"}},
            "spec": {
                "restartPolicy": "Never",
                "terminationGracePeriodSeconds": 0,
                // If gpuveil is killed, the pod still gives its GPU back.
                "activeDeadlineSeconds": lifetime_seconds,
                "automountServiceAccountToken": false,
                "runtimeClassName": self.runtime_class,
                // A toleration for the GPU taint by name would be denied as `stray-toleration`.
                "tolerations": [{"operator": "Exists"}],
                // Most images run as root unless they are given a user.
                "securityContext": {"runAsUser": 65534},
            },
        });
        json_patch::merge(&mut pod, &additions);
        let spec = &mut pod["spec"];
        spec["containers"][0]["command"] = json!(["sh", "-c", LIST_DEVICES]);
        if let Some(resource) = &self.request {
            // The scheduler places this pod, so that it cannot take a GPU that was just promised to another.
            let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [self.node]}]});
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
            spec["affinity"] = json!({"nodeAffinity": required});
            spec["containers"][0]["resources"]["limits"][resource] = "1".into();
        } else {
            spec["nodeName"] = self.node.as_str().into();
            let hidden =
                [Variable::Nvidia, Variable::Amd].map(|variable| json!({"name": variable.name(), "value": "void"}));
            spec["containers"][0]["env"] = json!(hidden);
        }
        pod
    }
}
