//! The line on which each value of a document stands.

use json_patch::jsonptr::Pointer;

/// The line of a value, and the lines of the values inside it. A field stands on the line of its key.
#[derive(Clone, Debug)]
pub struct Lines {
    pub line: u32,
    /// The values inside. A list's items have no key. A mapping's are sorted, and of equal keys the last counts, as in
    /// the value.
    children: Vec<(Box<str>, Lines)>,
}

impl Lines {
    /// Starts a value on this line.
    pub fn at(line: u32) -> Self {
        Self { line, children: Vec::new() }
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

    /// Finds the value at a JSON pointer, or at as much of the pointer as the document has.
    pub fn find(&self, pointer: &str) -> &Self {
        let mut found = self;
        for token in Pointer::parse(pointer).into_iter().flat_map(Pointer::tokens) {
            let name = token.decoded();
            let item =
                name.parse().ok().and_then(|index: usize| found.children.get(index)).filter(|(key, _)| key.is_empty());
            let up_to_name = || &found.children[..found.children.partition_point(|(key, _)| **key <= *name)];
            match item.or_else(|| up_to_name().last().filter(|(key, _)| **key == *name)) {
                Some((_, child)) => found = child,
                None => break,
            }
        }
        found
    }
}
