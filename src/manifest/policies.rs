//! Chooses each object's policy from the Namespaces and GpuPolicies among the input.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::diagnostic::FileDiagnostic;
use super::object::ManifestObject;
use crate::k8s::FieldError;
use crate::policy::{DEFAULT_POLICY, DecodedPolicy, EXCLUDED_NAMESPACES, Mode, NamespaceAssignment, POLICY_LABEL};
use crate::policy::{KIND, PolicySet, ResolvedPolicy};
use crate::rules::CHECK_IDS;
use crate::text::Quoted;

/// A Namespace or a GpuPolicy, with its name and its place.
#[derive(Clone)]
pub struct PolicyFact {
    name: String,
    place: FileDiagnostic,
    content: PolicyFactContent,
}

#[derive(Clone)]
enum PolicyFactContent {
    Namespace(NamespaceAssignment),
    /// The policy, with its `spec` as it was written.
    Policy(Box<DecodedPolicy>, Value),
}

impl PolicyFact {
    /// Reads an object, if it is a GpuPolicy, or a Namespace with one of our labels.
    pub fn read(object: &ManifestObject) -> Option<Self> {
        let content = match (object.group(), object.kind) {
            ("", "Namespace") => {
                let labels = object.value["metadata"]["labels"].as_object()?.iter();
                let labels = labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())));
                let assignment = NamespaceAssignment::from_labels(&labels.collect());
                (assignment != NamespaceAssignment::default()).then_some(PolicyFactContent::Namespace(assignment))?
            }
            ("gpuveil.io", KIND) => {
                let decoded = crate::policy::DeclaredPolicy::from_object(object.value, &CHECK_IDS);
                PolicyFactContent::Policy(Box::new(decoded), object.value["spec"].clone())
            }
            _ => return None,
        };
        Some(Self { name: object.name().into(), place: object.diagnostic("", object.title()), content })
    }

    /// What is wrong with the policy, if this is an invalid one.
    pub fn fault(&self) -> Option<&FieldError> {
        match &self.content {
            PolicyFactContent::Policy(decoded, _) => decoded.as_ref().as_ref().err(),
            PolicyFactContent::Namespace(_) => None,
        }
    }
}

/// The Namespaces and GpuPolicies of the whole input, or of one kustomization or chart.
#[derive(Default)]
pub struct InputPolicies {
    namespaces: HashMap<String, NamespaceAssignment>,
    policies: PolicySet,
    /// The `spec` and the place of each policy.
    written: BTreeMap<String, (Value, FileDiagnostic)>,
}

impl InputPolicies {
    /// Keeps a Namespace or a policy. As with `kubectl apply` the last of one name counts, and a note says so.
    pub fn insert(&mut self, PolicyFact { name, place, content }: PolicyFact) -> Option<FileDiagnostic> {
        let replaces_another = match content {
            PolicyFactContent::Namespace(new) => {
                self.namespaces.insert(name, new.clone()).is_some_and(|old| old != new)
            }
            PolicyFactContent::Policy(decoded, spec) => {
                self.policies.insert(&name, *decoded);
                self.written.insert(name, (spec.clone(), place.clone())).is_some_and(|(old, _)| old != spec)
            }
        };
        let message = format!("{} differs from an earlier one of that name, and the last one counts", place.message);
        replaces_another.then_some(FileDiagnostic { message, ..place })
    }

    /// Notes on the policies that no namespace names, in these or in any of the `others`.
    pub fn notes_on_unused<'a>(&'a self, others: impl Iterator<Item = &'a Self>) -> Vec<FileDiagnostic> {
        let assignments = others.chain([self]).flat_map(|policies| policies.namespaces.values());
        let used: std::collections::HashSet<_> = assignments.map(NamespaceAssignment::policy_name).collect();
        let unused = self.written.iter().filter(|(name, _)| *name != DEFAULT_POLICY && !used.contains(name.as_str()));
        let note = |(name, (_, place)): (&String, &(_, FileDiagnostic))| {
            let advice = "add that Namespace, or give the policy with --policy";
            let message = format!(
                "GpuPolicy {} is not used, since no Namespace in the input names it with the label {POLICY_LABEL}; {advice}",
                Quoted(name)
            );
            FileDiagnostic { message, ..place.clone() }
        };
        unused.map(note).collect()
    }
}

/// The policies as one text sees them: its own come first, and then those of the whole input.
#[derive(Clone, Copy)]
pub struct PolicyChoice<'a> {
    pub own: &'a InputPolicies,
    pub all: &'a InputPolicies,
}

impl<'a> PolicyChoice<'a> {
    /// Whether admission leaves a namespace alone, by default or because its label says so.
    pub fn is_excluded(self, namespace: &str) -> bool {
        EXCLUDED_NAMESPACES.contains(&namespace)
            || self.assignment(namespace).is_some_and(|assignment| assignment.mode == Some(Mode::Disabled))
    }

    /// The name of a namespace's policy, and that policy after inheritance.
    pub fn policy_of(self, namespace: &str) -> (&'a str, ResolvedPolicy) {
        let name = self.assignment(namespace).map_or(DEFAULT_POLICY, NamespaceAssignment::policy_name);
        let holder = |name| if self.own.written.contains_key(name) { self.own } else { self.all };
        let (of_policy, of_default) = (holder(name), holder(DEFAULT_POLICY));
        if std::ptr::eq(of_policy, of_default) {
            return (name, of_policy.policies.get(name));
        }
        let declared = of_policy.policies.declared().find(|(other, _)| *other == name);
        (
            name,
            declared.map_or_else(|| of_policy.policies.get(name), |(_, decoded)| of_default.policies.resolve(decoded)),
        )
    }

    fn assignment(self, namespace: &str) -> Option<&'a NamespaceAssignment> {
        self.own.namespaces.get(namespace).or_else(|| self.all.namespaces.get(namespace))
    }
}
