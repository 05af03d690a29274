//! `explain` says what one pod holds and sees, and why it, or a workload's pods, do not run.

mod cause;
mod context;
mod events;
mod node_groups;
mod pod;
mod wording;
mod workload;

use std::str::FromStr;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use serde::Serialize;
use serde_json::Value;

use crate::diagnose::client::{Collection, ReadError};
use crate::diagnose::command::{DiagnoseError, Options};
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::report::Gaps;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::k8s::{WorkloadKind, names};
use crate::text::{Quoted, listed};
pub use cause::Cause;
use context::ExplainContext;
pub use node_groups::{NodeGroup, Placement};
pub use pod::PodExplanation;
pub use workload::WorkloadExplanation;

/// The report of `explain`. It serializes as `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub namespace: String,
    pub mode: EffectiveMode,
    pub policy: String,
    pub workload: Option<WorkloadExplanation>,
    /// The pod. For a workload this is one of its pods, and a Pending one if it has any.
    pub pod: Option<PodExplanation>,
    pub not_seen: Gaps,
}

type Locate = fn(Option<&str>) -> Collection;

/// Each kind, kubectl's short name for it, and where it is served.
const KINDS: &[(WorkloadKind, &str, Locate)] = &[
    (WorkloadKind::Pod, "po", Collection::of::<Pod>),
    (WorkloadKind::Deployment, "deploy", Collection::of::<Deployment>),
    (WorkloadKind::Job, "job", Collection::of::<Job>),
    (WorkloadKind::StatefulSet, "sts", Collection::of::<StatefulSet>),
    (WorkloadKind::DaemonSet, "ds", Collection::of::<DaemonSet>),
    (WorkloadKind::ReplicaSet, "rs", Collection::of::<ReplicaSet>),
];

/// The object to explain, given as `NAME` or `KIND/NAME`, as kubectl spells them.
#[derive(Clone)]
pub struct ObjectName {
    kind: WorkloadKind,
    locate: Locate,
    name: String,
}

impl FromStr for ObjectName {
    type Err = DiagnoseError;

    fn from_str(text: &str) -> Result<Self, DiagnoseError> {
        let (written, name) = text.split_once('/').unwrap_or(("pod", text));
        let word = written.split('.').next().unwrap_or_default().to_lowercase();
        let is_meant =
            |kind: &WorkloadKind| [&word, word.trim_end_matches('s')].contains(&&*kind.name().to_lowercase());
        let &(kind, _, locate) =
            KINDS.iter().find(|(kind, short, _)| is_meant(kind) || word == *short).ok_or_else(|| {
                let known = listed(KINDS.iter().map(|(kind, ..)| kind.name().to_lowercase()), KINDS.len());
                DiagnoseError::NoAnswer(format!("cannot explain a {}; the kinds are {known}", Quoted(written)))
            })?;
        Ok(Self { kind, locate, name: name.to_owned() })
    }
}

/// Reads the cluster, and returns the explanation of one object.
pub async fn run_explain(options: &Options, object_name: &ObjectName) -> Result<Explanation, DiagnoseError> {
    let object = find(options, object_name).await?;
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    let snapshot = ClusterSnapshot::take(options).await?;
    let mut context = ExplainContext { reader: &options.reader, snapshot: &snapshot, namespace, gaps: snapshot.gaps() };

    let (workload, pod) = match object_name.kind {
        WorkloadKind::Pod => (None, Some(object.clone())),
        kind => {
            let (workload, pod) = workload::explain(&mut context, kind, &object_name.name, &object).await?;
            (Some(workload), pod)
        }
    };
    let pod = match pod {
        Some(pod) => Some(pod::explain(&mut context, &pod).await?),
        None => None,
    };
    let namespace_info = snapshot.namespace_info(namespace);
    let (mode, policy) = (namespace_info.mode, namespace_info.policy_name.clone());
    Ok(Explanation { namespace: namespace.into(), mode, policy, workload, pod, not_seen: context.gaps })
}

async fn find(options: &Options, ObjectName { kind, locate, name }: &ObjectName) -> Result<Value, DiagnoseError> {
    let (reader, namespace) = (&options.reader, options.namespace.as_deref());
    let found: Result<Vec<Value>, ReadError> = match namespace {
        _ if !names::is_object_name(name) || namespace.is_some_and(|name| !names::is_object_name(name)) => {
            Ok(Vec::new())
        }
        Some(_) => reader.get(&locate(namespace), name).await.map(Vec::from_iter),
        None => reader.all(&locate(None).with_fields(format!("metadata.name={name}"))).await,
    };
    let (mut found, noun, name) = (found?, kind.name().to_lowercase(), Quoted(name));
    if found.len() > 1 {
        let namespaces = listed(found.iter().filter_map(|object| object["metadata"]["namespace"].as_str()), 3);
        return Err(DiagnoseError::NoAnswer(format!("there is a {noun} {name} in {namespaces}. Choose one with -n")));
    }
    found.pop().ok_or_else(|| {
        let place =
            namespace.map_or("any namespace".into(), |namespace| format!("the namespace {}", Quoted(namespace)));
        DiagnoseError::NoAnswer(format!("there is no {noun} {name} in {place}"))
    })
}
