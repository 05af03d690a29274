//! Builds a JSON value with line numbers from YAML events. Anchors, merge keys and duplicates work as in kubectl.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, Span, StrInput};

use super::lines::{Lines, Position};
use super::scalar;

const DEEPEST: usize = 200;
/// A longer list is data, and could take gigabytes.
const MOST_LIST_ITEMS: usize = 1_000_000;
/// About what a value costs in memory, beside its text.
const VALUE_BYTES: usize = 128;

/// Why a text is not YAML, and on which line.
pub struct SyntaxError {
    pub line: u32,
    pub cause: String,
    /// Whether the text is a template, which becomes YAML only when it is rendered.
    pub is_template: bool,
}

/// One document, as its value and the lines of that value.
#[derive(Clone)]
pub struct Tree {
    pub value: Value,
    pub lines: Lines,
    depth: usize,
    bytes: usize,
}

/// How many bytes anchors and aliases may still copy. A few lines of them can stand for gigabytes.
pub struct AliasBudget(AtomicUsize);

impl AliasBudget {
    /// The budget for a text, which grows with its size.
    pub fn for_text(text: &str) -> Self {
        Self(text.len().saturating_mul(64).saturating_add(64 << 20).into())
    }

    fn copy(&self, tree: &Tree, at: Position) -> Result<Tree, SyntaxError> {
        self.0
            .try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(tree.bytes))
            .map_err(|_| syntax_error(at, "aliases repeat too much; write the values out"))?;
        Ok(tree.clone())
    }
}

/// Reads the documents in a text. There is usually one.
pub fn read(text: &str, lines_before: u32, budget: &AliasBudget) -> Result<Vec<Tree>, SyntaxError> {
    let parser = Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false });
    let mut reader = TreeBuilder { parser, lines_before, budget, anchors: HashMap::new() };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(documents),
            (event, at) if event.is_node() => {
                documents.extend(Some(reader.node(event, at, 0)?).filter(|tree| !tree.value.is_null()))
            }
            _ => {}
        }
    }
}

struct TreeBuilder<'t, 'b> {
    parser: Parser<'t, StrInput<'t>>,
    lines_before: u32,
    budget: &'b AliasBudget,
    anchors: HashMap<usize, Tree>,
}

impl<'t> TreeBuilder<'t, '_> {
    fn next(&mut self) -> Result<(Event<'t>, Position), SyntaxError> {
        let start_of = |line: usize| Position::start_of(self.lines_before + line as u32);
        match self.parser.next_event() {
            Some(Ok((event, Span { start, end, .. }))) => {
                let from_one = |column: usize| column.min(usize::from(u16::MAX - 2)) as u16 + 1;
                let column = from_one(start.col());
                let end_column = if end.line() == start.line() { from_one(end.col()) } else { 0 };
                Ok((event, Position { column, end_column: end_column.max(column + 1), ..start_of(start.line()) }))
            }
            Some(Err(error)) => {
                Err(syntax_error(start_of(error.marker().line()), format!("not valid YAML: {}", error.info())))
            }
            None => Err(syntax_error(start_of(1), "not valid YAML: it ends too early")),
        }
    }

    fn node(&mut self, event: Event<'t>, at: Position, depth: usize) -> Result<Tree, SyntaxError> {
        let anchor = event.anchor_id();
        let too_deep = || syntax_error(at, format!("nested more than {DEEPEST} levels deep"));
        if depth > DEEPEST {
            return Err(too_deep());
        }
        let tree = match event {
            Event::Scalar { value, style, tag, .. } => {
                let bytes = VALUE_BYTES + value.len();
                Tree { value: scalar::resolve(value, style, tag.as_deref()), lines: Lines::at(at), depth: 0, bytes }
            }
            Event::SequenceStart { .. } => self.list(at, depth)?,
            Event::MappingStart { .. } => self.mapping(at, depth)?,
            Event::Alias { anchor_id, .. } => {
                let target =
                    self.anchors.get(&anchor_id).ok_or_else(|| syntax_error(at, "an alias inside its own anchor"))?;
                if depth + target.depth > DEEPEST {
                    return Err(too_deep());
                }
                let mut copy = self.budget.copy(target, at)?;
                copy.lines.position = at;
                copy
            }
            _ => return Err(syntax_error(at, "not valid YAML: a value is missing")),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, self.budget.copy(&tree, at)?);
        }
        Ok(tree)
    }

    fn list(&mut self, at: Position, depth: usize) -> Result<Tree, SyntaxError> {
        let (mut items, mut tree) = (Vec::new(), Tree::collection(at));
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => {
                    return Ok(Tree { value: Value::Array(items), ..tree });
                }
                (_, at) if items.len() == MOST_LIST_ITEMS => {
                    return Err(syntax_error(at, format!("a list has more than {MOST_LIST_ITEMS} items")));
                }
                (event, at) => {
                    let item = self.node(event, at, depth + 1)?;
                    tree.weigh(&item);
                    tree.lines.push_item(item.lines);
                    items.push(item.value);
                }
            }
        }
    }

    fn mapping(&mut self, at: Position, depth: usize) -> Result<Tree, SyntaxError> {
        let (mut fields, mut tree) = (Vec::with_capacity(8), Tree::collection(at));
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                tree.lines.end_mapping();
                // The mapping is made at its final size, which halves its memory. Of duplicate keys the last wins.
                let mut mapping = Map::with_capacity(fields.len());
                mapping.extend(fields);
                return Ok(Tree { value: mapping.into(), ..tree });
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = match self.node(event, at, depth + 1)?.value {
                Value::String(key) => key,
                key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                Value::Null => return Err(syntax_error(at, "a key is empty or null")),
                _ => {
                    return Err(syntax_error(
                        at,
                        "a key must be text; if this is a template's {{ ... }}, render it first",
                    ));
                }
            };
            let (event, value_at) = self.next()?;
            let mut field = self.node(event, value_at, depth + 1)?;
            tree.weigh(&field);
            tree.bytes += key.len();
            if is_merge {
                merge(&mut fields, &mut tree.lines, field.value, field.lines)?;
            } else {
                field.lines.position = at;
                tree.lines.push_field(&key, field.lines);
                fields.push((key, field.value));
            }
        }
    }
}

/// Applies a merge key. As in kubectl, merged keys overwrite those written above the `<<`, and the first of several
/// sources wins.
fn merge(
    fields: &mut Vec<(String, Value)>,
    lines: &mut Lines,
    source: Value,
    source_lines: Lines,
) -> Result<(), SyntaxError> {
    match source {
        Value::Object(more) => {
            fields.extend(more);
            lines.adopt(source_lines);
            Ok(())
        }
        Value::Array(variable_sources) => {
            let variable_sources = variable_sources.into_iter().zip(source_lines.into_items());
            variable_sources.rev().try_for_each(|(source, source_lines)| merge(fields, lines, source, source_lines))
        }
        _ => Err(syntax_error(source_lines.position, "<< merges a mapping, or a list of mappings")),
    }
}

impl Tree {
    fn collection(at: Position) -> Self {
        Self { value: Value::Null, lines: Lines::at(at), depth: 1, bytes: VALUE_BYTES }
    }

    /// The first item of a list, as a document of its own.
    pub fn into_first_item(mut self) -> Option<Self> {
        let value = self.value.as_array_mut()?.first_mut()?.take();
        Some(Self { value, lines: self.lines.into_items().next()?, ..self })
    }

    fn weigh(&mut self, child: &Self) {
        self.depth = self.depth.max(child.depth + 1);
        self.bytes += child.bytes;
    }
}

fn syntax_error(at: Position, cause: impl Into<String>) -> SyntaxError {
    SyntaxError { line: at.line, cause: cause.into(), is_template: false }
}
