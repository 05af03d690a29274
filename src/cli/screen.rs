//! Prints reports for people, as paragraphs and tables that fit a terminal. All text is escaped on its way through.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use anstyle::Style;
use comfy_table::ColumnConstraint::{ContentWidth, LowerBoundary};
use comfy_table::{ContentArrangement, Table, Width, presets};
use textwrap::{Options, WordSplitter};

use super::output::{BOLD, CYAN, Paint, YELLOW};
use crate::diagnose::{Cause, Gaps};
use crate::text::{listed, printable};

const NARROWEST_FOLD: Width = Width::Fixed(10);

/// Standard output, with its width and its colours.
pub struct Screen {
    pub out: BufWriter<StdoutLock<'static>>,
    paint: Paint,
    width: usize,
}

/// The word before a paragraph, in a column of its own.
#[derive(Clone, Copy)]
pub struct Caption<'a> {
    pub indent: usize,
    pub width: usize,
    pub text: &'a str,
    pub style: Style,
}

impl Screen {
    /// Locks standard output for one report.
    pub fn stdout() -> Self {
        let stdout = io::stdout();
        // In a pipe each paragraph stays on one line, for grep.
        let width = if stdout.is_terminal() { textwrap::termwidth() } else { u16::MAX.into() };
        Self { paint: Paint::suiting(&stdout), out: BufWriter::with_capacity(1 << 16, stdout.lock()), width }
    }

    /// Prints an empty line.
    pub fn gap(&mut self) -> io::Result<()> {
        writeln!(self.out)
    }

    /// Prints a heading.
    pub fn heading(&mut self, text: impl Display) -> io::Result<()> {
        self.wrap(0, &text).iter().try_for_each(|line| writeln!(self.out, "{}", self.paint.of(BOLD, line)))
    }

    /// Prints a heading after an empty line.
    pub fn section(&mut self, text: impl Display) -> io::Result<()> {
        self.gap()?;
        self.heading(text)
    }

    /// Prints an indented paragraph.
    pub fn say(&mut self, indent: usize, text: impl Display) -> io::Result<()> {
        self.labelled(Caption { indent, width: 0, text: "", style: Style::new() }, text)
    }

    /// Prints a paragraph beside a caption.
    pub fn labelled(&mut self, label: Caption, text: impl Display) -> io::Result<()> {
        let margin = label.indent + label.width;
        for (number, line) in self.wrap(margin, &text).iter().enumerate() {
            if number == 0 && !label.text.is_empty() {
                let padding = label.width.saturating_sub(label.text.len());
                write!(self.out, "{:1$}{2}{0:3$}", "", label.indent, self.paint.of(label.style, label.text), padding)?;
            } else {
                write!(self.out, "{:margin$}", "")?;
            }
            writeln!(self.out, "{line}")?;
        }
        Ok(())
    }

    /// Wraps text at spaces only, so that names and commands stay whole and can be copied.
    fn wrap(&self, margin: usize, text: &dyn Display) -> Vec<String> {
        let options = Options::new(self.width.saturating_sub(margin)).break_words(false);
        let text = text.to_string();
        textwrap::wrap(&printable(&text), options.word_splitter(WordSplitter::NoHyphenation))
            .into_iter()
            .map(Into::into)
            .collect()
    }

    /// Prints a table, in which each cell is a list of lines. Where the table is too wide, only the first column is
    /// folded.
    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl Iterator<Item = [Vec<String>; N]>,
    ) -> io::Result<()> {
        let mut table = Table::new();
        let width = u16::try_from(self.width.saturating_sub(2)).unwrap_or(u16::MAX);
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        let cell = |lines: Vec<String>| lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n");
        table.set_header(header).add_rows(rows.map(|row| row.map(cell)));
        for column in table.column_iter_mut() {
            let is_folded = column.index == 0;
            column.set_padding((0, 2)).set_constraint(if is_folded {
                LowerBoundary(NARROWEST_FOLD)
            } else {
                ContentWidth
            });
        }
        table.lines().try_for_each(|line| writeln!(self.out, "  {}", line.trim_end()))
    }

    /// Prints a cause with its fix.
    pub fn problem(&mut self, indent: usize, problem: &Cause) -> io::Result<()> {
        self.say(indent, &problem.cause)?;
        self.fix(indent, &problem.fix)
    }

    /// Prints a fix, if there is one.
    pub fn fix(&mut self, indent: usize, fix: &str) -> io::Result<()> {
        if fix.is_empty() {
            Ok(())
        } else {
            self.labelled(Caption { indent, width: 5, text: "Fix:", style: CYAN }, fix)
        }
    }

    /// Prints what the command could not see.
    pub fn gaps(&mut self, gaps: &Gaps) -> io::Result<()> {
        if gaps.iter().next().is_some() {
            self.section("Not seen")?;
        }
        let label = Caption { indent: 2, width: 2, text: "-", style: YELLOW };
        gaps.iter()
            .try_for_each(|gap| self.labelled(label, format!("{} {}", gap.message, listed(&gap.objects, 5)).trim_end()))
    }
}
