//! The objects among the input that stand for the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use k8s_openapi::api::{core, node};
use regex::Regex;
use time::OffsetDateTime;

use super::diagnostic::FileDiagnostic;
use super::object::ManifestObject;
use super::policies::{InputPolicies, PolicyChoice, PolicyFact};
use crate::gpu::{Answer, Answers, Facts, Lookup, LookupKind, Node, NodeIndex, RuntimeClasses};
use crate::k8s::{DeviceClassSpec, FieldError, ResourceSliceSpec};

/// What the rules need to know of one object.
pub enum InputFact {
    Node(Box<Node>),
    RuntimeClass(String, Box<node::v1::RuntimeClass>),
    ResourceSlice(String, Box<ResourceSliceSpec>),
    DeviceClass(String, Option<String>),
    /// An object that pods refer to, with its namespace.
    Answer(Lookup, Option<String>, Box<Answer>),
    Policy(Box<PolicyFact>),
}

impl InputFact {
    /// Whether a text may hold an object that `read` keeps. This spares parsing most documents twice.
    pub fn may_be_in(text: &str) -> bool {
        // The second half matches the escapes with which a kind could be spelled.
        const KINDS: &str = r"(?-u)(Node|RuntimeClass|ResourceSlice|DeviceClass|ConfigMap|Secret|ResourceClaim(Template)?|Namespace|GpuPolicy)(List)?\b|\\(x|u00|U000000)[4-7]|!binary";
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(KINDS).expect("a valid pattern"));
        PATTERN.is_match(text)
    }

    /// Reads an object, if it is of a kind that rules read. `namespace` is the one that it will be in.
    pub fn read(object: &ManifestObject, namespace: Option<&str>) -> Result<Option<Self>, FieldError> {
        let name = || object.name().to_owned();
        let answer = |kind| {
            let answer = Answer::read(kind, object.value).for_admission();
            Self::Answer(Lookup { kind, name: name() }, namespace.map(str::to_owned), Box::new(answer))
        };
        Ok(Some(match (object.group(), object.kind) {
            ("", "Node") => Self::Node(Box::new(FieldError::decode::<core::v1::Node>(object.value)?.into())),
            ("node.k8s.io", "RuntimeClass") => Self::RuntimeClass(name(), FieldError::decode(object.value)?),
            ("resource.k8s.io", "ResourceSlice") => {
                Self::ResourceSlice(name(), FieldError::decode_at(object.value, "/spec")?)
            }
            ("resource.k8s.io", "DeviceClass") => {
                let spec: DeviceClassSpec = FieldError::decode_at(object.value, "/spec")?;
                Self::DeviceClass(name(), spec.extended_resource_name)
            }
            ("", "ConfigMap") => answer(LookupKind::ConfigMap),
            ("", "Secret") => answer(LookupKind::Secret),
            ("resource.k8s.io", "ResourceClaim") => answer(LookupKind::ResourceClaim),
            ("resource.k8s.io", "ResourceClaimTemplate") => answer(LookupKind::ResourceClaimTemplate),
            _ => return Ok(PolicyFact::read(object).map(|fact| Self::Policy(Box::new(fact)))),
        }))
    }
}

/// The objects that two overlays of one base may each define in their own way.
#[derive(Default)]
struct NamedObjects {
    by_namespace: HashMap<Lookup, BTreeMap<Option<String>, Answer>>,
    policies: InputPolicies,
}

impl NamedObjects {
    /// An object without a namespace may end up in any, so it matches any.
    fn answer(&self, namespace: Option<&str>, lookup: &Lookup) -> Option<&Answer> {
        let found = self.by_namespace.get(lookup)?;
        let in_any = || if namespace.is_some() { found.get(&None) } else { found.values().next() };
        found.get(&namespace.map(str::to_owned)).or_else(in_any)
    }
}

/// The Namespaces, policies, Nodes, RuntimeClasses, claims, ConfigMaps and Secrets among the input.
#[derive(Default)]
pub struct InputFacts {
    nodes: NodeIndex,
    runtime_classes: Option<RuntimeClasses>,
    all: NamedObjects,
    /// The objects of each kustomization and chart, by its name.
    by_rendering: HashMap<String, NamedObjects>,
}

impl InputFacts {
    /// Keeps a fact, which the kustomization or chart called `rendering` may have given. Returns a note, if one is due.
    pub fn insert(&mut self, fact: InputFact, rendering: Option<&str>) -> Option<FileDiagnostic> {
        let own = rendering.map(|name| self.by_rendering.entry(name.to_owned()).or_default());
        match fact {
            InputFact::Node(node) => self.nodes.insert(*node),
            InputFact::RuntimeClass(name, class) => {
                self.runtime_classes.get_or_insert_default().insert(name, (*class).into());
            }
            InputFact::ResourceSlice(name, spec) => self.nodes.insert_slice(&name, &spec),
            InputFact::DeviceClass(name, resource) => self.nodes.set_device_class(&name, resource.as_deref()),
            InputFact::Answer(lookup, namespace, answer) => {
                for objects in own.into_iter().chain([&mut self.all]) {
                    objects
                        .by_namespace
                        .entry(lookup.clone())
                        .or_default()
                        .insert(namespace.clone(), (*answer).clone());
                }
            }
            InputFact::Policy(fact) => {
                // A kustomization or a chart keeps its own, whatever the others say, so that needs no note.
                let Some(own) = own else { return self.all.policies.insert(*fact) };
                self.all.policies.insert((*fact).clone());
                return own.policies.insert(*fact);
            }
        }
        None
    }

    /// Notes on the policies that no namespace names.
    pub fn notes_on_unused_policies(&self) -> Vec<FileDiagnostic> {
        self.all.policies.notes_on_unused(self.by_rendering.values().map(|objects| &objects.policies))
    }

    /// The facts as one kustomization or chart sees them, or as a plain file does.
    pub fn seen_from(&self, rendering: Option<&str>) -> VisibleFacts<'_> {
        VisibleFacts { facts: self, own: rendering.and_then(|name| self.by_rendering.get(name)).unwrap_or(&self.all) }
    }
}

/// The facts as one text sees them: its own objects come before others of the same name.
#[derive(Clone, Copy)]
pub struct VisibleFacts<'a> {
    facts: &'a InputFacts,
    own: &'a NamedObjects,
}

impl<'a> VisibleFacts<'a> {
    /// The Namespaces and policies.
    pub fn policies(self) -> PolicyChoice<'a> {
        PolicyChoice { own: &self.own.policies, all: &self.facts.all.policies }
    }

    /// Answers a pod's look-ups from the input. What the input lacks gets no answer.
    pub fn answer(self, namespace: Option<&str>, lookups: BTreeSet<Lookup>) -> Answers {
        let answers = lookups.into_iter().filter_map(|lookup| {
            let answer = self.own.answer(namespace, &lookup).or_else(|| self.facts.all.answer(namespace, &lookup))?;
            Some((lookup, answer.clone()))
        });
        answers.collect()
    }

    /// These objects and some answers, as the rules take them.
    pub fn with(self, answers: &'a Answers) -> Facts<'a> {
        let InputFacts { nodes, runtime_classes, .. } = self.facts;
        Facts { nodes, runtime_classes: runtime_classes.as_ref(), answers, now: OffsetDateTime::now_utc() }
    }
}
