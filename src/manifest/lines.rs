//! The line on which each value of a document stands.

use json_patch::jsonptr::Pointer;
use serde::Serialize;

use super::stable_hash::stable_hash;

/// What stands for the key of a list's item.
const NO_KEY: u64 = 0;

/// Where a key or a value starts, and the column after its first word. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Position {
    pub line: u32,
    #[serde(skip)]
    pub column: u16,
    #[serde(skip)]
    pub end_column: u16,
}

impl Position {
    /// The first character of a line.
    pub fn start_of(line: u32) -> Self {
        Self { line, column: 1, end_column: 2 }
    }
}

/// The position of a value, and those of the values inside it. A field stands where its key does.
#[derive(Clone, Debug)]
pub struct Lines {
    pub position: Position,
    /// The values inside, each with the hash of its key, which is much cheaper than a copy. A mapping's are sorted, and
    /// of equal keys the last counts, as in the value.
    children: Vec<(u64, Lines)>,
}

impl Lines {
    /// Starts a value at this position.
    pub fn at(position: Position) -> Self {
        Self { position, children: Vec::new() }
    }

    /// Adds an item of a list.
    pub fn push_item(&mut self, item: Self) {
        self.children.push((NO_KEY, item));
    }

    /// Adds a field of a mapping.
    pub fn push_field(&mut self, key: &str, field: Self) {
        self.children.push((stable_hash(key), field));
    }

    /// Takes over the fields of a mapping that is merged into this one.
    pub fn adopt(&mut self, other: Self) {
        self.children.extend(other.children);
    }

    /// Ends a mapping after its last field, and sorts the fields for `find`.
    pub fn end_mapping(&mut self) {
        self.children.sort_by_key(|(key, _)| *key);
    }

    /// The lines of a list's items.
    pub fn into_items(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        self.children.into_iter().map(|(_, item)| item)
    }

    /// The lines of one item of a list.
    pub fn item(&self, index: usize) -> Option<&Self> {
        self.children.get(index).filter(|(key, _)| *key == NO_KEY).map(|(_, item)| item)
    }

    /// The lines of one field of a mapping.
    pub fn field(&self, name: &str) -> Option<&Self> {
        let name = stable_hash(name);
        let up_to_name = &self.children[..self.children.partition_point(|(key, _)| *key <= name)];
        up_to_name.last().filter(|(key, _)| *key == name).map(|(_, field)| field)
    }

    /// Finds the value at a JSON pointer, or at as much of the pointer as the document has.
    pub fn find(&self, pointer: &str) -> &Self {
        let mut found = self;
        for token in Pointer::parse(pointer).into_iter().flat_map(Pointer::tokens) {
            let name = token.decoded();
            match name.parse().ok().and_then(|index| found.item(index)).or_else(|| found.field(&name)) {
                Some(child) => found = child,
                None => break,
            }
        }
        found
    }
}
