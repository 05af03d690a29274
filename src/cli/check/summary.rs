//! The end of the report for people: what was not judged, and the counts.

use std::collections::HashMap;
use std::io::{self, Write};

use anstyle::Style;
use textwrap::{Options, WordSplitter};

use crate::cli::output::{BOLD, Paint};
use crate::manifest::{CheckReport, NotJudged};
use crate::text::{counted, listed, printable};

/// Without `--verbose`, each reason for not judging gets at most this many lines.
const MOST_LINES_PER_REASON: usize = 8;

/// How text for people is printed on one stream.
#[derive(Clone, Copy)]
pub struct TextStyle {
    pub paint: Paint,
    /// The terminal's width. In a pipe each paragraph stays on one line, for grep.
    pub width: Option<usize>,
    pub is_verbose: bool,
}

impl TextStyle {
    /// Prints pieces of text as one paragraph. It wraps at spaces only, so that names and paths can be copied.
    pub fn write_paragraph(self, out: &mut dyn Write, indent: &str, pieces: &[(Style, &str)]) -> io::Result<()> {
        let mut text = String::with_capacity(pieces.iter().map(|(_, piece)| piece.len()).sum());
        for (style, piece) in pieces {
            text += &if style.is_plain() { printable(piece) } else { self.paint.of(*style, piece).into() };
        }
        let Some(width) = self.width else { return writeln!(out, "{indent}{text}") };
        let deeper = format!("{indent}    ");
        let options = Options::new(width).break_words(false).word_splitter(WordSplitter::NoHyphenation);
        writeln!(out, "{}", textwrap::fill(&text, options.initial_indent(indent).subsequent_indent(&deeper)))
    }

    fn write_plain(self, out: &mut dyn Write, indent: &str, text: &str) -> io::Result<()> {
        self.write_paragraph(out, indent, &[(Style::new(), text)])
    }
}

/// Prints what was not judged, and the counts.
pub fn write(out: &mut dyn Write, style: TextStyle, report: &CheckReport) -> io::Result<()> {
    let CheckReport { counts, diagnostics } = report;
    write_not_judged(out, style, &diagnostics.not_judged)?;
    if counts.only_changed_in_folders > 0 && !style.is_verbose {
        let verb = if counts.only_changed_in_folders == 1 { "gets" } else { "get" };
        let count = counted(counts.only_changed_in_folders, "pod spec");
        style.write_plain(out, "", &format!("{count} only {verb} the usual changes, which --verbose shows."))?;
    }
    let (judged, changed, warned) = (counted(counts.judged, "pod spec"), counts.changed, counts.warned);
    let mut line = format!("{judged}: {changed} changed, {warned} with warnings, {} denied", counts.denied);
    if counts.excluded > 0 {
        line += &format!(", {} in excluded namespaces", counts.excluded);
    }
    if !diagnostics.not_judged.is_empty() {
        line += &format!("; {} not judged", diagnostics.not_judged.len());
    }
    if !diagnostics.errors.is_empty() {
        line += &format!("; {}", counted(diagnostics.errors.len() as u64, "error"));
    }
    style.write_plain(out, "", &line)
}

/// Lists what was not judged, which must be sorted by reason. Places with the same message share a line.
pub fn write_not_judged(out: &mut dyn Write, style: TextStyle, not_judged: &[NotJudged]) -> io::Result<()> {
    if not_judged.is_empty() {
        return Ok(());
    }
    style.write_paragraph(out, "", &[(BOLD, "Not judged:")])?;
    for of_one_reason in not_judged.chunk_by(|a, b| a.reason == b.reason) {
        let (mut lines, mut by_message) = (Vec::<(&str, Vec<String>)>::new(), HashMap::new());
        for NotJudged { diagnostic, .. } in of_one_reason {
            let index = *by_message.entry(&diagnostic.message).or_insert(lines.len());
            match lines.get_mut(index) {
                Some((_, places)) if !style.is_verbose => places.push(diagnostic.place()),
                _ => lines.push((&diagnostic.message, vec![diagnostic.place()])),
            }
        }
        let shown = if style.is_verbose { lines.len() } else { lines.len().min(MOST_LINES_PER_REASON) };
        for (message, places) in &lines[..shown] {
            style.write_plain(out, "  ", &format!("{}: {message}", listed(places, 1)))?;
        }
        if let more @ 1.. = lines[shown..].iter().map(|(_, places)| places.len()).sum::<usize>() {
            style.write_plain(out, "  ", &format!("and {more} more like these, which --verbose lists"))?;
        }
    }
    writeln!(out)
}
