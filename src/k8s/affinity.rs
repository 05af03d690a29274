//! Required node affinity, matched as the scheduler matches it.

use serde::Deserialize;

use super::lenient::{List, Mapping, Text, Texts};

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
    node_selector_terms: List<Term<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Term<'a> {
    pub match_expressions: List<Requirement<'a>>,
    pub match_fields: List<Requirement<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Requirement<'a> {
    pub key: Text<'a>,
    operator: Text<'a>,
    values: Texts<'a>,
}

impl<'a> Affinity<'a> {
    /// A node must match one of them. Nothing if any node will do.
    pub fn terms(&self) -> Option<impl Iterator<Item = &Term<'a>>> {
        Some(self.node_affinity.required_during_scheduling_ignored_during_execution.get()?.node_selector_terms.iter())
    }

    /// How many comparisons one node can cost.
    pub fn size(&self) -> usize {
        let requirements = |term: &Term| -> usize {
            term.match_expressions.iter().chain(term.match_fields.iter()).map(|each| 1 + each.values.len()).sum()
        };
        self.terms().into_iter().flatten().map(|term| 1 + requirements(term)).sum()
    }

    pub fn allows<'n>(&self, node_name: &str, label: impl Fn(&str) -> Option<&'n str>) -> bool {
        // An empty term matches no node, and the only field is `metadata.name`.
        let matches = |term: &Term| {
            !(term.match_expressions.is_empty() && term.match_fields.is_empty())
                && term.match_fields.iter().all(|field| field.holds_for(Some(node_name)))
                && term.match_expressions.iter().all(|each| each.holds_for(label(&each.key)))
        };
        self.terms().is_none_or(|mut terms| terms.any(matches))
    }
}

impl Requirement<'_> {
    /// The values, if it holds for no others.
    pub fn only_values(&self) -> Option<impl Iterator<Item = &str>> {
        (self.operator == "In").then(|| self.values.iter().map(|value| &**value))
    }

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
