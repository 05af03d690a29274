//! What the output of all commands shares.

use std::fmt::Display;
use std::io::{self, Write};

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use anyhow::Context;

use crate::policy::Exception;
use crate::rules::Action;
use crate::text::printable;

/// The style of headings.
pub const BOLD: Style = Style::new().bold();
/// The style of denials, errors and removed lines.
pub const RED: Style = AnsiColor::Red.on_default();
/// The style of changes, added lines and good news.
pub const GREEN: Style = AnsiColor::Green.on_default();
/// The style of warnings.
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
/// The style of notes and fixes.
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// Whether a stream gets colours.
#[derive(Clone, Copy)]
pub struct Paint(bool);

impl Paint {
    /// Chooses colours if the stream is a terminal that wants them.
    pub fn suiting(stream: &impl RawStream) -> Self {
        Self(AutoStream::choice(stream) != ColorChoice::Never)
    }

    /// Styles and escapes text. Users' text goes out through here, so that it cannot drive the terminal.
    pub fn of(self, style: Style, text: impl Display) -> String {
        let style = if self.0 { style } else { Style::new() };
        format!("{style}{}{style:#}", printable(&text.to_string()))
    }
}

/// The word and the style for a finding's action.
pub fn action_label(action: Action) -> (&'static str, Style) {
    match action {
        Action::Change => ("change", GREEN),
        Action::Warn => ("warning", YELLOW.bold()),
        Action::Deny => ("denied", RED.bold()),
        Action::Excused => ("excused", CYAN),
    }
}

/// An exception as one item of a YAML list, on one line.
pub fn exception_entry(exception: &Exception) -> String {
    let fields = serde_json::json!(exception);
    let fields = fields.as_object().into_iter().flatten().map(|(field, value)| format!("{field}: {value}"));
    format!("- {{{}}}", fields.collect::<Vec<_>>().join(", "))
}

/// The words before `exception_entry`.
pub const TO_EXCUSE: &str = "To allow it, a cluster admin adds this to the policy's exceptions:";

/// Prints a value as JSON.
pub fn write_json(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// Turns the result of printing a report into the command's error, if it is one.
pub fn written(outcome: io::Result<()>) -> anyhow::Result<()> {
    match outcome {
        // A reader that has seen enough, such as `head`, changes nothing about the verdict.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("could not write the output"),
    }
}

/// The exit status for a denial, a leak or a fault.
pub const FOUND: u8 = 1;
/// The exit status of a command that could not read or look at something.
pub const FAILED: u8 = 2;
