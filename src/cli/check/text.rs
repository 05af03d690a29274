//! The format `-o text`, which is the report for people.

use std::io::{self, Write};

use super::diff;
use crate::cli::output::{BOLD, CYAN, GREEN, Paint, RED, TO_EXCUSE, action_label, exception_entry};
use crate::k8s::field_path;
use crate::manifest::{CheckReport, LocatedFinding, PodResult};
use crate::rules::Action;
use crate::text::{counted, printable};

/// Prints each pod's diff and findings.
pub fn results(out: &mut impl Write, paint: Paint, report: &CheckReport) -> io::Result<()> {
    for result in report.results.iter().filter(|result| !result.findings.is_empty()) {
        let place = if result.is_built_in { String::new() } else { format!(" at {}", field_path(&result.path)) };
        let title = paint.of(BOLD, format_args!("{}:{}: {}{place}", result.file, result.line, result.object.title()));
        let outcome = match (result.allowed, result.patch.is_empty()) {
            (false, _) => paint.of(RED.bold(), "denied"),
            (true, false) => paint.of(GREEN, "admitted with changes"),
            (true, true) => paint.of(GREEN, "admitted"),
        };
        writeln!(out, "{title}: {outcome}")?;
        for line in diff::lines(result)? {
            let style = match line.chars().next() {
                Some('+') => GREEN,
                Some('-') => RED,
                _ => CYAN,
            };
            writeln!(out, "  {}", paint.of(style, line))?;
        }
        for finding in &result.findings {
            write_finding(out, paint, result, finding)?;
            if let Some(exception) = &finding.finding.exception {
                writeln!(out, "  {TO_EXCUSE}\n  {}", paint.of(CYAN, exception_entry(exception)))?;
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

/// Prints only the denials and warnings, beside a format that has no place for them.
pub fn problems(out: &mut impl Write, paint: Paint, report: &CheckReport) -> io::Result<()> {
    report.problems().try_for_each(|(result, finding)| write_finding(out, paint, result, finding))
}

fn write_finding(out: &mut impl Write, paint: Paint, result: &PodResult, located: &LocatedFinding) -> io::Result<()> {
    let (word, style) = action_label(located.finding.action);
    let label = paint.of(style, word);
    writeln!(out, "{}:{}: {label}: {}", printable(result.file), located.line, located.finding.message)
}

/// Prints the notes and errors about files.
pub fn diagnostics(out: &mut impl Write, paint: Paint, report: &CheckReport) -> io::Result<()> {
    report.notes.iter().try_for_each(|note| writeln!(out, "{}: {note}", paint.of(CYAN, "note")))?;
    report.errors.iter().try_for_each(|error| writeln!(out, "{}: {error}", paint.of(RED.bold(), "error")))
}

/// Prints the line that sums up the report.
pub fn summary(out: &mut impl Write, report: &CheckReport) -> io::Result<()> {
    let count = |is_counted: fn(&&PodResult) -> bool| report.results.iter().filter(is_counted).count();
    write!(
        out,
        "{}: {} changed, {} with warnings, {} denied",
        counted(report.results.len() as u64, "pod spec"),
        count(|result| result.allowed && !result.patch.is_empty()),
        count(|result| result.findings.iter().any(|located| located.finding.action == Action::Warn)),
        count(|result| !result.allowed),
    )?;
    match report.errors.len() {
        0 => writeln!(out),
        errors => writeln!(out, "; {}", counted(errors as u64, "error")),
    }
}
