//! The report for people.

use std::fmt::Display;
use std::io::{self, Write};

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use super::diff;
use super::report::{LocatedFinding, PodResult, Report};
use crate::engine::Action;
use crate::fault::field_path;
use crate::text::{counted, printable};

const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

/// Whether a stream gets colours.
#[derive(Clone, Copy)]
pub struct Paint(bool);

impl Paint {
    pub fn suiting(stream: &impl RawStream) -> Self {
        Self(AutoStream::choice(stream) != ColorChoice::Never)
    }

    /// Users' text goes out through here, so that it cannot drive the terminal.
    fn of(self, style: Style, text: impl Display) -> String {
        let style = if self.0 { style } else { Style::new() };
        format!("{style}{}{style:#}", printable(&text.to_string()))
    }
}

pub fn results(out: &mut impl Write, paint: Paint, report: &Report) -> io::Result<()> {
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
        }
        writeln!(out)?;
    }
    Ok(())
}

/// Denials and warnings alone, for a format that has no place for them.
pub fn problems(out: &mut impl Write, paint: Paint, report: &Report) -> io::Result<()> {
    report.problems().try_for_each(|(result, finding)| write_finding(out, paint, result, finding))
}

fn write_finding(out: &mut impl Write, paint: Paint, result: &PodResult, located: &LocatedFinding) -> io::Result<()> {
    let label = match located.finding.action {
        Action::Change => paint.of(GREEN, "change"),
        Action::Warn => paint.of(YELLOW.bold(), "warning"),
        Action::Deny => paint.of(RED.bold(), "denied"),
    };
    writeln!(out, "{}:{}: {label}: {}", printable(result.file), located.line, located.finding.message)
}

pub fn remarks(out: &mut impl Write, paint: Paint, report: &Report) -> io::Result<()> {
    report.notes.iter().try_for_each(|note| writeln!(out, "{}: {note}", paint.of(CYAN, "note")))?;
    report.errors.iter().try_for_each(|error| writeln!(out, "{}: {error}", paint.of(RED.bold(), "error")))
}

pub fn summary(out: &mut impl Write, report: &Report) -> io::Result<()> {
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
