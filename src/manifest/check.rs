//! Runs `check` over its texts in two passes: one for the facts, and one that judges.
//!
//! Both passes work on several documents at a time, and drop each as soon as they are done with it. So memory holds
//! the texts and the facts, and does not grow with the parsed documents or the output.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use regex::Regex;

use super::diagnostic::{Diagnostics, FileDiagnostic, NotJudgedReason};
use super::facts::{InputFact, InputFacts};
use super::folders::ExcludedPaths;
use super::inputs::{InputText, Inputs, TextOrigin};
use super::judge::JudgingContext;
use super::long_lists::FilePart;
use super::object::{ManifestObject, is_meant_as_object};
use super::render::remove_origin;
use super::report::{CheckReport, DocumentPlace, JudgedDocument};
use super::syntax_hints::has_template_syntax;
use super::tree::{AliasBudget, SyntaxError, Tree};
use crate::policy::Policy;

/// The output for this many documents is held before it is written.
const BATCH_SIZE: usize = 256;

/// How to judge.
pub struct CheckOptions<'a> {
    /// The policy for every namespace, in the place of those in the input.
    pub policy: Option<Arc<Policy>>,
    /// The namespace of objects that name none.
    pub namespace: Option<&'a str>,
    pub excluded: &'a ExcludedPaths,
}

/// One text, cut into parts.
struct CutText<'a> {
    input: &'a InputText,
    parts: Vec<FilePart<'a>>,
    /// Each pass has its own budget.
    budgets: [AliasBudget; 2],
}

/// Judges all inputs. `format` is called for each document on any thread, and `write` gets its results in input order.
pub fn check<T: Send>(
    inputs: Inputs,
    options: &CheckOptions,
    format: impl Fn(&JudgedDocument) -> T + Sync,
    mut write: impl FnMut(T),
) -> CheckReport {
    let mut report = CheckReport { diagnostics: inputs.diagnostics, ..CheckReport::default() };
    let cut = |input| CutText::new(input);
    let texts: Vec<_> = inputs.texts.par_iter().map(cut).collect();

    let mut facts = InputFacts::default();
    in_batches(
        &texts,
        |text, part| text.facts_in(part, options),
        |text, (found, errors)| {
            let notes = found.into_iter().filter_map(|fact| facts.insert(fact, text.input.rendering()));
            report.diagnostics.notes.extend(notes);
            report.diagnostics.errors.extend(errors);
        },
    );
    if options.policy.is_none() {
        report.diagnostics.notes.extend(facts.notes_on_unused_policies());
    }

    // One fault often spoils the documents after it, so only a file's first is reported.
    let mut last_faulty: Option<&InputText> = None;
    in_batches(
        &texts,
        |text, part| text.judge(part, options, &facts, &format),
        |text, outcome| match outcome {
            Ok((outputs, found)) => {
                outputs.into_iter().for_each(&mut write);
                report.append(found);
            }
            Err(_) if last_faulty.is_some_and(|last| std::ptr::eq(last, text.input)) => {}
            Err(error) => {
                last_faulty = Some(text.input);
                report_syntax_error(text.input, error, &mut report.diagnostics);
            }
        },
    );
    let empty = texts.iter().filter(|text| text.input.origin == TextOrigin::Named && text.is_empty());
    let note = |text: &CutText| FileDiagnostic::new(&text.input.name, None, "skipped: it holds no Kubernetes object");
    report.diagnostics.notes.extend(empty.map(note));
    report.diagnostics.not_judged.sort_by_key(|entry| entry.reason);
    report
}

/// Calls `work` for all parts on several threads, and `keep` with what it returns, in order.
fn in_batches<'t, T: Send>(
    texts: &'t [CutText<'t>],
    work: impl Fn(&CutText, &FilePart) -> T + Sync,
    mut keep: impl FnMut(&'t CutText<'t>, T),
) {
    let mut parts = texts.iter().flat_map(|text| text.parts.iter().map(move |part| (text, part))).peekable();
    while parts.peek().is_some() {
        let batch: Vec<_> = parts.by_ref().take(BATCH_SIZE).collect();
        let outcomes: Vec<_> = batch.par_iter().with_max_len(4).map(|(text, part)| work(text, part)).collect();
        batch.iter().zip(outcomes).for_each(|((text, _), outcome)| keep(text, outcome));
    }
}

fn report_syntax_error(input: &InputText, error: SyntaxError, diagnostics: &mut Diagnostics) {
    static API_VERSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"apiVersion["']? *:[^a-z0-9\n]*([a-z0-9.-]+/)?(v[0-9]|[{$])"#).expect("a valid pattern")
    });
    let diagnostic = |message: &str| FileDiagnostic::new(&input.name, Some(error.line), message);
    match input.origin {
        TextOrigin::Named => diagnostics.errors.push(diagnostic(&error.cause)),
        TextOrigin::Rendered => {
            let message = format!("line {} of its output: {}", error.line, error.cause);
            diagnostics.errors.push(FileDiagnostic::new(&input.name, None, message));
        }
        // A folder holds other tools' files too, such as JSON with comments.
        TextOrigin::Found if !API_VERSION.is_match(&input.text) || !input.text.contains("kind") => {}
        TextOrigin::Found if error.is_template => {
            diagnostics.not_judged.push(NotJudgedReason::Template.at(diagnostic(TEMPLATE)))
        }
        TextOrigin::Found => diagnostics.errors.push(diagnostic(&error.cause)),
    }
}

const TEMPLATE: &str = "it has template syntax; render it, and pipe the result to gpuveil check -";
const VALUES: &str = "it holds no Kubernetes object. If these are Helm values, render their chart: \
    helm template CHART --values FILE | gpuveil check -";

impl<'a> CutText<'a> {
    fn new(input: &'a InputText) -> Self {
        let budgets = [(); 2].map(|()| AliasBudget::for_text(&input.text));
        Self { input, parts: FilePart::all_in(&input.text), budgets }
    }

    /// Whether the text has only comments.
    fn is_empty(&self) -> bool {
        let is_comment = |line: &str| matches!(line.trim_start().chars().next(), None | Some('#'));
        self.parts.iter().all(|part| part.text().lines().all(is_comment))
    }

    /// Parses a part, and returns its documents that count, each with the name of its source file if it has one.
    fn parse(
        &self,
        part: &FilePart,
        pass: usize,
        options: &CheckOptions,
    ) -> Result<Vec<(Tree, Option<String>)>, SyntaxError> {
        let mut documents = Vec::new();
        for mut tree in part.parse(&self.budgets[pass])? {
            let is_foreign =
                self.input.origin == TextOrigin::Found && part.list().is_null() && !is_meant_as_object(&tree.value);
            let sources = self.input.sources.as_ref();
            let source = sources.and_then(|sources| sources.trace(&mut tree, part.text()));
            let is_excluded = sources
                .zip(source.as_ref())
                .is_some_and(|(sources, source)| options.excluded.contains(sources.named_folder(), Path::new(source)));
            if self.input.origin == TextOrigin::Rendered {
                remove_origin(&mut tree.value);
            }
            if !is_foreign && !is_excluded {
                documents.push((tree, source));
            }
        }
        Ok(documents)
    }

    /// The first pass. It leaves faults in YAML, and in `apiVersion` and `kind`, for the second to report.
    fn facts_in(&self, part: &FilePart, options: &CheckOptions) -> (Vec<InputFact>, Vec<FileDiagnostic>) {
        let (mut facts, mut errors) = (Vec::new(), Vec::new());
        if !InputFact::may_be_in(part.text()) && !part.list()["kind"].as_str().is_some_and(InputFact::may_be_in) {
            return (facts, errors);
        }
        for (tree, source) in self.parse(part, 0, options).unwrap_or_default() {
            let file = source.as_deref().unwrap_or(&self.input.name);
            for object in ManifestObject::all_in(file, &tree, part.list()).into_iter().flatten() {
                match InputFact::read(&object, object.namespace().or(options.namespace)) {
                    Ok(Some(InputFact::Policy(policy))) => {
                        errors.extend(policy.fault().map(|error| object.locate(error.clone())));
                        facts.push(InputFact::Policy(policy));
                    }
                    Ok(fact) => facts.extend(fact),
                    Err(error) => errors.push(object.locate(error)),
                }
            }
        }
        (facts, errors)
    }

    /// The second pass.
    fn judge<T>(
        &self,
        part: &FilePart,
        options: &CheckOptions,
        facts: &InputFacts,
        format: impl Fn(&JudgedDocument) -> T,
    ) -> Result<(Vec<T>, CheckReport), SyntaxError> {
        let (mut outputs, mut report) = (Vec::new(), CheckReport::default());
        if let FilePart::ListHead(value) = part {
            outputs.push(format(&JudgedDocument { value, place: DocumentPlace::ListHead, results: &[] }));
        }
        let place = if part.list().is_null() { DocumentPlace::Whole } else { DocumentPlace::ListItem };
        let context = JudgingContext {
            facts: facts.seen_from(self.input.rendering()),
            policy: options.policy.as_ref(),
            namespace: options.namespace,
            origin: self.input.origin,
            rendered_from: self.input.rendering(),
        };
        for (tree, source) in self.parse(part, 1, options)? {
            let mut objects = Vec::new();
            for object in ManifestObject::all_in(source.as_deref().unwrap_or(&self.input.name), &tree, part.list()) {
                match object {
                    Ok(object) => objects.push(object),
                    Err(error) => self.report_no_object(&tree, error, &mut report.diagnostics),
                }
            }
            let results = objects.iter().flat_map(|object| context.judge(object, &mut report.diagnostics));
            let results: Vec<_> = results.collect();
            results.iter().for_each(|result| report.count(result));
            outputs.push(format(&JudgedDocument { value: &tree.value, place, results: &results }));
        }
        Ok((outputs, report))
    }

    fn report_no_object(&self, tree: &Tree, error: FileDiagnostic, diagnostics: &mut Diagnostics) {
        let has_field = |field| tree.value.get(field).is_some();
        let is_values = tree.value.is_object() && !["apiVersion", "metadata", "spec"].into_iter().any(has_field);
        let (reason, message) = match self.input.origin {
            TextOrigin::Named if is_values && self.parts.len() == 1 => (NotJudgedReason::HelmValues, VALUES),
            TextOrigin::Found if tree.value["kind"].as_str().is_some_and(has_template_syntax) => {
                (NotJudgedReason::Template, TEMPLATE)
            }
            _ => return diagnostics.errors.push(error),
        };
        diagnostics.not_judged.push(reason.at(FileDiagnostic { message: message.into(), ..error }));
    }
}
