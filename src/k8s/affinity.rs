//! Required node affinity, matched as the scheduler matches it.

use serde::Deserialize;

use super::lenient::{List, Mapping, Text, Texts};

/// A pod's `affinity`, of which only the required node affinity is kept.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Affinity<'a> {
    node_affinity: Mapping<NodeAffinity<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct NodeAffinity<'a> {
    required_during_scheduling_ignored_during_execution: Mapping<NodeSelector<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct NodeSelector<'a> {
    node_selector_terms: List<NodeSelectorTerm<'a>>,
}

/// One item of `nodeSelectorTerms`. A node must meet all of its requirements.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct NodeSelectorTerm<'a> {
    pub match_expressions: List<NodeSelectorRequirement<'a>>,
    pub match_fields: List<NodeSelectorRequirement<'a>>,
}

/// One requirement on a node's label or field.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct NodeSelectorRequirement<'a> {
    pub key: Text<'a>,
    operator: Text<'a>,
    values: Texts<'a>,
}

impl<'a> Affinity<'a> {
    /// The terms, of which a node must match one. `None` means that any node will do.
    pub fn terms(&self) -> Option<impl Iterator<Item = &NodeSelectorTerm<'a>>> {
        Some(self.node_affinity.required_during_scheduling_ignored_during_execution.get()?.node_selector_terms.iter())
    }

    /// How many comparisons it can take to match one node.
    pub fn size(&self) -> usize {
        let requirements = |term: &NodeSelectorTerm| -> usize {
            term.match_expressions.iter().chain(term.match_fields.iter()).map(|each| 1 + each.values.len()).sum()
        };
        self.terms().into_iter().flatten().map(|term| 1 + requirements(term)).sum()
    }

    /// Whether the affinity allows the node with this name and these labels.
    pub fn allows<'n>(&self, node_name: &str, label: impl Fn(&str) -> Option<&'n str>) -> bool {
        // An empty term matches no node, and the only field is `metadata.name`.
        let matches = |term: &NodeSelectorTerm| {
            !(term.match_expressions.is_empty() && term.match_fields.is_empty())
                && term.match_fields.iter().all(|field| field.holds_for(Some(node_name)))
                && term.match_expressions.iter().all(|each| each.holds_for(label(&each.key)))
        };
        self.terms().is_none_or(|mut terms| terms.any(matches))
    }
}

impl NodeSelectorRequirement<'_> {
    /// The only values that meet the requirement. `None` means that values which it does not list can meet it too.
    pub fn only_values(&self) -> Option<impl Iterator<Item = &str>> {
        (self.operator == "In").then(|| self.values.iter().map(|value| &**value))
    }

    /// Whether a label's value meets the requirement. `None` is a label that the node lacks.
    pub fn holds_for(&self, actual: Option<&str>) -> bool {
        let values = &self.values;
        let is_listed = || actual.is_some_and(|actual| values.iter().any(|value| *value == actual));
        let numbers = || Some((actual?.parse::<i64>().ok()?, values.first()?.parse::<i64>().ok()?));
        match &*self.operator {
            "In" => is_listed(),
            "NotIn" => !is_listed(),
            "Exists" => actual.is_some(),
            "DoesNotExist" => actual.is_none(),
            "Gt" => numbers().is_some_and(|(actual, bound)| actual > bound),
            "Lt" => numbers().is_some_and(|(actual, bound)| actual < bound),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn terms_match_as_in_the_scheduler() {
        let labels = |key: &str| (key == "count").then_some("4");
        let label =
            |key, operator, value| json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]});
        let named = |name| json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]});
        for (terms, expected) in [
            (json!([label("count", "In", "4")]), true),
            (json!([label("count", "NotIn", "4")]), false),
            (json!([label("zone", "NotIn", "a")]), true),
            (json!([label("zone", "Exists", "")]), false),
            (json!([label("zone", "DoesNotExist", "")]), true),
            (json!([label("count", "Gt", "3")]), true),
            (json!([label("count", "Lt", "4")]), false),
            (json!([named("other")]), false),
            (json!([named("other"), named("node")]), true),
            (json!([{}]), false),
        ] {
            let value = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
            assert_eq!(Affinity::deserialize(&value).unwrap().allows("node", labels), expected, "{terms}");
        }
        assert!(Affinity::default().allows("node", labels));
    }
}
