//! Makes users' text safe for a message, a log or a terminal.

use std::borrow::Cow;
use std::fmt::{self, Display};

/// The most characters that are quoted. A container's name is at most this long, so a valid one is never cut.
const LONGEST_QUOTE: usize = 63;

/// Shows text in double quotes, escaped and cut short.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", clip(self.0, LONGEST_QUOTE))
    }
}

/// Returns the first `most` characters, and `...` if there were more.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

/// Spells out the characters that could move a cursor, break a line or reorder it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_plain = |c: char| matches!(c, ' '..='~') || c.escape_debug().len() == 1;
    if text.chars().all(is_plain) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_plain(c) { escaped.push(c) } else { escaped.extend(c.escape_debug()) }
    }
    escaped.into()
}

/// Puts a count before a noun, as in `1 file` and `2 files`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Joins items as in `a`, `a and b`, `a, b and c` or `a, b, c and 2 more`.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(most + 1).map(|item| item.to_string()).collect();
    if let left_out @ 1.. = items.count() {
        shown[most] = format!("{} more", left_out + 1);
    }
    match shown.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => shown.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_direction_characters_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}\"é\\"), r#"a\u{1b}[2J\n\u{9b}\u{202e}"é\"#);
        assert_eq!(Quoted("a\"\n\u{202e}").to_string(), r#""a\"\n\u{202e}""#);
    }

    #[test]
    fn a_long_list_ends_with_a_count() {
        assert_eq!([0, 1, 3, 4].map(|last| listed(1..=last, 2)), ["", "1", "1, 2 and 3", "1, 2 and 2 more"]);
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(clip("ééé", 2), "éé...");
        assert_eq!(clip("éé", 2), "éé");
    }
}
