//! The objects among the input that stand for the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::api::{core, node};
use time::OffsetDateTime;

use super::diagnostic::FileDiagnostic;
use super::object::ManifestObject;
use crate::gpu::{Answer, Answers, Facts, Lookup, LookupKind, NodeIndex, RuntimeClasses};
use crate::k8s::{DeviceClassSpec, FieldError};

/// The Nodes, RuntimeClasses, claims, ConfigMaps and Secrets among the input.
#[derive(Default)]
pub struct InputFacts<'a> {
    nodes: NodeIndex,
    runtime_classes: Option<RuntimeClasses>,
    by_namespace: HashMap<Lookup, BTreeMap<Option<&'a str>, Answer>>,
}

impl<'a> InputFacts<'a> {
    /// Keeps an object, if it is of a kind that rules read.
    pub fn learn(&mut self, object: &ManifestObject<'a>) -> Result<(), FileDiagnostic> {
        let locate = |error| object.locate(error);
        let kind = match (object.group(), object.kind) {
            ("", "Node") => {
                self.nodes.insert(FieldError::decode::<core::v1::Node>(object.value).map_err(locate)?.into());
                return Ok(());
            }
            ("node.k8s.io", "RuntimeClass") => {
                let class: node::v1::RuntimeClass = FieldError::decode(object.value).map_err(locate)?;
                self.runtime_classes.get_or_insert_default().insert(object.name().into(), class.into());
                return Ok(());
            }
            ("resource.k8s.io", "ResourceSlice") => {
                self.nodes.insert_slice(object.name(), &FieldError::decode_at(object.value, "/spec").map_err(locate)?);
                return Ok(());
            }
            ("resource.k8s.io", "DeviceClass") => {
                let spec: DeviceClassSpec = FieldError::decode_at(object.value, "/spec").map_err(locate)?;
                self.nodes.set_device_class(object.name(), spec.extended_resource_name.as_deref());
                return Ok(());
            }
            ("", "ConfigMap") => LookupKind::ConfigMap,
            ("", "Secret") => LookupKind::Secret,
            ("resource.k8s.io", "ResourceClaim") => LookupKind::ResourceClaim,
            ("resource.k8s.io", "ResourceClaimTemplate") => LookupKind::ResourceClaimTemplate,
            _ => return Ok(()),
        };
        self.by_namespace
            .entry(Lookup { kind, name: object.name().into() })
            .or_default()
            .insert(object.namespace(), Answer::read(kind, object.value).for_admission());
        Ok(())
    }

    /// Answers a pod's look-ups from the input. An object without a namespace may end up in any, so it matches any.
    /// What the input lacks gets no answer.
    pub fn answer(&self, namespace: Option<&'a str>, lookups: BTreeSet<Lookup>) -> Answers {
        let answers = lookups.into_iter().filter_map(|lookup| {
            let found = self.by_namespace.get(&lookup)?;
            let answer = found
                .get(&namespace)
                .or_else(|| if namespace.is_some() { found.get(&None) } else { found.values().next() })?;
            Some((lookup, answer.clone()))
        });
        answers.collect()
    }

    /// These objects and some answers, as the rules take them.
    pub fn with<'f>(&'f self, answers: &'f Answers) -> Facts<'f> {
        Facts {
            nodes: &self.nodes,
            runtime_classes: self.runtime_classes.as_ref(),
            answers,
            now: OffsetDateTime::now_utc(),
        }
    }
}
