//! Prints the verdicts of `check` as they come, in any of its formats.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};

use crate::cli::output::{CYAN, Paint, RED};
use crate::manifest::{CheckOptions, CheckReport, Inputs, JudgedDocument, check};

/// What one document adds to standard output and to standard error.
#[derive(Default)]
pub struct DocumentOutput {
    pub out: Vec<u8>,
    pub err: Vec<u8>,
    /// What the output says, and what is printed in the place of `out` if that was said before.
    pub if_repeated: Option<(String, Vec<u8>)>,
}

/// One of the formats of `check`.
pub trait CheckOutputFormat: Sync {
    /// What stands between the outputs of two documents. Each starts with it, and it is cut off the first.
    const SEPARATOR: &str = "";

    /// Prints what comes before all documents.
    fn start(&self, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    /// Formats one document.
    fn document(&self, document: &JudgedDocument, output: &mut DocumentOutput) -> io::Result<()>;

    /// Prints what comes after all documents.
    fn end(&self, report: &CheckReport, out: &mut dyn Write, err: &mut dyn Write) -> io::Result<()>;
}

/// Judges the inputs and prints the verdicts. Judging goes on after a write has failed, for the exit status.
pub fn print<F: CheckOutputFormat>(
    inputs: Inputs,
    options: &CheckOptions,
    format: &F,
) -> (CheckReport, io::Result<()>) {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut err = BufWriter::new(io::stderr());
    let mut outcome = format.start(&mut out);
    let (mut is_first, mut said_before) = (true, HashSet::new());
    let mut write = |output: io::Result<DocumentOutput>| {
        let mut output = output?;
        if let Some((content, shorter)) = output.if_repeated
            && !said_before.insert(content)
        {
            output.out = shorter;
        }
        let start = if is_first && !output.out.is_empty() { F::SEPARATOR.len() } else { 0 };
        is_first &= output.out.is_empty();
        out.write_all(&output.out[start..])?;
        err.write_all(&output.err)
    };
    let format_document = |document: &JudgedDocument| {
        let mut output = DocumentOutput::default();
        format.document(document, &mut output).map(|()| output)
    };
    let report = check(inputs, options, format_document, |output| {
        if outcome.is_ok() {
            outcome = write(output);
        }
    });

    // Notes and errors come before the summary, and are due even if standard output is closed.
    let outcome = outcome.and_then(|()| out.flush()).and(print_notes_and_errors(&report, &mut err));
    let outcome = outcome.and_then(|()| format.end(&report, &mut out, &mut err)).and_then(|()| out.flush());
    (report, outcome.and_then(|()| err.flush()))
}

fn print_notes_and_errors(report: &CheckReport, err: &mut impl Write) -> io::Result<()> {
    let paint = Paint::suiting(&io::stderr());
    for note in &report.diagnostics.notes {
        writeln!(err, "{}: {note}", paint.of(CYAN, "note"))?;
    }
    for error in &report.diagnostics.errors {
        writeln!(err, "{}: {error}", paint.of(RED.bold(), "error"))?;
    }
    err.flush()
}
