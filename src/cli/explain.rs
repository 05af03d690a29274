//! The command `gpuveil explain`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;

use super::cluster::{ClusterArguments, DefaultScope, exit_status};
use super::output::{TO_EXCUSE, action_label};
use super::scan;
use super::screen::{Caption, Screen};
use crate::diagnose::{
    Cause, Certainty, ContainerVisibility, EffectiveMode, Explanation, NodeGroup, ObjectName, Placement,
    PodExplanation, Visibility, WorkloadExplanation, run_explain,
};
use crate::gpu::ContainerRole;
use crate::manifest::to_yaml;
use crate::rules::Finding;
use crate::text::{counted, listed, printable};

const EXAMPLES: &str = "\
Examples:
  gpuveil explain train-0                a pod in the namespace of your context
  gpuveil explain -n ml deploy/web       a Deployment, and one of its pods
  gpuveil explain -n ml cronjob/nightly  whether its next run will be denied
  gpuveil explain -n ml raycluster/llm   any custom resource that owns pods
  gpuveil explain -A train-0 -o json     a pod in whichever namespace has it";

const MOST_HOLDERS: usize = 10;

/// The arguments of `explain`.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ExplainArguments {
    /// A pod, or KIND/NAME for a workload, such as a deployment, a cronjob or a custom resource that owns pods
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
    let Explanation { verdict, namespace, policy, .. } = explanation;
    let setting = match explanation.mode {
        EffectiveMode::Enforce => format!("Its namespace enforces the policy {policy:?}."),
        EffectiveMode::Audit => format!("Its namespace only audits, with the policy {policy:?}."),
        EffectiveMode::Disabled => "Its namespace has not opted in to gpuveil.".into(),
        EffectiveMode::Excluded => "Its namespace is excluded from gpuveil.".into(),
        EffectiveMode::NotInstalled => "gpuveil is not installed in this cluster.".into(),
        EffectiveMode::Unknown => "It is not known whether its namespace has opted in to gpuveil.".into(),
    };
    let pod_title = explanation.pod.as_ref().map(|pod| {
        let place = pod.node.as_ref().map_or(", with no node yet".into(), |node| format!(" on {node}"));
        format!("{namespace}/{} is {}{place}", pod.name, pod.phase)
    });
    if let Some(WorkloadExplanation { workload, pods, pending, wanted, .. }) = &explanation.workload {
        let pending = if *pending > 0 { format!(" ({pending} Pending)") } else { String::new() };
        let wanted = wanted.map_or_default(|count| format!(" and wants {count}"));
        screen.heading(format_args!("{workload} has {}{pending}{wanted}", counted(*pods, "pod")))?;
    } else if let Some(title) = &pod_title {
        screen.heading(format_args!("Pod {title}"))?;
    }
    screen.problem(2, verdict)?;

    if let Some(explained) = &explanation.workload {
        workload(screen, explained, verdict)?;
        pod_title.iter().try_for_each(|title| screen.section(format_args!("Its pod {title}")))?;
    }
    if let Some(explained) = &explanation.pod {
        why_pending(screen, explained, verdict)?;
        containers(screen, explained, verdict)?;
    }
    screen.section("Admission")?;
    screen.say(2, setting)?;
    explanation.pod.iter().try_for_each(|explained| admission(screen, explained, explanation.mode))?;
    screen.gaps(&explanation.not_seen)
}

/// Prints what the verdict leaves out.
fn workload(screen: &mut Screen, explained: &WorkloadExplanation, verdict: &Cause) -> io::Result<()> {
    let WorkloadExplanation { denials, causes, reported, .. } = explained;
    denials.iter().take(1).try_for_each(|denial| exception(screen, 2, denial))?;
    let causes: Vec<_> = causes.iter().filter(|cause| *cause != verdict).collect();
    let reported = reported.as_ref().filter(|message| !verdict.cause.contains(*message));
    if denials.len() > 1 || !causes.is_empty() || reported.is_some() {
        screen.section("What else stops its pods")?;
    }
    denials.iter().skip(1).try_for_each(|denial| finding(screen, denial))?;
    causes.iter().try_for_each(|cause| screen.say(2, &cause.cause))?;
    reported.iter().try_for_each(|message| screen.say(2, format_args!("Its controller reports: {message}")))
}

/// Prints what holds a pod back. Only the verdict has a fix, so that the reader has one thing to do.
fn why_pending(screen: &mut Screen, explained: &PodExplanation, verdict: &Cause) -> io::Result<()> {
    let speaker = if explained.node.is_some() { "kubelet" } else { "scheduler" };
    let messages =
        [(speaker, explained.reported.as_ref()), ("autoscaler", explained.autoscaler.as_ref().map(|one| &one.message))];
    let messages = messages.into_iter().filter_map(|(speaker, message)| {
        message
            .filter(|message| !verdict.cause.contains(*message))
            .map(|message| format!("The {speaker} says: {message}"))
    });
    let causes: Vec<_> = explained.causes.iter().filter(|cause| *cause != verdict).collect();
    let messages: Vec<_> = messages.collect();
    if causes.is_empty() && messages.is_empty() && explained.placement.is_none() {
        return Ok(());
    }
    screen.section(format_args!("Why it is {}", explained.phase))?;
    causes.iter().try_for_each(|cause| screen.say(2, &cause.cause))?;
    explained.placement.iter().try_for_each(|found| placement(screen, found))?;
    messages.iter().try_for_each(|message| screen.say(2, message))
}

fn containers(screen: &mut Screen, explained: &PodExplanation, verdict: &Cause) -> io::Result<()> {
    let PodExplanation { containers, ended, node, .. } = explained;
    screen.section(if node.is_some() { "Containers" } else { "Containers, as they would be on a GPU node" })?;
    containers.iter().try_for_each(|visibility| container(screen, visibility, ended.contains(&visibility.name)))?;
    let leaks = containers.iter().flat_map(|visibility| &visibility.leaks);
    scan::fixes(screen, leaks.filter(|leak| leak.route.fix() != verdict.fix))
}

fn admission(screen: &mut Screen, explained: &PodExplanation, mode: EffectiveMode) -> io::Result<()> {
    if explained.changed.is_empty() && mode == EffectiveMode::Enforce {
        screen.say(2, "The pod has no record of a change by gpuveil.")?;
    }
    for change in &explained.changed {
        let containers = listed(change.containers.iter().map(|name| format!("{name:?}")), 5);
        screen.say(2, format_args!("[{}] {} ({containers}).", change.rule.id, change.rule.summary))?;
    }
    if !explained.findings.is_empty() {
        screen.section(match mode {
            EffectiveMode::Enforce => "What admission would do if the pod were created again",
            _ => "What enforce would do",
        })?;
    }
    explained.findings.iter().try_for_each(|found| finding(screen, found))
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
    exception(screen, 11, finding)
}

fn exception(screen: &mut Screen, indent: usize, denial: &Finding) -> io::Result<()> {
    let Some(exception) = &denial.exception else { return Ok(()) };
    screen.say(indent, TO_EXCUSE)?;
    // The entry is not wrapped, so that it can be copied.
    let entry = to_yaml(&[exception]).map_err(io::Error::other)?;
    entry.lines().try_for_each(|line| writeln!(screen.out, "{:indent$}{}", "", printable(line)))
}

fn placement(screen: &mut Screen, placement: &Placement) -> io::Result<()> {
    let (excluded, others): (Vec<_>, Vec<_>) = placement.groups.iter().partition(|group| group.is_excluded);
    others.into_iter().try_for_each(|found| group(screen, found))?;
    match excluded.iter().map(|group| group.nodes.len() as u64).sum() {
        0 => {}
        count => {
            screen.say(2, format_args!("The pod's nodeSelector or affinity excludes {}.", counted(count, "node")))?
        }
    }
    match &placement.not_checked[..] {
        [] => Ok(()),
        rest => screen.say(2, format_args!("Not checked: {}.", listed(rest, rest.len()))),
    }
}

fn group(screen: &mut Screen, NodeGroup { nodes, causes, holders, .. }: &NodeGroup) -> io::Result<()> {
    screen.say(2, format_args!("On {} ({}):", counted(nodes.len() as u64, "node"), listed(nodes, 2)))?;
    if causes.is_empty() {
        screen.say(4, "It fits.")?;
    }
    causes.iter().try_for_each(|cause| screen.say(4, &cause.cause))?;
    if holders.is_empty() {
        return Ok(());
    }
    let pods = holders.iter().map(|holder| format!("{}/{} ({})", holder.namespace, holder.pod, holder.count));
    screen.say(4, format_args!("GPUs are held by {}.", listed(pods, MOST_HOLDERS)))
}
