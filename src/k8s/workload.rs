//! Where the built-in kinds keep their pod.

/// API groups, kind, and the JSON pointer of the pod template, which is `""` for a Pod itself.
const WORKLOADS: &[(&[&str], &str, &str)] = &[
    (&[""], "Pod", ""),
    (&[""], "PodTemplate", "/template"),
    (&[""], "ReplicationController", "/spec/template"),
    (&["apps", "extensions"], "Deployment", "/spec/template"),
    (&["apps", "extensions"], "ReplicaSet", "/spec/template"),
    (&["apps", "extensions"], "DaemonSet", "/spec/template"),
    (&["apps"], "StatefulSet", "/spec/template"),
    (&["batch"], "Job", "/spec/template"),
    (&["batch"], "CronJob", "/spec/jobTemplate/spec/template"),
];

pub fn template_pointer(group: &str, kind: &str) -> Option<&'static str> {
    WORKLOADS.iter().find(|(groups, known, _)| *known == kind && groups.contains(&group)).map(|(.., pointer)| *pointer)
}

/// The group and kind that were meant, if these nearly name a built-in workload. The groups of
/// custom resources have a dot.
pub fn correction(group: &str, kind: &str) -> Option<(&'static str, &'static str)> {
    let (groups, known, _) = WORKLOADS.iter().find(|(_, known, _)| known.eq_ignore_ascii_case(kind))?;
    (!group.contains('.') && template_pointer(group, kind).is_none()).then_some((groups[0], known))
}
