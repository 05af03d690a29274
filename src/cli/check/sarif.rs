//! The format `-o sarif`, which is SARIF 2.1.0. Routine changes are left out, since each result becomes an alert.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::json::{ITEM_SEPARATOR, write_field, write_item};
use super::printer::{CheckOutputFormat, DocumentOutput};
use crate::cli::output::{TO_EXCUSE, exception_entry};
use crate::manifest::{
    CheckReport, FileDiagnostic, JudgedDocument, LocatedFinding, PodResult, Position, repository_root, stable_hash,
};
use crate::rules::{Action, Rule, all_rules};

const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The format `-o sarif`.
pub struct SarifFormat {
    /// The folder from which paths start, since GitHub shows a file only by its path in the repository.
    root: PathBuf,
}

impl CheckOutputFormat for SarifFormat {
    const SEPARATOR: &str = ITEM_SEPARATOR;

    fn start(&self, out: &mut dyn Write) -> io::Result<()> {
        let schema = "https://json.schemastore.org/sarif-2.1.0.json";
        write!(out, "{{\"$schema\": \"{schema}\", \"version\": \"2.1.0\", \"runs\": [{{\n  \"results\": [")
    }

    fn document(&self, document: &JudgedDocument, output: &mut DocumentOutput) -> io::Result<()> {
        for result in document.results {
            result.problems().try_for_each(|problem| write_item(&mut output.out, &self.result(result, problem)))?;
        }
        Ok(())
    }

    fn end(&self, report: &CheckReport, out: &mut dyn Write, _: &mut dyn Write) -> io::Result<()> {
        let diagnostics = &report.diagnostics;
        let errors = diagnostics.errors.iter().map(|error| self.notification("error", error));
        let not_judged = diagnostics.not_judged.iter().map(|entry| {
            let message = format!("Not judged: {}", entry.diagnostic.message);
            self.notification("warning", &FileDiagnostic { message, ..entry.diagnostic.clone() })
        });
        let notes = diagnostics.notes.iter().map(|note| self.notification("note", note));
        let notifications: Vec<_> = errors.chain(not_judged).chain(notes).collect();
        let invocation =
            json!({"executionSuccessful": diagnostics.errors.is_empty(), "toolExecutionNotifications": notifications});
        let rules: Vec<_> = all_rules().map(describe_rule).collect();
        write!(out, "\n  ]")?;
        write_field(out, "invocations", &[invocation])?;
        write_field(out, "columnKind", &"unicodeCodePoints")?;
        write_field(
            out,
            "tool",
            &json!({"driver": {"name": "gpuveil", "version": env!("CARGO_PKG_VERSION"), "rules": rules}}),
        )?;
        writeln!(out, "\n}}]}}")
    }
}

impl SarifFormat {
    /// The format whose paths start at the top of the current Git repository, or else at the current folder.
    pub fn for_current_folder() -> Self {
        let current = Path::new(".").canonicalize().unwrap_or_default();
        Self { root: repository_root(&current).unwrap_or(&current).to_owned() }
    }

    fn result(&self, result: &PodResult, LocatedFinding { finding, position }: &LocatedFinding) -> Value {
        let (uri, title) = (self.uri(result.file), result.object.title());
        let rendering = result.rendered_from.map(|name| self.uri(name));
        let mut text = match &rendering {
            Some(rendering) => format!("{} This is {title}, as {rendering} renders it.", finding.message),
            None => finding.message.clone(),
        };
        if let Some(exception) = &finding.exception {
            text += &format!("\n{TO_EXCUSE}\n{}", exception_entry(exception));
        }
        // The fingerprint has no line in it, so that an alert stays the same one when lines are added above it.
        let identity =
            [finding.rule.id, finding.action.into(), &uri, &rendering.unwrap_or_default(), &title, &result.path];
        json!({
            "ruleId": finding.rule,
            "level": if finding.action == Action::Deny { "error" } else { "warning" },
            "message": message(&text),
            "locations": locations(&uri, *position),
            "partialFingerprints": {"primaryLocationLineHash": format!("{:016x}:1", stable_hash(&identity.join("\n")))},
        })
    }

    fn notification(&self, level: &str, diagnostic: &FileDiagnostic) -> Value {
        let locations = locations(&self.uri(&diagnostic.file), Position::start_of(diagnostic.line.unwrap_or(1)));
        json!({"level": level, "message": message(&diagnostic.message), "locations": locations})
    }

    fn uri(&self, file: &str) -> String {
        let path =
            if file == "-" { "stdin".into() } else { Path::new(file).canonicalize().unwrap_or_else(|_| file.into()) };
        let path = path.trim_prefix(&self.root).to_string_lossy();
        let uri = utf8_percent_encode(&path, ESCAPED_IN_URI).to_string();
        if uri.starts_with('/') { format!("file://{uri}") } else { uri }
    }
}

fn describe_rule(Rule { id, summary }: Rule) -> Value {
    let help =
        format!("Each finding gives its cause and its fix. The section {id} of gpuveil's docs/rules.md says more.");
    json!({
        "id": id,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": format!("{summary}. gpuveil applies this rule to each pod of a namespace that enforces.")},
        "help": {"text": help},
    })
}

/// Builds a SARIF message. Brackets are escaped, because viewers make a link of `[text](target)`, which a container's
/// name could spell.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (")})
}

fn locations(uri: &str, Position { line, column, end_column }: Position) -> Value {
    let region = json!({"startLine": line, "startColumn": column, "endLine": line, "endColumn": end_column});
    json!([{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}])
}
