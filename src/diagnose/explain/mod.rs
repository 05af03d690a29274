//! `explain` says what one pod holds and sees, and why it, or a workload's pods, do not run.

mod cause;
mod context;
mod events;
mod node_groups;
mod object;
mod pod;
mod verdict;
mod wording;
mod workload;

use serde::Serialize;

use crate::diagnose::command::{DiagnoseError, Options};
use crate::diagnose::registration::EffectiveMode;
use crate::diagnose::report::Gaps;
use crate::diagnose::snapshot::ClusterSnapshot;
use crate::k8s::WorkloadKind;
pub use cause::Cause;
use context::ExplainContext;
pub use node_groups::{NodeGroup, Placement};
pub use object::ObjectName;
pub use pod::PodExplanation;
pub use workload::WorkloadExplanation;

/// The report of `explain`. It serializes as `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// The one cause that matters most, with its fix.
    pub verdict: Cause,
    pub namespace: String,
    pub mode: EffectiveMode,
    pub policy: String,
    pub workload: Option<WorkloadExplanation>,
    /// The pod. For a workload this is one of its pods, and a Pending one if it has any.
    pub pod: Option<PodExplanation>,
    pub not_seen: Gaps,
}

/// Reads the cluster, and returns the explanation of one object.
pub async fn run_explain(options: &Options, object_name: &ObjectName) -> Result<Explanation, DiagnoseError> {
    let found = object::find(options, object_name).await?;
    let namespace = &*found.workload.namespace;
    let snapshot = ClusterSnapshot::take(options).await?;
    let mut context = ExplainContext { reader: &options.reader, snapshot: &snapshot, namespace, gaps: snapshot.gaps() };

    let (workload, pod) = match found.built_in {
        Some(WorkloadKind::Pod) => (None, Some(found.value.clone())),
        _ => {
            let (workload, pod) = workload::explain(&mut context, &found).await?;
            (Some(workload), pod)
        }
    };
    let pod = match pod {
        Some(pod) => Some(pod::explain(&mut context, &pod).await?),
        None => None,
    };
    let verdict = verdict::of(workload.as_ref(), pod.as_ref());
    let namespace_info = snapshot.namespace_info(namespace);
    let (mode, policy) = (namespace_info.mode, namespace_info.policy_name.clone());
    context.gaps.name_objects_once();
    Ok(Explanation { verdict, namespace: namespace.into(), mode, policy, workload, pod, not_seen: context.gaps })
}
