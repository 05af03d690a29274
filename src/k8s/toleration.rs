//! Taints and tolerations, matched as the scheduler matches them.

use std::fmt;

use k8s_openapi::api::core::v1 as api;
use serde::Deserialize;

use super::lenient::Text;
use crate::text::printable;

/// A node's taint. The effect stays text, because a node in a manifest may have any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Taint {
    /// Whether the scheduler keeps pods off the node, rather than preferring other nodes.
    pub fn blocks(&self) -> bool {
        self.effect != "PreferNoSchedule"
    }
}

impl From<api::Taint> for Taint {
    fn from(taint: api::Taint) -> Self {
        Self { key: taint.key, value: taint.value.unwrap_or_default(), effect: taint.effect }
    }
}

/// A taint prints as `kubectl taint` spells it.
impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        f.write_str(&printable(&format!("{}{equals}{}:{}", self.key, self.value, self.effect)))
    }
}

/// A pod's toleration. The operator stays text, because new ones appear, and we see unknown ones before they are
/// refused.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Toleration<'a> {
    pub key: Text<'a>,
    pub operator: Text<'a>,
    pub value: Text<'a>,
    pub effect: Text<'a>,
}

impl Toleration<'_> {
    /// Whether the toleration matches the taint.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.addresses(&taint.key, &taint.effect) && self.accepts(&taint.value)
    }

    /// Whether the toleration is about taints of this key and effect, whatever their value.
    pub fn addresses(&self, key: &str, effect: &str) -> bool {
        (self.key == key || (self.key.is_empty() && self.accepts_any_value()))
            && (self.effect == effect || self.effect.is_empty())
    }

    /// Whether the toleration matches a taint of its key whatever the taint's value.
    pub fn accepts_any_value(&self) -> bool {
        self.operator == "Exists"
    }

    /// Whether the toleration matches a taint of its key that has this value.
    pub fn accepts(&self, taint_value: &str) -> bool {
        let numbers = || Some((taint_value.parse::<i64>().ok()?, self.value.parse::<i64>().ok()?));
        match &*self.operator {
            "Exists" => true,
            "" | "Equal" => self.value == taint_value,
            "Gt" => numbers().is_some_and(|(taint, bound)| taint > bound),
            "Lt" => numbers().is_some_and(|(taint, bound)| taint < bound),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tolerations_match_as_in_the_scheduler() {
        let taint = Taint { key: "gpu".into(), value: "8".into(), effect: "NoSchedule".into() };
        for (key, operator, value, effect, expected) in [
            ("", "Exists", "", "", true),
            ("", "Exists", "", "NoExecute", false),
            ("", "", "", "", false),
            ("gpu", "", "", "", false),
            ("gpu", "", "8", "", true),
            ("gpu", "Equal", "8", "PreferNoSchedule", false),
            ("GPU", "Exists", "", "", false),
            ("gpu", "Gt", "4", "NoSchedule", true),
            ("gpu", "Lt", "4", "NoSchedule", false),
            ("gpu", "Gt", "four", "", false),
            ("gpu", "Like", "8", "", false),
        ] {
            let toleration =
                Toleration { key: key.into(), operator: operator.into(), value: value.into(), effect: effect.into() };
            assert_eq!(toleration.tolerates(&taint), expected, "{toleration:?}");
        }
    }
}
