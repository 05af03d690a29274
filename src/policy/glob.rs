//! Patterns in a policy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// The most characters that a pattern may have.
pub const LONGEST_GLOB: usize = 512;

/// A pattern in which `*` stands for any text, `/` included, and `?` for one character.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String", into = "String")]
#[schemars(with = "String", extend("minLength" = 1, "maxLength" = LONGEST_GLOB))]
pub struct Glob {
    text: String,
    matcher: WildMatch,
}

impl Glob {
    /// Whether the whole text matches the pattern.
    pub fn matches(&self, text: &str) -> bool {
        self.matcher.matches(text)
    }

    /// The pattern as the policy spells it.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl From<String> for Glob {
    fn from(text: String) -> Self {
        Self { matcher: WildMatch::new(&text), text }
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.text
    }
}
