//! What all three commands first learn of a cluster, as far as the user's rights go.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, Node};
use k8s_openapi::api::node::v1::RuntimeClass;
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::Value;

use super::registration::{Labels, Registration, Standing};
use super::{Error, Gaps, Inquiry};
use crate::cluster::{Kind, ReadError, Reader, UnlessForbidden};
use crate::engine::{self, Answers, Facts, Fleet, Machine, Question, ResourceSliceSpec, Rule, RuntimeClasses, Verdict};
use crate::fault::Fault;
use crate::policy::{Assignment, DEFAULT_POLICY, EXCLUDED_NAMESPACES, GpuPolicy, Policy};
use crate::text::Quoted;

/// Each `None` is something that the user may not read.
pub struct Survey {
    pub fleet: Option<Fleet>,
    /// The node of each pool of DRA GPUs, by driver and pool.
    pub dra_pools: Option<BTreeMap<(String, String), String>>,
    pub runtime_classes: Option<RuntimeClasses>,
    pub registration: Option<Registration>,
    pub policies: Option<BTreeMap<String, Result<Arc<Policy>, Fault>>>,
    pub namespaces: Option<BTreeMap<String, Tenancy>>,
    /// For a namespace that names no policy.
    pub default: Tenancy,
    pub is_policy_given: bool,
}

/// A namespace, and what its pods are held to.
#[derive(Clone)]
pub struct Tenancy {
    pub labels: Labels,
    pub standing: Standing,
    pub policy_name: String,
    /// The built-in one, where the named one cannot be had.
    pub policy: Arc<Policy>,
    /// `does not exist` or `is invalid`.
    pub policy_trouble: Option<&'static str>,
}

impl Tenancy {
    pub fn is_opted_in(&self) -> bool {
        matches!(self.standing, Standing::Enforce | Standing::Audit)
    }

    /// By the install, or, where none is seen, by the chart's defaults.
    pub fn is_excluded(&self, name: &str) -> bool {
        match self.standing {
            Standing::Excluded => true,
            Standing::NotInstalled | Standing::Unknown => EXCLUDED_NAMESPACES.contains(&name),
            Standing::Enforce | Standing::Audit | Standing::Disabled => false,
        }
    }
}

impl Survey {
    pub async fn take(inquiry: &Inquiry) -> Result<Self, Error> {
        let reader = &inquiry.reader;
        let namespaces = namespaces(reader, inquiry.namespace.as_deref()).await?;
        let (classes, policies) = (Kind::of::<RuntimeClass>(None), Kind::of::<GpuPolicy>(None).optional());
        let (fleet, classes, policies, registration) = tokio::join!(
            fleet(reader),
            reader.all::<RuntimeClass>(&classes),
            reader.all::<GpuPolicy>(&policies),
            Registration::read(reader)
        );
        let decode = |object: GpuPolicy| (object.name_any(), Policy::from_stored(object.spec).map(Arc::new));
        let mut this = Self {
            fleet: fleet.unless_forbidden()?,
            dra_pools: None,
            runtime_classes: classes
                .unless_forbidden()?
                .map(|all| all.into_iter().map(|class| (class.name_any(), class.into())).collect()),
            registration: registration.unless_forbidden()?,
            policies: policies.unless_forbidden()?.map(|all| all.into_iter().map(decode).collect()),
            namespaces: None,
            default: Tenancy {
                labels: Labels::new(),
                standing: Standing::Unknown,
                policy_name: if inquiry.policy.is_some() { "--policy" } else { DEFAULT_POLICY }.into(),
                policy: inquiry.policy.clone().unwrap_or_default(),
                policy_trouble: None,
            },
            is_policy_given: inquiry.policy.is_some(),
        };
        let assigned = |(name, labels)| (name, this.assign(Some(labels)));
        this.namespaces = namespaces.map(|all| all.into_iter().map(assigned).collect());
        this.default = this.assign(None);
        this.dra_pools = this.add_dra_devices(reader).await.unless_forbidden()?;
        Ok(this)
    }

    fn assign(&self, labels: Option<Labels>) -> Tenancy {
        let assignment = labels.as_ref().map(Assignment::from_labels).unwrap_or_default();
        let standing = match (&self.registration, &labels) {
            (Some(registration), Some(labels)) => registration.standing(labels),
            (Some(registration), None) if !registration.is_installed() => Standing::NotInstalled,
            _ => assignment.mode.map_or(Standing::Unknown, Standing::from),
        };
        let mut tenancy = Tenancy { labels: labels.unwrap_or_default(), standing, ..self.default.clone() };
        if !self.is_policy_given {
            tenancy.policy_name = assignment.policy_name().into();
            match self.policies.as_ref().map(|policies| policies.get(&tenancy.policy_name)) {
                Some(Some(Ok(policy))) => tenancy.policy = Arc::clone(policy),
                Some(Some(Err(_))) => tenancy.policy_trouble = Some("is invalid"),
                Some(None) if tenancy.policy_name != DEFAULT_POLICY => tenancy.policy_trouble = Some("does not exist"),
                Some(None) | None => {}
            }
        }
        tenancy
    }

    /// A node that offers its GPUs through DRA advertises none.
    async fn add_dra_devices(&mut self, reader: &Reader) -> Result<BTreeMap<(String, String), String>, ReadError> {
        let mut pools = BTreeMap::new();
        let Some(fleet) = &mut self.fleet else { return Ok(pools) };
        let add = |slice: Value| {
            let text = |pointer| slice.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let spec = ResourceSliceSpec::deserialize(&slice["spec"]).unwrap_or_default();
            fleet.nodes.insert_slice(text("/metadata/name"), &spec);
            // The GPU drivers give their device class their own name.
            if engine::class_vendor(&spec.driver, &self.default.policy).is_some() {
                pools.insert((spec.driver, text("/spec/pool/name").to_owned()), spec.node_name);
            }
        };
        reader.each(&Kind::dra("resourceslices"), add).await?;
        Ok(pools)
    }

    /// What the user could not read, apart from nodes, whose loss means something else to each command.
    pub fn gaps(&self) -> Gaps {
        let mut gaps = Gaps::default();
        if self.namespaces.is_none() {
            gaps.blur("You may not read namespaces, so their modes and policies are unknown.");
        }
        if self.registration.is_none() {
            gaps.blur("You may not read webhook configurations, so modes are taken from the namespaces' labels.");
        }
        if self.policies.is_none() && !self.is_policy_given {
            gaps.blur("You may not list GpuPolicies, so the built-in policy was used. Give another with --policy.");
        }
        if self.runtime_classes.is_none() {
            gaps.blur("You may not list RuntimeClasses, so each is taken to exist, with an unknown handler.");
        }
        if self.dra_pools.is_none() {
            gaps.blur("You may not list ResourceSlices, so GPUs that nodes offer through DRA are not counted.");
        }
        gaps
    }

    pub fn tenancy(&self, namespace: &str) -> &Tenancy {
        self.namespaces.as_ref().and_then(|all| all.get(namespace)).unwrap_or(&self.default)
    }

    /// That of the one namespace that was asked about, or else the default.
    pub fn tenancy_in_view(&self, namespace: Option<&str>) -> &Tenancy {
        namespace.map_or(&self.default, |name| self.tenancy(name))
    }

    pub fn tenancies(&self) -> impl Iterator<Item = (&String, &Tenancy)> {
        self.namespaces.iter().flatten()
    }

    pub fn machines(&self) -> impl Iterator<Item = Machine<'_>> {
        self.fleet.iter().flat_map(Fleet::iter)
    }

    pub fn machine(&self, name: &str) -> Option<Machine<'_>> {
        self.fleet.as_ref()?.get(name)
    }

    pub fn lacks_runtime_class(&self, name: &str) -> bool {
        !name.is_empty() && self.runtime_classes.as_ref().is_some_and(|classes| !classes.contains_key(name))
    }

    pub fn facts<'a>(&'a self, answers: &'a Answers) -> Facts<'a> {
        let nodes = self.fleet.as_ref().map_or(Facts::NONE.nodes, |fleet| &fleet.nodes);
        Facts { nodes, runtime_classes: self.runtime_classes.as_ref(), answers }
    }

    /// What `enforce` would answer in this namespace.
    pub fn verdict(&self, question: &Question, tenancy: &Tenancy, answers: &Answers) -> Verdict {
        match tenancy.policy_trouble {
            Some(trouble) => Verdict::unjudged(
                Rule::PolicyUnavailable,
                &format!("the namespace's GpuPolicy {} {trouble}. Run: gpuveil doctor", Quoted(&tenancy.policy_name)),
            ),
            None => engine::judge(question, &tenancy.policy, self.facts(answers)),
        }
    }
}

async fn namespaces(reader: &Reader, only: Option<&str>) -> Result<Option<Vec<(String, Labels)>>, Error> {
    let kind = Kind::of::<Namespace>(None);
    let trim = |namespace: Namespace| (namespace.name_any(), namespace.metadata.labels.unwrap_or_default());
    let Some(name) = only else {
        let mut all = Vec::new();
        return Ok(reader.each(&kind, |namespace| all.push(trim(namespace))).await.unless_forbidden()?.map(|()| all));
    };
    match reader.get(&kind, name).await.unless_forbidden()? {
        Some(Some(namespace)) => Ok(Some(vec![trim(namespace)])),
        None => Ok(None),
        // Its list of pods would be empty, and look clean.
        Some(None) => Err(Error::NoAnswer(format!("there is no namespace {}", Quoted(name)))),
    }
}

async fn fleet(reader: &Reader) -> Result<Fleet, ReadError> {
    let mut fleet = Fleet::default();
    reader.each(&Kind::of::<Node>(None).in_small_pages(), |node| fleet.insert(node)).await?;
    Ok(fleet)
}
