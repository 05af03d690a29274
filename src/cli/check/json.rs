//! The format `-o json`, which has one result for each pod spec.

use std::io::{self, Write};

use serde::Serialize;

use super::printer::{CheckOutputFormat, DocumentOutput};
use crate::manifest::{CheckReport, Diagnostics, JudgedDocument};

/// The format `-o json`.
pub struct JsonFormat;

/// What stands before each item of a JSON list but the first.
pub const ITEM_SEPARATOR: &str = ",";

impl CheckOutputFormat for JsonFormat {
    const SEPARATOR: &str = ITEM_SEPARATOR;

    fn start(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{{\n  \"results\": [")
    }

    fn document(&self, document: &JudgedDocument, output: &mut DocumentOutput) -> io::Result<()> {
        document.results.iter().try_for_each(|result| write_item(&mut output.out, result))
    }

    fn end(&self, report: &CheckReport, out: &mut dyn Write, _: &mut dyn Write) -> io::Result<()> {
        let Diagnostics { not_judged, notes, errors } = &report.diagnostics;
        write!(out, "\n  ]")?;
        write_field(out, "notJudged", not_judged)?;
        write_field(out, "notes", notes)?;
        write_field(out, "errors", errors)?;
        writeln!(out, "\n}}")
    }
}

/// Prints an item of a list that is a field of the outermost object.
pub fn write_item(out: &mut dyn Write, item: &impl Serialize) -> io::Result<()> {
    write!(out, "{ITEM_SEPARATOR}\n    {}", serde_json::to_string_pretty(item)?.replace('\n', "\n    "))
}

/// Prints a field of the outermost object, after another.
pub fn write_field(out: &mut dyn Write, name: &str, value: &impl Serialize) -> io::Result<()> {
    write!(out, ",\n  \"{name}\": {}", serde_json::to_string_pretty(value)?.replace('\n', "\n  "))
}
