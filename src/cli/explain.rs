//! The command `gpuveil explain`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;

use super::cluster::{ClusterArguments, DefaultScope, exit_status};
use super::output::{GREEN, TO_EXCUSE, action_label, exception_entry};
use super::scan;
use super::screen::{Caption, Screen};
use crate::diagnose::{
    Certainty, ContainerVisibility, EffectiveMode, Explanation, NodeGroup, ObjectName, Placement, PodExplanation,
    Visibility, WorkloadExplanation, run_explain,
};
use crate::gpu::ContainerRole;
use crate::rules::Finding;
use crate::text::{counted, listed, printable};

const EXAMPLES: &str = "\
Examples:
  gpuveil explain train-0               a pod in the namespace of your kubeconfig's context
  gpuveil explain -n ml deploy/web      a Deployment, and one of its pods
  gpuveil explain -n ml job/finetune    why a Job has no pods
  gpuveil explain -A train-0 -o json    a pod in whichever namespace has it";

const MOST_HOLDERS: usize = 10;

/// The arguments of `explain`.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ExplainArguments {
    /// A pod, or KIND/NAME for a deployment, job, statefulset, daemonset or replicaset
    #[arg(value_name = "POD")]
    object_name: String,

    /// For KIND NAME, as two words
    #[arg(hide = true)]
    name: Option<String>,

    #[command(flatten)]
    cluster: ClusterArguments,
}

/// Runs `explain`, and returns its exit status.
pub fn run(ExplainArguments { object_name, name, cluster }: &ExplainArguments) -> anyhow::Result<ExitCode> {
    let object_name: ObjectName =
        name.as_ref().map_or(object_name.clone(), |name| format!("{object_name}/{name}")).parse()?;
    let explanation =
        cluster.ask(DefaultScope::ContextNamespace, async |options| run_explain(options, &object_name).await)?;
    cluster.print(&explanation, print)?;
    Ok(exit_status(false, &explanation.not_seen))
}

fn print(screen: &mut Screen, explanation: &Explanation) -> io::Result<()> {
    let Explanation { namespace, policy, .. } = explanation;
    let setting = match explanation.mode {
        EffectiveMode::Enforce => format!("Its namespace enforces the policy {policy:?}."),
        EffectiveMode::Audit => format!("Its namespace only audits, with the policy {policy:?}."),
        EffectiveMode::Disabled => "Its namespace has not opted in to gpuveil.".into(),
        EffectiveMode::Excluded => "Its namespace is excluded from gpuveil.".into(),
        EffectiveMode::NotInstalled => "gpuveil is not installed in this cluster.".into(),
        EffectiveMode::Unknown => "It is not known whether its namespace has opted in to gpuveil.".into(),
    };
    if let Some(explained) = &explanation.workload {
        workload(screen, explained, &setting)?;
    }
    if let Some(explained) = &explanation.pod {
        let place = explained.node.as_ref().map_or(", with no node yet".into(), |node| format!(" on {node}"));
        let title = format!("{namespace}/{} is {}{place}", explained.name, explained.phase);
        if explanation.workload.is_some() {
            screen.section(format_args!("Its pod {title}"))?;
        } else {
            screen.heading(format_args!("Pod {title}"))?;
            screen.say(0, &setting)?;
        }
        pod(screen, explained, explanation.mode)?;
    }
    screen.gaps(&explanation.not_seen)
}

fn workload(screen: &mut Screen, explained: &WorkloadExplanation, setting: &str) -> io::Result<()> {
    let WorkloadExplanation { workload, pods, pending, wanted, denials, causes, reported } = explained;
    let pending = if *pending > 0 { format!(" ({pending} Pending)") } else { String::new() };
    screen.heading(format_args!("{workload} has {}{pending} and wants {wanted}", counted(*pods, "pod")))?;
    screen.say(0, setting)?;
    let has_cause = !denials.is_empty() || !causes.is_empty() || reported.is_some();
    if has_cause || pods < wanted {
        screen.section(if *pods == 0 { "Why it has no pods" } else { "Why it gets no new pods" })?;
    }
    denials.iter().try_for_each(|denial| finding(screen, denial))?;
    causes.iter().try_for_each(|cause| screen.problem(2, cause))?;
    match reported {
        Some(message) => screen.say(2, format_args!("Its controller was told: {message}")),
        None if !has_cause && pods < wanted => {
            screen.say(2, "No refusal was found. Its controller may not have got to it yet.")
        }
        None => Ok(()),
    }
}

fn pod(screen: &mut Screen, explained: &PodExplanation, mode: EffectiveMode) -> io::Result<()> {
    let PodExplanation { containers, changed, findings, causes, reported, .. } = explained;
    screen.section(if explained.node.is_some() {
        "Containers"
    } else {
        "Containers, as they would be on a GPU node"
    })?;
    containers
        .iter()
        .try_for_each(|visibility| container(screen, visibility, explained.ended.contains(&visibility.name)))?;
    scan::fixes(screen, containers.iter().flat_map(|visibility| &visibility.leaks))?;

    screen.section("What admission changed")?;
    if changed.is_empty() {
        screen.say(2, "Nothing: the pod has no record of a change by gpuveil.")?;
    }
    for change in changed {
        let containers = listed(change.containers.iter().map(|name| format!("{name:?}")), 5);
        screen.say(2, format_args!("[{}] {} ({containers}).", change.rule.id, change.rule.summary))?;
    }
    if !findings.is_empty() {
        screen.section(match mode {
            EffectiveMode::Enforce => "What admission would do if the pod were created again",
            _ => "What enforce would do",
        })?;
    }
    findings.iter().try_for_each(|found| finding(screen, found))?;

    let is_pending = explained.phase == "Pending";
    if is_pending || reported.is_some() {
        screen.section(format_args!("Why it is {}", explained.phase))?;
    }
    if is_pending && causes.is_empty() && reported.is_none() && explained.placement.is_none() {
        screen.say(2, "No cause was found. A pod is also Pending while its images are pulled.")?;
    }
    causes.iter().try_for_each(|cause| screen.problem(2, cause))?;
    explained.placement.iter().try_for_each(|found| placement(screen, found))?;
    let speaker = if explained.node.is_some() { "kubelet" } else { "scheduler" };
    reported.iter().try_for_each(|message| screen.say(2, format_args!("The {speaker} says: {message}")))
}

fn container(screen: &mut Screen, visibility: &ContainerVisibility, has_ended: bool) -> io::Result<()> {
    let role = Some(visibility.role).filter(|role| *role != ContainerRole::Ordinary).map(<&str>::from);
    let diagnostics: Vec<_> = role.into_iter().chain(has_ended.then_some("ended")).collect();
    let diagnostics = if diagnostics.is_empty() { String::new() } else { format!(" ({})", diagnostics.join(", ")) };
    let holds =
        if visibility.holds.is_empty() { "no GPU".into() } else { listed(&visibility.holds, visibility.holds.len()) };
    let sees = match visibility.sees {
        Visibility::NodeHasNone => "and its node has none",
        Visibility::Hidden => "and sees none",
        Visibility::Allocation => "and sees no more than that",
        Visibility::AllocationHidden => "but its own NVIDIA_VISIBLE_DEVICES hides that, unless the node uses CDI",
        Visibility::Allowed => "and the policy lets it see every GPU of its node",
        Visibility::More => {
            match (
                visibility.holds.is_empty(),
                visibility.leaks.iter().any(|leak| leak.certainty == Certainty::Certain),
            ) {
                (true, true) => "but sees those of its node",
                (true, false) => "but may see those of its node",
                (false, true) => "but sees more",
                (false, false) => "but may see more",
            }
        }
        Visibility::Unknown => "and what it sees depends on an object that could not be read",
    };
    screen.say(2, format_args!("{:?}{diagnostics} holds {holds}, {sees}.", visibility.name))?;
    visibility.leaks.iter().try_for_each(|leak| scan::leak(screen, 4, "", leak))
}

fn finding(screen: &mut Screen, finding: &Finding) -> io::Result<()> {
    let (text, style) = action_label(finding.action);
    screen.labelled(Caption { indent: 2, width: 9, text, style }, &finding.message)?;
    let Some(exception) = &finding.exception else { return Ok(()) };
    screen.say(11, TO_EXCUSE)?;
    // The entry is not wrapped, so that it can be copied.
    writeln!(screen.out, "{:11}{}", "", printable(&exception_entry(exception)))
}

fn placement(screen: &mut Screen, placement: &Placement) -> io::Result<()> {
    if placement.groups.is_empty() {
        screen.say(2, "The cluster has no nodes.")?;
    }
    placement.groups.iter().try_for_each(|found| group(screen, found))?;
    if placement.fits.is_none() {
        let rest = listed(&placement.not_checked, placement.not_checked.len());
        screen.say(2, format_args!("Not checked, and so the likely cause where it fits: {rest}."))?;
    }
    Ok(())
}

fn group(screen: &mut Screen, NodeGroup { nodes, causes, holders }: &NodeGroup) -> io::Result<()> {
    screen.say(2, format_args!("On {} ({}):", counted(nodes.len() as u64, "node"), listed(nodes, 3)))?;
    if causes.is_empty() {
        screen.labelled(
            Caption { indent: 4, width: 9, text: "It fits.", style: GREEN },
            "Taints, selectors and free resources allow it.",
        )?;
    }
    if !holders.is_empty() {
        let pods = holders.iter().map(|holder| format!("{}/{} ({})", holder.namespace, holder.pod, holder.count));
        screen.say(4, format_args!("GPUs are held by {}.", listed(pods, MOST_HOLDERS)))?;
    }
    causes.iter().try_for_each(|cause| screen.problem(4, cause))
}
