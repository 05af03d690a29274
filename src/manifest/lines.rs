//! The line on which each value of a document stands.

use json_patch::jsonptr::Pointer;
use serde::Serialize;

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
    /// The values inside. A list's items have no key. A mapping's are sorted, and of equal keys the last counts, as in
    /// the value.
    children: Vec<(Box<str>, Lines)>,
}

impl Lines {
    /// Starts a value at this position.
    pub fn at(position: Position) -> Self {
        Self { position, children: Vec::new() }
    }

    /// Adds an item or a field.
    pub fn push(&mut self, key: &str, child: Self) {
        self.children.push((key.into(), child));
    }

    /// Takes over the fields of a mapping that is merged into this one.
    pub fn adopt(&mut self, other: Self) {
        self.children.extend(other.children);
    }

    /// Ends a list, after its last item.
    pub fn end_list(&mut self) {
        self.children.shrink_to_fit();
    }

    /// Ends a mapping after its last field, and sorts the fields for `find`.
    pub fn end_mapping(&mut self) {
        self.children.shrink_to_fit();
        self.children.sort_by(|a, b| a.0.cmp(&b.0));
    }

    /// The lines of a list's items.
    pub fn into_items(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        self.children.into_iter().map(|(_, item)| item)
    }

    /// The lines of one item of a list.
    pub fn item(&self, index: usize) -> Option<&Self> {
        self.children.get(index).filter(|(key, _)| key.is_empty()).map(|(_, item)| item)
    }

    /// The lines of one field of a mapping.
    pub fn field(&self, name: &str) -> Option<&Self> {
        let up_to_name = &self.children[..self.children.partition_point(|(key, _)| **key <= *name)];
        up_to_name.last().filter(|(key, _)| **key == *name).map(|(_, field)| field)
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
