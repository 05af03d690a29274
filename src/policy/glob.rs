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
    steps_per_character: u64,
}

impl Glob {
    /// Whether the whole text matches the pattern.
    pub fn matches(&self, text: &str) -> bool {
        self.matcher.matches(text)
    }

    /// The most steps that matching takes for each character of a text.
    pub fn steps_per_character(&self) -> u64 {
        self.steps_per_character
    }

    /// The pattern as the policy spells it.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl From<String> for Glob {
    fn from(text: String) -> Self {
        // The part after a `*` is tried again at each character.
        let steps_per_character = text.split('*').skip(1).map(str::len).max().unwrap_or(0) as u64 + 1;
        Self { matcher: WildMatch::new(&text), text, steps_per_character }
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.text
    }
}
