//! Prints a plan for people.

use std::io::{self, Write};

use anstyle::Style;

use crate::cli::output::{CYAN, GREEN, RED, YELLOW};
use crate::cli::screen::{Caption, Screen};
use crate::diagnose::{
    Difference, NamespacePlan, NamespaceSetting, Outcome, PlanReport, PlannedFinding, RuleCounts, SuggestedExceptions,
    WorkloadPlan,
};
use crate::manifest::to_yaml;
use crate::text::{counted, listed, printable};

const LABEL_WIDTH: usize = 13;
const FINDING_INDENT: usize = 6;
const COMMENT_WIDTH: usize = 80;

fn caption(text: &str, style: Style) -> Caption<'_> {
    Caption { indent: 2, width: LABEL_WIDTH, text, style }
}

/// Prints a plan, or what differs from today if files were given.
pub fn print_plan(screen: &mut Screen, report: &PlanReport) -> io::Result<()> {
    let summary = &report.summary;
    let place = report.namespace.as_ref().map_or("all namespaces".into(), |name| format!("the namespace {name}"));
    let subject = if summary.differences.is_some() { "these files would change for" } else { "enforce would do to" };
    screen.say(
        0,
        format_args!("What {subject} the new pods of {} in {place}.", counted(summary.workloads, "workload")),
    )?;

    for namespace in &report.namespaces {
        let today = namespace.today.as_ref().filter(|today| **today != namespace.setting);
        if namespace.workloads.is_empty() && today.is_none() {
            continue;
        }
        let today = today.map_or_default(|today| format!("; today {}", setting(today)));
        screen.section(format_args!("Namespace {} ({}{today})", namespace.name, setting(&namespace.setting)))?;
        if summary.differences.is_some() { differences(screen, namespace)? } else { outcomes(screen, namespace)? }
    }

    let excluded = (!report.excluded.is_empty())
        .then(|| format!("Excluded from gpuveil, and so left out: {}.", listed(&report.excluded, 5)));
    for (number, note) in excluded.iter().chain(&report.notes).enumerate() {
        if number == 0 {
            screen.gap()?;
        }
        screen.say(0, note)?;
    }
    screen.gaps(&report.not_seen)?;

    let counts = match &summary.differences {
        Some(counts) => {
            let same = summary.workloads - counts.worse - counts.better - counts.other;
            format!("{} worse, {} better, {} changed, {same} as today", counts.worse, counts.better, counts.other)
        }
        None => format!(
            "{} denied, {} losing a GPU, {} warned, {} changed, {} unchanged",
            summary.denied, summary.loses_gpu, summary.warned, summary.changed, summary.unchanged
        ),
    };
    let doubt = if report.not_seen.may_hide_findings() { " Not everything could be checked." } else { "" };
    screen.section(format_args!("Plan: {counts}.{doubt}"))?;
    let is_excusable = |plan: &WorkloadPlan| !plan.effects.exceptions.is_empty();
    if report.namespaces.iter().flat_map(|namespace| &namespace.workloads).any(is_excusable) {
        screen.say(0, "For exceptions that would admit what is denied, add --suggest.")?;
    }
    Ok(())
}

fn setting(NamespaceSetting { mode, policy }: &NamespaceSetting) -> String {
    format!("{}, policy {policy:?}", <&str>::from(mode).replace('-', " "))
}

fn title(plan: &WorkloadPlan) -> String {
    let pods = match plan.pods {
        1 if plan.kind == "Pod" => String::new(),
        0 => ", no pod now".into(),
        count => format!(", {}", counted(count, "pod")),
    };
    format!("{} {}{pods}", plan.kind, plan.name)
}

fn outcomes(screen: &mut Screen, namespace: &NamespacePlan) -> io::Result<()> {
    let with = |outcome| namespace.workloads.iter().filter(move |plan| plan.effects.outcome == outcome);
    for (outcome, label) in
        [(Outcome::Denied, caption("- denied", RED.bold())), (Outcome::LosesGpu, caption("! loses GPU", YELLOW.bold()))]
    {
        for plan in with(outcome) {
            screen.labelled(label, title(plan))?;
            let findings = plan.effects.findings.iter().filter(|finding| finding.outcome >= Outcome::LosesGpu);
            findings.into_iter().try_for_each(|finding| screen.say(FINDING_INDENT, &finding.message))?;
        }
    }
    let warned = with(Outcome::Warned).map(|plan| {
        format!("{} {} ({})", plan.kind, plan.name, listed(plan.effects.findings.iter().map(|one| one.rule.id), 2))
    });
    if with(Outcome::Warned).next().is_some() {
        screen.labelled(caption("? warned", YELLOW), format_args!("{}.", listed(warned, 3)))?;
    }
    changed(screen, &Vec::from_iter(with(Outcome::Changed)))
}

fn changed(screen: &mut Screen, plans: &[&WorkloadPlan]) -> io::Result<()> {
    if plans.is_empty() {
        return Ok(());
    }
    let mut counts = RuleCounts::default();
    plans.iter().flat_map(|plan| &plan.effects.changes).for_each(|rule| counts.add(*rule));
    let counts: Vec<_> = counts.iter().map(|(rule, count)| format!("{count} {}", rule.id)).collect();
    let doubt = match plans.iter().filter(|plan| plan.may_use_gpus_by_image).count() {
        0 => String::new(),
        count => format!(" An image may use GPUs in {count} of them: see gpuveil scan."),
    };
    let workloads = counted(plans.len() as u64, "workload");
    screen.labelled(caption("~ changed", GREEN), format_args!("{workloads}: {}.{doubt}", counts.join(", ")))
}

fn differences(screen: &mut Screen, namespace: &NamespacePlan) -> io::Result<()> {
    let mut others = Vec::new();
    for plan in &namespace.workloads {
        let Some(today) = &plan.today else { continue };
        let label = match plan.difference {
            Some(Difference::Worse) => caption("- worse", RED.bold()),
            Some(Difference::Better) => caption("+ better", GREEN.bold()),
            Some(Difference::Other) | None => {
                others.push(format!("{} {}", plan.kind, plan.name));
                continue;
            }
        };
        let [before, after] = [today.outcome, plan.effects.outcome].map(|outcome| match outcome {
            Outcome::Denied => "denied",
            Outcome::LosesGpu => "loses a GPU",
            Outcome::Warned => "warned",
            Outcome::Changed | Outcome::Unchanged => "admitted",
        });
        screen.labelled(label, format_args!("{}: {before} -> {after}", title(plan)))?;
        let mut print = |text, finding: &PlannedFinding| {
            screen.labelled(Caption { indent: FINDING_INDENT, width: 6, text, style: CYAN }, &finding.message)
        };
        plan.effects.beyond(today).try_for_each(|finding| print("new", finding))?;
        // A warning that becomes a denial has not gone.
        let is_gone = |old: &&PlannedFinding| {
            !plan.effects.beyond(today).any(|new| (new.rule, &new.containers) == (old.rule, &old.containers))
        };
        today.beyond(&plan.effects).filter(is_gone).try_for_each(|finding| print("gone", finding))?;
    }
    match (others.len() as u64, namespace.workloads.len()) {
        (0, 0) => screen.say(2, "No workload is treated otherwise."),
        (0, _) => Ok(()),
        (count, _) => screen.labelled(
            caption("~ changed", GREEN),
            format_args!("Other mutations or warnings for {}: {}.", counted(count, "workload"), listed(others, 2)),
        ),
    }
}

/// Prints the suggested policies as YAML, under comments.
pub fn print_suggestion(screen: &mut Screen, suggestion: &SuggestedExceptions) -> io::Result<()> {
    let gaps = suggestion.not_seen.iter().map(ToString::to_string);
    for comment in suggestion.notes.iter().cloned().chain(gaps) {
        let options = Screen::wrapping(COMMENT_WIDTH).initial_indent("# ").subsequent_indent("#   ");
        writeln!(screen.out, "{}", textwrap::fill(&printable(&comment), options))?;
    }
    for (number, policy) in suggestion.policies.iter().enumerate() {
        let separator = if number == 0 { "" } else { "---\n" };
        write!(screen.out, "{separator}{}", to_yaml(policy).map_err(io::Error::other)?)?;
    }
    Ok(())
}
