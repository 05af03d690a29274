//! Required node affinity, matched as the scheduler matches it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::lenient::{List, Object, Text};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Affinity<'a> {
    node_affinity: Object<NodeAffinity<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct NodeAffinity<'a> {
    required_during_scheduling_ignored_during_execution: Object<NodeSelector<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct NodeSelector<'a> {
    node_selector_terms: List<Term<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Term<'a> {
    match_expressions: List<Requirement<'a>>,
    match_fields: List<Requirement<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Requirement<'a> {
    key: Text<'a>,
    operator: Text<'a>,
    values: Option<Vec<Text<'a>>>,
}

impl Affinity<'_> {
    /// How many comparisons one node can cost.
    pub fn size(&self) -> usize {
        let terms = self.node_affinity.required_during_scheduling_ignored_during_execution.node_selector_terms.iter();
        let cost = |requirement: &Requirement| 1 + requirement.values.as_ref().map_or(0, Vec::len);
        terms
            .map(|term| 1 + term.match_expressions.iter().chain(term.match_fields.iter()).map(cost).sum::<usize>())
            .sum()
    }

    pub fn allows(&self, node_name: &str, labels: &BTreeMap<String, String>) -> bool {
        let required = self.node_affinity.required_during_scheduling_ignored_during_execution.get();
        required.is_none_or(|selector| selector.node_selector_terms.iter().any(|term| term.matches(node_name, labels)))
    }
}

impl Term<'_> {
    fn matches(&self, node_name: &str, labels: &BTreeMap<String, String>) -> bool {
        // An empty term matches no node, and the only field is `metadata.name`.
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && self.match_fields.iter().all(|field| field.holds_for(Some(node_name)))
            && self.match_expressions.iter().all(|label| label.holds_for(labels.get(&*label.key).map(String::as_str)))
    }
}

impl Requirement<'_> {
    fn holds_for(&self, actual: Option<&str>) -> bool {
        let values = self.values.as_deref().unwrap_or_default();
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
        let labels = BTreeMap::from([("count".to_owned(), "4".to_owned())]);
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
            assert_eq!(Affinity::deserialize(&value).unwrap().allows("node", &labels), expected, "{terms}");
        }
        assert!(Affinity::default().allows("node", &labels));
    }
}
