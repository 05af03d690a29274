//! Splits text into documents. Like kubectl, it cuts at `---` lines before it parses, and takes a stream of JSON
//! objects as documents too.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::tree;
use super::tree::{AliasBudget, SyntaxError, Tree};

/// Parses all documents of a text.
pub fn parse(text: &str) -> Result<Vec<Tree>, SyntaxError> {
    let mut budget = AliasBudget::for_text(text);
    let mut documents = Vec::new();
    let mut lines_before = 0;
    for piece in cut_at_separators(text).into_iter().flat_map(cut_json_stream) {
        // Files joined with `cat` keep their byte-order marks.
        let piece = piece.trim_start_matches('\u{feff}');
        tree::read(piece, lines_before, &mut budget, &mut documents)
            .map_err(|error| explain(error, piece, lines_before))?;
        lines_before += piece.bytes().filter(|byte| *byte == b'\n').count() as u32;
    }
    Ok(documents)
}

/// Cuts a text into its documents. Each separator is replaced by an empty line, so that line numbers stay true.
fn cut_at_separators(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let (mut start, mut position) = (0, 0);
    for line in text.split_inclusive('\n') {
        let after = line.trim_start_matches('\u{feff}').strip_prefix("---").map(str::trim_start);
        if after.is_some_and(|after| after.is_empty() || after.starts_with('#')) {
            pieces.extend([&text[start..position], "\n"]);
            start = position + line.len();
        }
        position += line.len();
    }
    pieces.push(&text[start..]);
    pieces
}

fn cut_json_stream(text: &str) -> Vec<Cow<'_, str>> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while rest.trim_start().starts_with('{') {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let Some(Ok(_)) = stream.next() else { break };
        let (object, after) = rest.split_at(stream.byte_offset());
        pieces.push(json_as_yaml(object));
        rest = after;
    }
    pieces.push(rest.into());
    pieces
}

/// Makes YAML of JSON. The two differ only in a few characters that JSON allows unescaped.
fn json_as_yaml(json: &str) -> Cow<'_, str> {
    let is_refused = |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(is_refused) {
        return json.into();
    }
    json.chars().map(|c| if is_refused(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}

/// Names the common causes, for which the parser's own errors are obscure or a line or two off.
fn explain(error: SyntaxError, piece: &str, lines_before: u32) -> SyntaxError {
    let lines = (lines_before + 1..).zip(piece.lines());
    if let Some((line, _)) = lines.clone().find(|(_, text)| is_helm(text)) {
        let cause = "this is a Helm template, not a manifest; render it first: helm template CHART | gpuveil check -";
        return SyntaxError { line, cause: cause.into() };
    }
    let slip = lines.filter(|(line, _)| line.abs_diff(error.line) <= 2).find_map(|(line, text)| {
        let cause = match text.trim_start_matches(' ') {
            text if text.starts_with('\t') && error.cause.contains(" tab") => "indent with spaces, not tabs",
            text if text.starts_with("```") => "remove this Markdown fence",
            text if text.starts_with("//") => "JSON has no comments, and YAML's start with #",
            text if text.contains('\u{a0}') => "this line has a no-break space (U+00A0); type a plain one",
            _ => return None,
        };
        Some(SyntaxError { line, cause: format!("not valid YAML: {cause}") })
    });
    slip.unwrap_or(error)
}

/// Whether a line is part of a Helm template. Other tools put `{{...}}` in valid manifests, so only Helm's own words
/// count.
fn is_helm(line: &str) -> bool {
    let action = line.split_once("{{").filter(|_| !line.trim_start().starts_with('#')).map_or("", |(_, action)| action);
    action.starts_with('-')
        || [".Values", ".Release", ".Chart", "include ", "template ", "toYaml "]
            .iter()
            .any(|word| action.contains(word))
}
