//! Splits text into documents. Like kubectl, it cuts at `---` lines before it parses, and takes a stream of JSON
//! objects as documents too.

use std::borrow::Cow;

use memchr::{memchr_iter, memmem};
use serde::de::IgnoredAny;

use super::syntax_hints::explain;
use super::tree;
use super::tree::{AliasBudget, SyntaxError, Tree};

/// The text of one document, which is not parsed yet.
#[derive(Clone, Copy)]
pub struct DocumentText<'t> {
    pub text: &'t str,
    pub lines_before: u32,
    pub is_json: bool,
}

impl<'t> DocumentText<'t> {
    /// Parses the document. An empty one gives no tree, and one with `...` lines may give several.
    pub fn parse(self, budget: &AliasBudget) -> Result<Vec<Tree>, SyntaxError> {
        let text = if self.is_json { json_as_yaml(self.text) } else { self.text.into() };
        tree::read(&text, self.lines_before, budget).map_err(|error| explain(error, self.text, self.lines_before))
    }

    /// Makes documents of parts of this one's text. The parts must be in order.
    pub fn parts(self, parts: impl IntoIterator<Item = &'t str>) -> impl Iterator<Item = Self> {
        let (mut counted, mut lines_before) = (0, self.lines_before);
        parts.into_iter().map(move |text| {
            let start = self.text.substr_range(text).expect("a part of this document").start;
            lines_before += memchr_iter(b'\n', &self.text.as_bytes()[counted..start]).count() as u32;
            counted = start;
            Self { text, lines_before, ..self }
        })
    }
}

/// Parses all documents of a text.
pub fn parse(text: &str) -> Result<Vec<Tree>, SyntaxError> {
    let budget = AliasBudget::for_text(text);
    let mut trees = Vec::new();
    for document in split(text) {
        trees.extend(document.parse(&budget)?);
    }
    Ok(trees)
}

/// Cuts a text into its documents.
pub fn split(text: &str) -> impl Iterator<Item = DocumentText<'_>> {
    let whole = DocumentText { text, lines_before: 0, is_json: false };
    whole.parts(cut_at_separators(text)).flat_map(cut_json_stream).filter(|document| !document.text.trim().is_empty())
}

fn cut_at_separators(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for dashes in memmem::find_iter(text.as_bytes(), "---") {
        // Files joined with `cat` keep their byte-order marks.
        let before = text[..dashes].trim_end_matches('\u{feff}');
        if !before.is_empty() && !before.ends_with('\n') {
            continue;
        }
        let rest_of_line = text[dashes + 3..].split_inclusive('\n').next().unwrap_or_default();
        if matches!(rest_of_line.trim_start().chars().next(), None | Some('#')) {
            pieces.push(text[start..before.len()].trim_start_matches('\u{feff}'));
            start = dashes + 3 + rest_of_line.len();
        }
    }
    pieces.push(text[start..].trim_start_matches('\u{feff}'));
    pieces
}

fn cut_json_stream(document: DocumentText<'_>) -> impl Iterator<Item = DocumentText<'_>> {
    let mut pieces = Vec::new();
    let mut rest = document.text;
    while rest.trim_start().starts_with('{') {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let Some(Ok(_)) = stream.next() else { break };
        let (object, after) = rest.split_at(stream.byte_offset());
        pieces.push(object);
        rest = after.trim_start_matches('\u{feff}');
    }
    let objects = pieces.len();
    pieces.push(rest);
    document.parts(pieces).enumerate().map(move |(index, part)| DocumentText { is_json: index < objects, ..part })
}

/// Makes YAML of JSON. The two differ only in a few characters that JSON allows unescaped.
fn json_as_yaml(json: &str) -> Cow<'_, str> {
    let is_refused = |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    if !json.contains(is_refused) {
        return json.into();
    }
    json.chars().map(|c| if is_refused(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}
