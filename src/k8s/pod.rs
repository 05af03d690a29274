//! The pod itself. A field that is not named here is skipped without being copied.

use serde::Deserialize;

use super::affinity::Affinity;
use super::env::{Env, EnvSource};
use super::lenient::{List, Mapping, Pairs, Text};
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

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Metadata<'a> {
    pub name: Text<'a>,
    pub generate_name: Text<'a>,
    pub namespace: Text<'a>,
    pub labels: Pairs<'a>,
    pub annotations: Pairs<'a>,
    pub owner_references: List<Owner<'a>>,
}

impl Metadata<'_> {
    pub fn is_owned_by(&self, kind: &str) -> bool {
        self.owner_references.iter().any(|owner| owner.kind == kind)
    }

    /// Whether it says that it stands for a static pod.
    pub fn is_mirror(&self) -> bool {
        self.annotations.get("kubernetes.io/config.mirror").is_some()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Owner<'a> {
    pub kind: Text<'a>,
    pub name: Text<'a>,
    pub controller: Text<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct PodSpec<'a> {
    pub init_containers: List<Container<'a>>,
    pub containers: List<Container<'a>>,
    pub ephemeral_containers: List<Container<'a>>,
    pub volumes: List<Volume<'a>>,
    pub tolerations: List<Toleration<'a>>,
    pub resource_claims: List<PodClaim<'a>>,
    pub node_name: Text<'a>,
    pub node_selector: Pairs<'a>,
    pub affinity: Mapping<Affinity<'a>>,
    pub runtime_class_name: Text<'a>,
    pub scheduler_name: Text<'a>,
    pub restart_policy: Text<'a>,
}

impl PodSpec<'_> {
    pub fn has_default_scheduler(&self) -> bool {
        matches!(&*self.scheduler_name, "" | "default-scheduler")
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Container<'a> {
    pub name: Text<'a>,
    pub image: Text<'a>,
    pub env: Env<'a>,
    pub env_from: List<EnvSource<'a>>,
    pub resources: Mapping<Resources<'a>>,
    pub volume_mounts: List<Mount<'a>>,
    restart_policy: Text<'a>,
    security_context: Mapping<SecurityContext<'a>>,
}

impl Container<'_> {
    pub fn is_privileged(&self) -> bool {
        self.security_context.privileged == "true"
    }

    /// In `initContainers`, this makes it a sidecar.
    pub fn restarts_always(&self) -> bool {
        self.restart_policy == "Always"
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct SecurityContext<'a> {
    privileged: Text<'a>,
}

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

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct PodClaim<'a> {
    pub name: Text<'a>,
    pub resource_claim_name: Text<'a>,
    pub resource_claim_template_name: Text<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Mount<'a> {
    pub name: Text<'a>,
    pub mount_path: Text<'a>,
    pub sub_path: Text<'a>,
    pub sub_path_expr: Text<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Volume<'a> {
    pub name: Text<'a>,
    pub host_path: Mapping<HostPath<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct HostPath<'a> {
    pub path: Text<'a>,
}
