//! Tells a template from a slip in a text that is not YAML, and names the common slips.

use super::tree::SyntaxError;

/// How actions start in Go's and Jinja's templates, in Terraform's and envsubst's, and in ERB.
const TEMPLATE_MARKS: &[&str] = &["{{", "{%", "%{", "${", "<%"];

/// Whether a text has the start of a template's action in it.
pub fn has_template_syntax(text: &str) -> bool {
    TEMPLATE_MARKS.iter().any(|mark| text.contains(mark))
}

/// Names the common causes, for which the parser's own errors are obscure or a line or two off.
pub fn explain(error: SyntaxError, text: &str, lines_before: u32) -> SyntaxError {
    let mut lines = (lines_before + 1..).zip(text.lines()).filter(|(_, text)| !text.trim_start().starts_with('#'));
    if let Some((line, _)) = lines.clone().find(|(_, text)| is_helm(text)) {
        let cause = "this is a Helm template, not a manifest; render it first: helm template CHART | gpuveil check -";
        return SyntaxError { line, cause: cause.into(), is_template: true };
    }
    let slip = lines.clone().filter(|(line, _)| line.abs_diff(error.line) <= 2).find_map(|(line, text)| {
        let cause = match text.trim_start_matches(' ') {
            text if text.starts_with('\t') && error.cause.contains(" tab") => "indent with spaces, not tabs",
            text if text.starts_with("```") => "remove this Markdown fence",
            text if text.starts_with("//") => "JSON has no comments, and YAML's start with #",
            text if text.contains('\u{a0}') => "this line has a no-break space (U+00A0); type a plain one",
            _ => return None,
        };
        Some(SyntaxError { line, cause: format!("not valid YAML: {cause}"), is_template: false })
    });
    // Scripts and alerts in valid manifests have these marks too. So a mark counts only on the line of the error, or
    // where it starts a line that is just above the error or is not indented.
    let is_template = lines.any(|(line, text)| {
        let code = if line < error.line && error.line - line <= 2 { text.trim_start() } else { text };
        (line == error.line && has_template_syntax(text)) || TEMPLATE_MARKS.iter().any(|mark| code.starts_with(mark))
    });
    slip.unwrap_or(SyntaxError { is_template, ..error })
}

/// Whether a line is part of a Helm template. Other tools put `{{...}}` in valid manifests, so only Helm's own words
/// count.
fn is_helm(line: &str) -> bool {
    let action = line.split_once("{{").map_or("", |(_, action)| action);
    action.starts_with('-')
        || [".Values", ".Release", ".Chart", "include ", "template ", "toYaml "]
            .iter()
            .any(|word| action.contains(word))
}
