//! Prints reports for people, as paragraphs and tables that fit a terminal. All text is escaped on its way through.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use anstyle::Style;
use comfy_table::{ColumnConstraint, Table, Width, presets};
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use super::output::{BOLD, CYAN, Paint, YELLOW};
use crate::diagnose::{Cause, Gaps};
use crate::text::printable;

const NARROWEST_FIRST_COLUMN: Width = Width::Fixed(10);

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
            // A word that is too long for its column starts further left, or the terminal would split it.
            let start = margin.min(self.width.saturating_sub(display_width(line)));
            let mut column = 0;
            if number == 0 && !label.text.is_empty() {
                write!(self.out, "{:1$}{2}", "", label.indent, self.paint.of(label.style, label.text))?;
                column = label.indent + label.text.len();
                if start < margin {
                    column = 0;
                    self.gap()?;
                }
            }
            writeln!(self.out, "{:1$}{line}", "", start.saturating_sub(column))?;
        }
        Ok(())
    }

    /// How to wrap text at spaces only, so that names and commands stay whole and can be copied.
    pub fn wrapping(width: usize) -> Options<'static> {
        Options::new(width).break_words(false).word_splitter(WordSplitter::NoHyphenation)
    }

    fn wrap(&self, margin: usize, text: &dyn Display) -> Vec<String> {
        let text = text.to_string();
        let options = Self::wrapping(self.width.saturating_sub(margin));
        let mut lines = Vec::new();
        for line in textwrap::wrap(&printable(&text), options) {
            // A name that is wider than the terminal goes on after the slash of its namespace or prefix.
            match line.rfind('/').filter(|_| display_width(&line) > self.width) {
                Some(slash) => lines.extend([&line[..=slash], &line[slash + 1..]].map(str::to_owned)),
                None => lines.push(line.into()),
            }
        }
        lines
    }

    /// Prints a table, in which each cell is a list of lines. Where the table is too wide, each row becomes a block.
    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl Iterator<Item = [Vec<String>; N]>,
    ) -> io::Result<()> {
        let rows: Vec<_> = rows.collect();
        let cell = |lines: &Vec<String>| lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n");
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header).add_rows(rows.iter().map(|row| row.each_ref().map(cell)));
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        table.set_constraints([ColumnConstraint::LowerBoundary(NARROWEST_FIRST_COLUMN)]);
        let lines: Vec<_> = table.lines().map(|line| format!("  {}", line.trim_end())).collect();
        if lines.iter().all(|line| display_width(line) <= self.width) {
            return lines.iter().try_for_each(|line| writeln!(self.out, "{line}"));
        }
        let width = header.iter().skip(1).map(|text| text.len() + 2).max().unwrap_or(0);
        for (column, (text, cell)) in rows.iter().flat_map(|row| header.into_iter().zip(row).enumerate()) {
            match column {
                0 => self.say(2, cell.join(", "))?,
                _ => self
                    .labelled(Caption { indent: 4, width, text: &text.to_lowercase(), style: CYAN }, cell.join(", "))?,
            }
        }
        Ok(())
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
        gaps.iter().try_for_each(|gap| self.labelled(label, gap))
    }
}
