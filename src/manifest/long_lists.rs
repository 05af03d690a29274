//! Cuts a long List into its items before it is parsed. A parsed document takes some fifteen times the memory of its
//! text, and `kubectl get` writes a whole cluster as one List.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::documents;
use super::documents::DocumentText;
use super::tree::{AliasBudget, SyntaxError, Tree};

/// A shorter List is parsed whole.
const LONG_LIST_BYTES: usize = 64 << 10;

/// A part of a file that can be parsed and judged by itself.
pub enum FilePart<'t> {
    Whole(DocumentText<'t>),
    /// The fields of a long List, but for its items, which follow.
    ListHead(Arc<Value>),
    /// One item of a long List, with the List's head.
    ListItem(DocumentText<'t>, Arc<Value>),
}

impl<'t> FilePart<'t> {
    /// Cuts a text into documents, and its long Lists into items.
    pub fn all_in(text: &'t str) -> Vec<Self> {
        let mut parts = Vec::new();
        for document in documents::split(text) {
            match cut_long_list(document) {
                Some((head, items)) => {
                    parts.push(Self::ListHead(Arc::clone(&head)));
                    parts.extend(document.parts(items).map(|item| Self::ListItem(item, Arc::clone(&head))));
                }
                None => parts.push(Self::Whole(document)),
            }
        }
        parts.shrink_to_fit();
        parts
    }

    /// The part's text. A List's head has none.
    pub fn text(&self) -> &'t str {
        match self {
            Self::Whole(document) | Self::ListItem(document, _) => document.text,
            Self::ListHead(_) => "",
        }
    }

    /// The head of the List that the part is an item of, or else null.
    pub fn list(&self) -> &Value {
        match self {
            Self::ListItem(_, head) => head,
            Self::Whole(_) | Self::ListHead(_) => &Value::Null,
        }
    }

    /// Parses the part.
    pub fn parse(&self, budget: &AliasBudget) -> Result<Vec<Tree>, SyntaxError> {
        match self {
            Self::ListHead(_) => Ok(Vec::new()),
            // In YAML an item keeps its dash, and so reads as a list of one.
            Self::ListItem(item, _) if !item.is_json => {
                let items = item.parse(budget)?.into_iter().filter_map(Tree::into_first_item);
                Ok(items.filter(|item| !item.value.is_null()).collect())
            }
            Self::Whole(document) | Self::ListItem(document, _) => document.parse(budget),
        }
    }
}

fn cut_long_list(document: DocumentText<'_>) -> Option<(Arc<Value>, Vec<&str>)> {
    if document.text.len() < LONG_LIST_BYTES {
        return None;
    }
    let (head, items) = if document.is_json { cut_json(document.text)? } else { cut_yaml(document.text)? };
    let [Tree { value: mut head, .. }] = <[Tree; 1]>::try_from(documents::parse(&head).ok()?).ok()?;
    let left_over = head.as_object_mut()?.shift_remove("items")?;
    let is_list = head["apiVersion"].is_string() && head["kind"].as_str()?.ends_with("List");
    (is_list && left_over.is_null() && !items.is_empty()).then(|| (Arc::new(head), items))
}

/// Returns the List's text with null for its items, and the items' texts.
fn cut_json(text: &str) -> Option<(String, Vec<&str>)> {
    #[derive(Deserialize)]
    struct JsonList<'t> {
        #[serde(borrow)]
        items: &'t RawValue,
    }
    let list = serde_json::from_str::<JsonList>(text).ok()?.items.get();
    let items: Vec<&RawValue> = serde_json::from_str(list).ok()?;
    let place = text.substr_range(list)?;
    let head = format!("{}null{}", &text[..place.start], &text[place.end..]);
    Some((head, items.into_iter().map(RawValue::get).collect()))
}

/// Does the same as `cut_json` for a List whose items each start with a dash on a new line.
fn cut_yaml(text: &str) -> Option<(String, Vec<&str>)> {
    static ITEMS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?mR)^items: *$").expect("a valid pattern"));
    // An item with an anchor may be needed to read a later one.
    static ANCHOR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)([:-]\s+|[\[{,]\s*|\n\s*|!\w+\s+)&[\w.-]").expect("a valid pattern"));
    let start = ITEMS.find(text)?.end();
    if ANCHOR.is_match(text) {
        return None;
    }
    let (mut starts, mut end, mut dash_column) = (Vec::new(), start, None);
    for line in text[start..].split_inclusive('\n') {
        let content = line.trim_start_matches(' ');
        let column = line.len() - content.len();
        let is_dash = content.strip_prefix('-').is_some_and(|rest| rest.starts_with([' ', '\r', '\n']));
        if !content.trim().is_empty() && !content.starts_with('#') {
            match column.cmp(dash_column.get_or_insert(column)) {
                std::cmp::Ordering::Equal if is_dash => starts.push(end),
                std::cmp::Ordering::Greater => {}
                _ => break,
            }
        }
        end += line.len();
    }
    let ends = starts.iter().skip(1).copied().chain([end]);
    let items = starts.iter().zip(ends).map(|(&start, end)| &text[start..end]).collect();
    Some((format!("{}\n{}", &text[..start], &text[end..]), items))
}
