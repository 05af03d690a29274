//! The format `-o yaml`, which is the input with the changes applied.

use std::io::{self, Write};

use super::printer::{CheckOutputFormat, DocumentOutput};
use super::summary;
use super::text::TextFormat;
use crate::manifest::{CheckReport, DocumentPlace, JudgedDocument, to_yaml};

/// The format `-o yaml`, with the format in which denials and warnings go to standard error.
pub struct YamlFormat(pub TextFormat);

impl CheckOutputFormat for YamlFormat {
    const SEPARATOR: &str = "---\n";

    fn document(&self, document: &JudgedDocument, output: &mut DocumentOutput) -> io::Result<()> {
        let mut changed = document.value.clone();
        for result in document.results {
            let object =
                changed.pointer_mut(&result.object.pointer).ok_or_else(|| io::Error::other("a List lost an item"))?;
            json_patch::patch_unsafe(object, &result.patch).map_err(io::Error::other)?;
            result.problems().try_for_each(|problem| self.0.write_finding(&mut output.err, result, problem))?;
        }
        let (before, text, after) = match document.place {
            DocumentPlace::Whole => (Self::SEPARATOR, to_yaml(&changed), ""),
            DocumentPlace::ListHead => (Self::SEPARATOR, to_yaml(&changed), "items:\n"),
            DocumentPlace::ListItem => ("", to_yaml(&[changed]), ""),
        };
        write!(output.out, "{before}{}{after}", text.map_err(io::Error::other)?)
    }

    fn end(&self, report: &CheckReport, _: &mut dyn Write, err: &mut dyn Write) -> io::Result<()> {
        summary::write_not_judged(err, self.0.style, &report.diagnostics.not_judged)
    }
}
