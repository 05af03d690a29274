//! What every command first learns of a cluster, as far as the user's rights go.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{self as api, Namespace};
use k8s_openapi::api::node::v1::RuntimeClass;
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::Value;
use time::OffsetDateTime;

use super::client::{ClusterReader, Collection, ReadError, UnlessForbidden};
use super::command::{DiagnoseError, Options};
use super::registration::{EffectiveMode, NamespaceLabels, Registration};
use super::report::Gaps;
use crate::gpu::{Answers, Facts, Input, Node, NodeIndex, RuntimeClasses, class_vendor};
use crate::k8s::{DeviceClassSpec, ResourceSliceSpec};
use crate::policy::{
    DEFAULT_POLICY, DeclaredPolicy, EXCLUDED_NAMESPACES, GpuPolicy, NamespaceAssignment, Policy, PolicySet,
    PolicyUnavailable,
};
use crate::rules::{CHECK_IDS, Verdict, evaluate, policy_unavailable};
use crate::text::Quoted;

/// The nodes, namespaces, policies and registration of a cluster. Each `None` is something that the user may not read.
pub struct ClusterSnapshot {
    pub nodes: Option<NodeIndex>,
    /// The node of each pool of DRA GPUs, by driver and pool.
    pub dra_pools: Option<BTreeMap<(String, String), String>>,
    pub runtime_classes: Option<RuntimeClasses>,
    pub registration: Option<Registration>,
    pub policies: Option<PolicySet>,
    pub namespaces: Option<BTreeMap<String, NamespaceInfo>>,
    /// What applies to a namespace that names no policy.
    pub default: NamespaceInfo,
    /// The policy from `--policy`, which stands in for that of every namespace.
    pub given_policy: Option<DeclaredPolicy>,
    pub now: OffsetDateTime,
}

/// A namespace, and what its pods are held to.
#[derive(Clone)]
pub struct NamespaceInfo {
    pub labels: NamespaceLabels,
    pub mode: EffectiveMode,
    pub policy_name: String,
    /// The namespace's policy, or the built-in one where the named one cannot be had.
    pub policy: Arc<Policy>,
    pub policy_unavailable: Option<PolicyUnavailable>,
}

impl NamespaceInfo {
    /// Whether the namespace's mode is `audit` or `enforce`.
    pub fn is_opted_in(&self) -> bool {
        matches!(self.mode, EffectiveMode::Enforce | EffectiveMode::Audit)
    }

    /// Whether the install excludes the namespace or, where no install is seen, whether the chart's defaults would.
    pub fn is_excluded(&self, name: &str) -> bool {
        match self.mode {
            EffectiveMode::Excluded => true,
            EffectiveMode::NotInstalled | EffectiveMode::Unknown => EXCLUDED_NAMESPACES.contains(&name),
            EffectiveMode::Enforce | EffectiveMode::Audit | EffectiveMode::Disabled => false,
        }
    }
}

impl ClusterSnapshot {
    /// Reads a snapshot of the cluster.
    pub async fn take(options: &Options) -> Result<Self, DiagnoseError> {
        let reader = &options.reader;
        let namespaces = namespaces(reader, options.namespace.as_deref()).await?;
        let (classes, policies) = (Collection::of::<RuntimeClass>(None), Collection::of::<GpuPolicy>(None).optional());
        let (nodes, classes, policies, registration) = tokio::join!(
            list_nodes(reader),
            reader.all::<RuntimeClass>(&classes),
            reader.all::<GpuPolicy>(&policies),
            Registration::read(reader)
        );
        let policies = policies.unless_forbidden()?.map(|all| {
            let mut set = PolicySet::default();
            for object in all {
                let name = object.name_any();
                set.insert(&name, DeclaredPolicy::from_stored(&name, object.spec, &CHECK_IDS));
            }
            set
        });
        // A given policy inherits from the cluster's `default`, as it would if it were applied.
        let given =
            options.policy.clone().map(|given| policies.as_ref().unwrap_or(&PolicySet::default()).resolve(&Ok(given)));
        let given = given.unwrap_or_else(|| Ok(Arc::default()));
        let mut this = Self {
            nodes: nodes.unless_forbidden()?,
            dra_pools: None,
            runtime_classes: classes
                .unless_forbidden()?
                .map(|all| all.into_iter().map(|class| (class.name_any(), class.into())).collect()),
            registration: registration.unless_forbidden()?,
            policies,
            namespaces: None,
            default: NamespaceInfo {
                labels: NamespaceLabels::new(),
                mode: EffectiveMode::Unknown,
                policy_name: if options.policy.is_some() { "--policy" } else { DEFAULT_POLICY }.into(),
                policy: given.clone().unwrap_or_default(),
                policy_unavailable: given.err(),
            },
            given_policy: options.policy.clone(),
            now: OffsetDateTime::now_utc(),
        };
        let assigned = |(name, labels)| (name, this.assign(Some(labels)));
        this.namespaces = namespaces.map(|all| all.into_iter().map(assigned).collect());
        this.default = this.assign(None);
        this.dra_pools = this.add_dra_devices(reader).await.unless_forbidden()?;
        Ok(this)
    }

    /// The same cluster with other policies, and with these labels on its namespaces.
    pub fn with_settings(&self, policies: PolicySet, namespaces: BTreeMap<String, NamespaceLabels>) -> Self {
        let mut changed = Self {
            nodes: self.nodes.clone(),
            dra_pools: self.dra_pools.clone(),
            runtime_classes: self.runtime_classes.clone(),
            registration: None,
            policies: Some(policies),
            namespaces: None,
            default: NamespaceInfo { policy: Arc::default(), policy_unavailable: None, ..self.default.clone() },
            given_policy: None,
            now: self.now,
        };
        // The registration stays with this snapshot, so the modes are worked out here.
        let assign =
            |labels: Option<_>| NamespaceInfo { mode: self.assign(labels.clone()).mode, ..changed.assign(labels) };
        let namespaces = namespaces.into_iter().map(|(name, labels)| (name, assign(Some(labels)))).collect();
        (changed.namespaces, changed.default) = (Some(namespaces), assign(None));
        changed
    }

    fn assign(&self, labels: Option<NamespaceLabels>) -> NamespaceInfo {
        let assignment = labels.as_ref().map_or_default(NamespaceAssignment::from_labels);
        let mode = match (&self.registration, &labels) {
            (Some(registration), Some(labels)) => registration.mode(labels),
            (Some(registration), None) if !registration.is_installed() => EffectiveMode::NotInstalled,
            _ => assignment.mode.map_or(EffectiveMode::Unknown, EffectiveMode::from),
        };
        let mut namespace_info = NamespaceInfo { labels: labels.unwrap_or_default(), mode, ..self.default.clone() };
        if self.given_policy.is_none() {
            namespace_info.policy_name = assignment.policy_name().into();
            if let Some(policies) = &self.policies {
                match policies.get(assignment.policy_name()) {
                    Ok(policy) => namespace_info.policy = policy,
                    Err(cause) => namespace_info.policy_unavailable = Some(cause),
                }
            }
        }
        namespace_info
    }

    /// Adds the ResourceSlices to the nodes, because a node that offers its GPUs through DRA advertises none.
    async fn add_dra_devices(
        &mut self,
        reader: &ClusterReader,
    ) -> Result<BTreeMap<(String, String), String>, ReadError> {
        let mut pools = BTreeMap::new();
        let Some(nodes) = &mut self.nodes else { return Ok(pools) };
        let add = |slice: Value| {
            let text = |pointer| slice.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let spec = ResourceSliceSpec::deserialize(&slice["spec"]).unwrap_or_default();
            nodes.insert_slice(text("/metadata/name"), &spec);
            // The GPU drivers give their device class their own name.
            if class_vendor(&spec.driver, &self.default.policy).is_some() {
                pools.insert((spec.driver, text("/spec/pool/name").to_owned()), spec.node_name);
            }
        };
        reader.each(&Collection::dra("resourceslices"), add).await?;
        let add_class = |class: Value| {
            let spec = DeviceClassSpec::deserialize(&class["spec"]).unwrap_or_default();
            nodes.set_device_class(
                class["metadata"]["name"].as_str().unwrap_or_default(),
                spec.extended_resource_name.as_deref(),
            );
        };
        if !pools.is_empty() {
            reader.each(&Collection::dra("deviceclasses"), add_class).await?;
        }
        Ok(pools)
    }

    /// What the user could not read. Nodes are left out, because their loss means something else to each command.
    pub fn gaps(&self) -> Gaps {
        let mut gaps = Gaps::default();
        if self.namespaces.is_none() {
            gaps.note_imprecision("You may not read namespaces, so their modes and policies are unknown.");
        }
        if self.registration.is_none() {
            gaps.note_imprecision(
                "You may not read webhook configurations, so modes are taken from the namespaces' labels.",
            );
        }
        if self.policies.is_none() && self.given_policy.is_none() {
            gaps.note_imprecision(
                "You may not list GpuPolicies, so the built-in policy was used. Give another with --policy.",
            );
        }
        if self.runtime_classes.is_none() {
            gaps.note_imprecision(
                "You may not list RuntimeClasses, so each is taken to exist, with an unknown handler.",
            );
        }
        if self.dra_pools.is_none() {
            gaps.note_imprecision(
                "You may not list ResourceSlices or DeviceClasses, so GPUs that nodes offer through DRA are not all counted.",
            );
        }
        gaps
    }

    /// What applies to a namespace.
    pub fn namespace_info(&self, namespace: &str) -> &NamespaceInfo {
        self.namespaces.as_ref().and_then(|all| all.get(namespace)).unwrap_or(&self.default)
    }

    /// What applies to the one namespace that was asked about, or else the default.
    pub fn selected_namespace_info(&self, namespace: Option<&str>) -> &NamespaceInfo {
        namespace.map_or(&self.default, |name| self.namespace_info(name))
    }

    /// Every namespace that could be read, with what applies to it.
    pub fn namespace_infos(&self) -> impl Iterator<Item = (&String, &NamespaceInfo)> {
        self.namespaces.iter().flatten()
    }

    /// Every node that could be read.
    pub fn all_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().flat_map(NodeIndex::iter)
    }

    /// The node of this name.
    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.as_ref()?.get(name)
    }

    /// Whether the RuntimeClass is known not to exist.
    pub fn lacks_runtime_class(&self, name: &str) -> bool {
        !name.is_empty() && self.runtime_classes.as_ref().is_some_and(|classes| !classes.contains_key(name))
    }

    /// The snapshot and some answers, as the rules take them.
    pub fn facts<'a>(&'a self, answers: &'a Answers) -> Facts<'a> {
        let nodes = self.nodes.as_ref().unwrap_or(Facts::NONE.nodes);
        Facts { nodes, runtime_classes: self.runtime_classes.as_ref(), answers, now: self.now }
    }

    /// What `enforce` would answer in this namespace.
    pub fn verdict(&self, input: &Input, namespace_info: &NamespaceInfo, answers: &Answers) -> Verdict {
        match namespace_info.policy_unavailable {
            Some(state) => Verdict::unjudged(
                policy_unavailable::RULE,
                &format!(
                    "the namespace's GpuPolicy {} {state}. Run: gpuveil doctor",
                    Quoted(&namespace_info.policy_name)
                ),
            ),
            None => evaluate(input, &namespace_info.policy, self.facts(answers)),
        }
    }
}

async fn namespaces(
    reader: &ClusterReader,
    only: Option<&str>,
) -> Result<Option<Vec<(String, NamespaceLabels)>>, DiagnoseError> {
    let kind = Collection::of::<Namespace>(None);
    let trim = |namespace: Namespace| (namespace.name_any(), namespace.metadata.labels.unwrap_or_default());
    let Some(name) = only else {
        let mut all = Vec::new();
        return Ok(reader.each(&kind, |namespace| all.push(trim(namespace))).await.unless_forbidden()?.map(|()| all));
    };
    match reader.get(&kind, name).await.unless_forbidden()? {
        Some(Some(namespace)) => Ok(Some(vec![trim(namespace)])),
        None => Ok(None),
        // A namespace that does not exist has an empty list of pods, which would look clean.
        Some(None) => Err(DiagnoseError::NoAnswer(format!("there is no namespace {}", Quoted(name)))),
    }
}

async fn list_nodes(reader: &ClusterReader) -> Result<NodeIndex, ReadError> {
    let mut nodes = NodeIndex::default();
    reader
        .each(&Collection::of::<api::Node>(None).in_small_pages(), |node: api::Node| nodes.insert(node.into()))
        .await?;
    Ok(nodes)
}
