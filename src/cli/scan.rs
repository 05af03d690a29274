//! The command `gpuveil scan`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::process::ExitCode;

use clap::Args;

use super::cluster::{ClusterArguments, DefaultScope, exit_status};
use super::output::{CYAN, RED, YELLOW};
use super::screen::{Caption, Screen};
use crate::diagnose::{
    Certainty, Exclusion, ExposedWorkload, Leak, NamespaceSummary, Route, RuleCounts, ScanReport, run_scan,
};
use crate::text::{counted, listed};

const EXAMPLES: &str = "\
Examples:
  gpuveil scan                         the namespace of your context
  gpuveil scan -A                      the whole cluster
  gpuveil scan -n ml --policy ml.yaml  what is a leak under that policy
  gpuveil scan -A -o json              every pod and node by name";

/// The arguments of `scan`.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ScanArguments {
    #[command(flatten)]
    cluster: ClusterArguments,
}

/// Runs `scan`, and returns its exit status.
pub fn run(arguments: &ScanArguments) -> anyhow::Result<ExitCode> {
    let report = arguments.cluster.ask(DefaultScope::ContextNamespace, run_scan)?;
    arguments.cluster.print(&report, print)?;
    Ok(exit_status(!report.workloads.is_empty(), &report.not_seen))
}

fn print(screen: &mut Screen, report: &ScanReport) -> io::Result<()> {
    let total = |count: fn(&NamespaceSummary) -> u64| report.namespaces.iter().map(count).sum::<u64>();
    let place = report.namespace.as_ref().map_or("all namespaces".into(), |name| format!("the namespace {name}"));
    let nodes = report.gpu_nodes.map(|count| format!(" The cluster has {}.", counted(count as u64, "GPU node")));
    let pods = counted(total(|summary| summary.pods), "pod");
    screen.say(0, format_args!("Scanned {pods} in {place}.{}", nodes.unwrap_or_default()))?;

    for exposed in &report.workloads {
        workload(screen, exposed)?;
    }
    fixes(screen, report.workloads.iter().flat_map(|exposed| &exposed.leaks).map(|found| &found.leak))?;
    set_apart(screen, &report.set_apart)?;
    namespaces(screen, &report.namespaces)?;
    screen.gaps(&report.not_seen)?;

    let mut by_certainty: BTreeMap<_, u64> = BTreeMap::new();
    for worst in report.workloads.iter().filter_map(|exposed| exposed.leaks.first()) {
        *by_certainty.entry(worst.leak.certainty).or_default() += 1;
    }
    let counts: Vec<_> =
        by_certainty.iter().map(|(certainty, count)| format!("{count} {}", <&str>::from(certainty))).collect();
    screen.section(match report.workloads.len() as u64 {
        0 if report.not_seen.may_hide_findings() => "No leak was found, but not everything could be checked.".into(),
        0 if report.namespace.is_some() => format!("No leak was found in {place}. To scan all, add -A."),
        0 => "No leak was found.".into(),
        count => format!("Leaks in {}: {}.", counted(count, "workload"), counts.join(", ")),
    })
}

fn workload(screen: &mut Screen, ExposedWorkload { workload, pods, leaks, .. }: &ExposedWorkload) -> io::Result<()> {
    let nodes = listed(pods.iter().map(|pod| &pod.node).collect::<BTreeSet<_>>(), 2);
    let count = if workload.kind == "Pod" { String::new() } else { format!(" {}", counted(pods.len() as u64, "pod")) };
    screen.section(format_args!("{workload},{count} on {nodes}"))?;
    leaks.iter().try_for_each(|found| {
        let share = if found.pods < pods.len() {
            format!(" (in {})", counted(found.pods as u64, "pod"))
        } else {
            String::new()
        };
        leak(screen, 2, &format!("container {:?}{share}: ", found.container), &found.leak)
    })
}

/// Prints one leak, with what it depends on.
pub fn leak(screen: &mut Screen, indent: usize, lead: &str, leak: &Leak) -> io::Result<()> {
    let style = match leak.certainty {
        Certainty::Certain => RED.bold(),
        Certainty::Likely => RED,
        Certainty::Possible => YELLOW,
    };
    let label = Caption { indent, width: 10, text: leak.certainty.into(), style };
    screen.labelled(label, format_args!("[{}] {lead}{}.", <&str>::from(leak.route), leak.cause))?;
    if !leak.only_if.is_empty() {
        let clauses = listed(leak.only_if.iter().map(|condition| condition.clause()), leak.only_if.len());
        screen.say(indent + label.width, format_args!("A leak if {clauses}."))?;
    }
    Ok(())
}

/// Prints the fix for each route that these leaks take, once.
pub fn fixes<'a>(screen: &mut Screen, leaks: impl Iterator<Item = &'a Leak>) -> io::Result<()> {
    let routes: BTreeSet<Route> = leaks.map(|leak| leak.route).collect();
    let Some(longest) = routes.iter().map(|route| <&str>::from(route).len()).max() else { return Ok(()) };
    screen.section("Fixes, by route")?;
    let label = |route: Route| Caption { indent: 2, width: longest + 2, text: route.into(), style: CYAN };
    routes.into_iter().try_for_each(|route| screen.labelled(label(route), route.fix()))
}

fn set_apart(screen: &mut Screen, workloads: &[ExposedWorkload]) -> io::Result<()> {
    if workloads.is_empty() {
        return Ok(());
    }
    screen.section("Set apart: these can see GPUs too, and are not counted as leaks")?;
    let rows = workloads.iter().map(|exposed| {
        let reason = match exposed.reason {
            Some(Exclusion::GpuStack) => "GPU stack",
            Some(Exclusion::Allowed) => "allowed by policy",
            Some(Exclusion::Excused) => "policy exception",
            Some(Exclusion::System) | None => "system",
        };
        let routes: BTreeSet<_> = exposed.leaks.iter().map(|found| found.leak.route).collect();
        let routes = routes.into_iter().map(|route| <&str>::from(route).to_owned()).collect();
        [vec![exposed.workload.to_string()], vec![exposed.pods.len().to_string()], vec![reason.into()], routes]
    });
    screen.table(["WORKLOAD", "PODS", "WHY", "ROUTES"], rows)
}

fn namespaces(screen: &mut Screen, summaries: &[NamespaceSummary]) -> io::Result<()> {
    if summaries.is_empty() {
        return Ok(());
    }
    screen.section("Namespaces, and how many of their pods enforce would change or deny")?;
    let rows = summaries.iter().map(|summary| {
        let by_rule = |counts: &RuleCounts| match summary.is_out_of_reach {
            true => vec!["-".to_owned()],
            false if counts.iter().next().is_none() => vec!["0".to_owned()],
            false => counts.iter().map(|(rule, count)| format!("{count} {}", rule.id)).collect(),
        };
        let [name, mode, pods, leaking] = [
            summary.name.clone(),
            <&str>::from(summary.mode).replace('-', " "),
            summary.pods.to_string(),
            summary.leaking.to_string(),
        ]
        .map(|cell| vec![cell]);
        [name, mode, pods, leaking, by_rule(&summary.changes), by_rule(&summary.denials)]
    });
    screen.table(["NAMESPACE", "MODE", "PODS", "LEAKING", "WOULD CHANGE", "WOULD DENY"], rows)?;
    if summaries.iter().any(|summary| summary.would_deny > 0) {
        screen.say(2, "For the names of the workloads, run gpuveil plan.")?;
    }

    if summaries.iter().any(|summary| summary.need_restart.len() + summary.need_fix_and_restart.len() > 0) {
        screen.section("Pods that predate the opt-in, and keep their GPUs until they are replaced")?;
    }
    for summary in summaries {
        let (name, plain, denied) = (&summary.name, &summary.need_restart, &summary.need_fix_and_restart);
        if !plain.is_empty() {
            screen.say(2, format_args!("In {name}, restart {}.", listed(plain, 10)))?;
        }
        if !denied.is_empty() {
            screen.say(
                2,
                format_args!(
                    "In {name}, fix and then restart {}: as it is, a replacement is denied.",
                    listed(denied, 10)
                ),
            )?;
        }
    }
    Ok(())
}
