//! Finds the object that the user names, as kubectl would.

use std::str::FromStr;

use serde_json::Value;

use crate::diagnose::client::{ClusterReader, Collection, ReadError};
use crate::diagnose::command::{DiagnoseError, Options};
use crate::diagnose::owner::Workload;
use crate::k8s::{WorkloadKind, names};
use crate::text::{Quoted, listed};

/// Each built-in kind, with kubectl's short name for it.
const KINDS: &[(WorkloadKind, &str)] = &[
    (WorkloadKind::Pod, "po"),
    (WorkloadKind::Deployment, "deploy"),
    (WorkloadKind::Job, "job"),
    (WorkloadKind::CronJob, "cj"),
    (WorkloadKind::StatefulSet, "sts"),
    (WorkloadKind::DaemonSet, "ds"),
    (WorkloadKind::ReplicaSet, "rs"),
    (WorkloadKind::ReplicationController, "rc"),
];

/// The object to explain, given as `NAME`, `KIND/NAME` or `KIND.GROUP/NAME`, as kubectl spells them.
#[derive(Clone)]
pub struct ObjectName {
    kind: String,
    name: String,
}

impl FromStr for ObjectName {
    type Err = !;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) = text.split_once('/').unwrap_or(("pod", text));
        Ok(Self { kind: kind.to_lowercase(), name: name.to_owned() })
    }
}

/// The object to explain, as the cluster has it.
pub struct FoundObject {
    pub workload: Workload,
    /// The object's kind. `None` is a custom resource.
    pub built_in: Option<WorkloadKind>,
    /// The object. It is null for a custom resource that the user may not read.
    pub value: Value,
}

struct ServedKind {
    api_version: String,
    kind: String,
    plural: String,
    built_in: Option<WorkloadKind>,
}

/// Reads the named object.
pub async fn find(options: &Options, ObjectName { kind, name }: &ObjectName) -> Result<FoundObject, DiagnoseError> {
    let (reader, namespace) = (&options.reader, options.namespace.as_deref());
    let ServedKind { api_version, kind, plural, built_in } = served_kind(reader, kind).await?;
    let collection = Collection::at(&api_version, &plural, namespace);
    let found: Result<Vec<Value>, ReadError> = match namespace {
        _ if !names::is_object_name(name) => Ok(Vec::new()),
        Some(_) => reader.get(&collection, name).await.map(Vec::from_iter),
        None => reader.all(&collection.with_fields(format!("metadata.name={name}"))).await,
    };
    // No role can list every kind of custom resource, and its pods still tell which are its own.
    let is_forbidden = built_in.is_none() && found.as_ref().is_err_and(|error| error.has_code(403));
    if let Some(namespace) = namespace.filter(|_| is_forbidden) {
        return Ok(FoundObject { workload: Workload::new(namespace, &kind, name), built_in, value: Value::Null });
    }

    let (mut found, noun, quoted) = (found?, kind.to_lowercase(), Quoted(name));
    if found.len() > 1 {
        let namespaces = listed(found.iter().filter_map(|object| object["metadata"]["namespace"].as_str()), 3);
        return Err(DiagnoseError::NoAnswer(format!("there is a {noun} {quoted} in {namespaces}. Choose one with -n")));
    }
    let value = found.pop().ok_or_else(|| {
        let place = namespace.map_or("any namespace".into(), |name| format!("the namespace {}", Quoted(name)));
        DiagnoseError::NoAnswer(format!("there is no {noun} {quoted} in {place}"))
    })?;
    let workload = Workload::new(value["metadata"]["namespace"].as_str().unwrap_or_default(), &kind, name);
    Ok(FoundObject { workload, built_in, value })
}

async fn served_kind(reader: &ClusterReader, written: &str) -> Result<ServedKind, DiagnoseError> {
    let (word, group) = written.split_once('.').map_or((written, None), |(word, group)| (word, Some(group)));
    let is_meant = |&&(kind, short): &&(WorkloadKind, &str)| {
        // The groups of custom resources have a dot, and some have a kind called Job.
        (word == short || word == kind.plural() || word.eq_ignore_ascii_case(kind.name()))
            && group.is_none_or(|group| !group.trim_start_matches("v1.").contains('.'))
    };
    if let Some(&(kind, _)) = KINDS.iter().find(is_meant) {
        let (api_version, plural) = (kind.api_version(), kind.plural());
        return Ok(ServedKind { api_version, kind: kind.name().into(), plural, built_in: Some(kind) });
    }
    let (mut found, written) = (reader.custom_kinds(word, group).await?, Quoted(written));
    if found.len() > 1 {
        let group_of = |version: &str| version.split('/').next().unwrap_or_default().to_owned();
        let names = listed(found.iter().map(|(version, kind)| format!("{}.{}", kind.name, group_of(version))), 3);
        return Err(DiagnoseError::NoAnswer(format!("{written} stands for {names}. Give one of those names")));
    }
    let (api_version, served) = found.pop().ok_or_else(|| {
        let known = KINDS.iter().map(|(kind, _)| kind.name().to_lowercase()).collect::<Vec<_>>().join(", ");
        DiagnoseError::NoAnswer(format!(
            "cannot explain a {written}; the kinds are {known} and this cluster's custom resources"
        ))
    })?;
    Ok(ServedKind { api_version, kind: served.kind, plural: served.name, built_in: None })
}
