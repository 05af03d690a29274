//! From text to documents. Like kubectl, it cuts at `---` lines before it parses, and takes a stream of
//! JSON objects as documents too.

use serde::de::IgnoredAny;

use super::tree::{self, Budget, SyntaxError, Tree};

pub fn parse(text: &str) -> Result<Vec<Tree>, SyntaxError> {
    let mut budget = Budget::for_text(text);
    let mut documents = Vec::new();
    let mut lines_before = 0;
    for piece in cut_at_separators(text).into_iter().flat_map(cut_json_stream) {
        // Files joined with `cat` keep their byte-order marks.
        let piece = piece.trim_start_matches('\u{feff}');
        tree::read(piece, lines_before, &mut budget, &mut documents)
            .map_err(|error| blame_template(error, piece, lines_before))?;
        lines_before += piece.bytes().filter(|byte| *byte == b'\n').count() as u32;
    }
    Ok(documents)
}

/// Each separator is replaced by an empty line, so that line numbers stay true.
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

fn cut_json_stream(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while rest.trim_start().starts_with('{') {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let Some(Ok(_)) = stream.next() else { break };
        let (object, after) = rest.split_at(stream.byte_offset());
        pieces.push(object);
        rest = after;
    }
    pieces.push(rest);
    pieces
}

/// Other tools put `{{...}}` in valid manifests, so only Helm's own words count.
fn blame_template(error: SyntaxError, piece: &str, lines_before: u32) -> SyntaxError {
    let is_helm = |line: &str| {
        let action =
            line.split_once("{{").filter(|_| !line.trim_start().starts_with('#')).map_or("", |(_, action)| action);
        action.starts_with('-')
            || [".Values", ".Release", ".Chart", "include ", "template ", "toYaml "]
                .iter()
                .any(|word| action.contains(word))
    };
    match piece.lines().position(is_helm) {
        Some(index) => SyntaxError {
            line: lines_before + index as u32 + 1,
            cause: "this is a Helm template, not a manifest; render it first: helm template CHART | gpuveil check -"
                .into(),
        },
        None => error,
    }
}
