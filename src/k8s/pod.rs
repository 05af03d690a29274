//! The view of a pod. A field that is not named here is skipped without being copied.

use serde::Deserialize;

use super::affinity::Affinity;
use super::env::{Env, EnvFromSource};
use super::lenient::{List, Mapping, Pairs, Text, Texts};
use super::named::Named;
use super::pod_status::PodStatus;
use super::toleration::Toleration;

/// A pod, or a pod template.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Pod<'a> {
    pub metadata: Mapping<Metadata<'a>>,
    pub spec: Mapping<PodSpec<'a>>,
    pub status: Mapping<PodStatus<'a>>,
}

/// A pod's `metadata`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Metadata<'a> {
    pub name: Text<'a>,
    pub generate_name: Text<'a>,
    pub namespace: Text<'a>,
    pub labels: Pairs<'a>,
    pub annotations: Pairs<'a>,
    pub owner_references: List<OwnerReference<'a>>,
    pub deletion_timestamp: Text<'a>,
}

impl<'a> Metadata<'a> {
    /// The owner that manages the object. The node of a static pod does not count.
    pub fn controller(&self) -> Option<&OwnerReference<'a>> {
        self.owner_references.iter().find(|owner| owner.controller == "true" && owner.kind != "Node")
    }

    /// Whether the pod names an owner of this kind.
    pub fn is_owned_by(&self, kind: &str) -> bool {
        self.owner_references.iter().any(|owner| owner.kind == kind)
    }

    /// Whether the pod has the annotation of a mirror pod, which stands for a static pod.
    pub fn is_mirror(&self) -> bool {
        self.annotations.get("kubernetes.io/config.mirror").is_some()
    }
}

/// One item of `ownerReferences`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct OwnerReference<'a> {
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub name: Text<'a>,
    pub controller: Text<'a>,
}

/// A pod's `spec`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct PodSpec<'a> {
    pub init_containers: List<Container<'a>>,
    pub containers: List<Container<'a>>,
    pub ephemeral_containers: List<Container<'a>>,
    pub volumes: List<Volume<'a>>,
    pub tolerations: List<Toleration<'a>>,
    pub resource_claims: List<PodResourceClaim<'a>>,
    pub node_name: Text<'a>,
    pub node_selector: Pairs<'a>,
    pub affinity: Mapping<Affinity<'a>>,
    pub runtime_class_name: Text<'a>,
    pub scheduler_name: Text<'a>,
    pub restart_policy: Text<'a>,
}

impl<'a> PodSpec<'a> {
    /// The init containers, and then the ordinary ones.
    pub fn init_and_ordinary_containers(&self) -> impl Iterator<Item = &Container<'a>> {
        self.init_containers.iter().chain(self.containers.iter())
    }

    /// Whether Kubernetes' own scheduler places the pod.
    pub fn has_default_scheduler(&self) -> bool {
        matches!(&*self.scheduler_name, "" | "default-scheduler")
    }
}

/// An init, ordinary or ephemeral container.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Container<'a> {
    pub name: Text<'a>,
    pub image: Text<'a>,
    pub env: Env<'a>,
    pub env_from: List<EnvFromSource<'a>>,
    pub resources: Mapping<Resources<'a>>,
    pub volume_mounts: List<VolumeMount<'a>>,
    pub restart_policy: Text<'a>,
    restart_policy_rules: List<RestartRule<'a>>,
    security_context: Mapping<SecurityContext<'a>>,
}

impl Container<'_> {
    /// Whether the container's `securityContext` says `privileged: true`.
    pub fn is_privileged(&self) -> bool {
        self.security_context.privileged == "true"
    }

    /// Whether the container's `restartPolicy` is `Always`, which makes a sidecar of an init container.
    pub fn restarts_always(&self) -> bool {
        self.restart_policy == "Always"
    }

    /// Whether one of the container's `restartPolicyRules` restarts it after this exit code.
    pub fn has_restart_rule_for(&self, exit_code: i64) -> bool {
        self.restart_policy_rules.iter().any(|RestartRule { exit_codes, .. }| {
            exit_codes.values.iter().any(|value| value.parse() == Ok(exit_code)) == (exit_codes.operator == "In")
        })
    }

    /// Whether one of the container's `restartPolicyRules` starts all of the pod's containers again.
    pub fn can_restart_pod(&self) -> bool {
        self.restart_policy_rules.iter().any(|rule| rule.action == "RestartAllContainers")
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RestartRule<'a> {
    action: Text<'a>,
    exit_codes: Mapping<ExitCodes<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ExitCodes<'a> {
    operator: Text<'a>,
    values: Texts<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct SecurityContext<'a> {
    privileged: Text<'a>,
}

/// A container's `resources`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Resources<'a> {
    pub limits: Pairs<'a>,
    pub requests: Pairs<'a>,
    pub claims: List<Named<'a>>,
}

impl Resources<'_> {
    /// The name and quantity of each limit, and then of each request.
    pub fn quantities(&self) -> impl Iterator<Item = (&str, &str)> {
        self.limits.iter().chain(self.requests.iter())
    }
}

/// One item of a pod's `resourceClaims`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct PodResourceClaim<'a> {
    pub name: Text<'a>,
    pub resource_claim_name: Text<'a>,
    pub resource_claim_template_name: Text<'a>,
}

/// One item of a container's `volumeMounts`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct VolumeMount<'a> {
    pub name: Text<'a>,
    pub mount_path: Text<'a>,
    pub sub_path: Text<'a>,
    pub sub_path_expr: Text<'a>,
}

/// One item of a pod's `volumes`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Volume<'a> {
    pub name: Text<'a>,
    pub host_path: Mapping<HostPath<'a>>,
}

/// The source of a hostPath volume.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct HostPath<'a> {
    pub path: Text<'a>,
}
