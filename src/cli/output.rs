//! What the output of all commands shares.

use std::fmt::Display;
use std::io::{self, Write};

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use anyhow::Context;

use crate::rules::Action;
use crate::text::printable;

pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// Whether a stream gets colours.
#[derive(Clone, Copy)]
pub struct Paint(bool);

impl Paint {
    pub fn suiting(stream: &impl RawStream) -> Self {
        Self(AutoStream::choice(stream) != ColorChoice::Never)
    }

    /// Users' text goes out through here, so that it cannot drive the terminal.
    pub fn of(self, style: Style, text: impl Display) -> String {
        let style = if self.0 { style } else { Style::new() };
        format!("{style}{}{style:#}", printable(&text.to_string()))
    }
}

pub fn action_label(action: Action) -> (&'static str, Style) {
    match action {
        Action::Change => ("change", GREEN),
        Action::Warn => ("warning", YELLOW.bold()),
        Action::Deny => ("denied", RED.bold()),
    }
}

pub fn write_json(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

pub fn written(outcome: io::Result<()>) -> anyhow::Result<()> {
    match outcome {
        // A reader that has seen enough, such as `head`, changes nothing about the verdict.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("could not write the output"),
    }
}

/// A denial, a leak or a fault.
pub const FOUND: u8 = 1;
pub const FAILED: u8 = 2;
