//! The format `-o text`, which is the report for people.

use std::io::{self, IsTerminal, Write};

use anstream::stream::RawStream;

use super::printer::{CheckOutputFormat, DocumentOutput};
use super::summary::TextStyle;
use super::{diff, summary};
use crate::cli::output::{BOLD, CYAN, GREEN, Paint, RED, TO_EXCUSE, action_label, exception_entry};
use crate::k8s::field_path;
use crate::manifest::{CheckReport, JudgedDocument, LocatedFinding, PodResult};
use crate::rules::Action;

/// The format `-o text`.
pub struct TextFormat {
    pub style: TextStyle,
}

impl CheckOutputFormat for TextFormat {
    fn document(&self, document: &JudgedDocument, output: &mut DocumentOutput) -> io::Result<()> {
        document.results.iter().try_for_each(|result| self.write_result(&mut output.out, result))?;
        // Many overlays share one base, and with it its findings.
        if !self.style.is_verbose
            && !output.out.is_empty()
            && document.results.iter().all(|result| result.rendered_from.is_some())
        {
            let (mut content, mut shorter) = (String::new(), Vec::new());
            for result in document.results.iter().filter(|result| result.problems().next().is_some()) {
                content += &format!("{}:{}", result.file, result.line);
                content.extend(result.problems().map(|problem| problem.finding.message.as_str()));
                self.write_title(&mut shorter, result, ", as above")?;
            }
            output.if_repeated = Some((content, shorter));
        }
        Ok(())
    }

    fn end(&self, report: &CheckReport, out: &mut dyn Write, _: &mut dyn Write) -> io::Result<()> {
        summary::write(out, self.style, report)
    }
}

impl TextFormat {
    /// The format with the colours and the width that suit a stream.
    pub fn suiting(stream: &(impl RawStream + IsTerminal), is_verbose: bool) -> Self {
        let width = IsTerminal::is_terminal(stream).then(textwrap::termwidth);
        Self { style: TextStyle { paint: Paint::suiting(stream), width, is_verbose } }
    }

    /// Prints a pod spec's denials and warnings, and for a named file also its diff and its other findings.
    fn write_result(&self, out: &mut Vec<u8>, result: &PodResult) -> io::Result<()> {
        let is_full = self.style.is_verbose || result.is_from_named_file;
        let findings: Vec<_> = if is_full { result.findings.iter().collect() } else { result.problems().collect() };
        if findings.is_empty() {
            return Ok(());
        }
        self.write_title(out, result, "")?;
        let paint = self.style.paint;
        for line in if is_full { diff::lines(result)? } else { Vec::new() } {
            let style = match line.chars().next() {
                Some('+') => GREEN,
                Some('-') => RED,
                _ => CYAN,
            };
            writeln!(out, "  {}", paint.of(style, line))?;
        }
        for located in findings {
            self.write_finding(out, result, located)?;
            // The entry stays on one line, so that it can be pasted.
            if let Some(exception) = &located.finding.exception {
                writeln!(out, "  {TO_EXCUSE}\n  {}", paint.of(CYAN, exception_entry(exception)))?;
            }
        }
        writeln!(out)
    }

    fn write_title(&self, out: &mut Vec<u8>, result: &PodResult, end: &str) -> io::Result<()> {
        let place = if result.is_built_in { String::new() } else { format!(" at {}", field_path(&result.path)) };
        let rendering = result.rendered_from.map_or_default(|name| format!(", from {name}"));
        let title = format!("{}:{}: {}{place}{rendering}", result.file, result.line, result.object.title());
        let outcome = match (result.allowed, result.has(Action::Change)) {
            (false, _) => (RED.bold(), "denied"),
            (true, true) => (GREEN, "admitted with changes"),
            (true, false) => (GREEN, "admitted"),
        };
        self.style.write_paragraph(
            out,
            "",
            &[(BOLD, &title), (Default::default(), ": "), outcome, (Default::default(), end)],
        )
    }

    /// Prints one finding at its file and line.
    pub fn write_finding(&self, out: &mut Vec<u8>, result: &PodResult, located: &LocatedFinding) -> io::Result<()> {
        let (word, style) = action_label(located.finding.action);
        let (place, plain) = (format!("{}:{}: ", result.file, located.position.line), Default::default());
        self.style.write_paragraph(
            out,
            "",
            &[(plain, &place), (style, word), (plain, ": "), (plain, &located.finding.message)],
        )
    }
}
