//! A second `kubectl apply` of a bare Pod tries to undo our changes, and the API server refuses that.
//! So an update gets the stored pod's GPU variables and tolerations back. It never gets anything new.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::value::RawValue;
use strum::VariantArray;

use super::mutations::MOST_REMOVALS;
use super::patch::{self, PatchOperation};
use crate::k8s::{List, Mapping, Metadata, Named, Text, Toleration, Variable};

/// The most text that is copied back. It bounds the answer, and is enough for our variables in 6,000 containers.
const MOST_COPIED_BYTES: usize = 1 << 20;

/// A pod whose entries stay JSON text, because those that go back have fields that the view leaves out.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct RawPod<'a> {
    pub metadata: Mapping<Metadata<'a>>,
    spec: Mapping<RawSpec<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RawSpec<'a> {
    init_containers: List<RawContainer<'a>>,
    containers: List<RawContainer<'a>>,
    tolerations: RawList<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct RawContainer<'a> {
    name: Text<'a>,
    env: RawList<'a>,
}

/// A list that stays JSON text. The API server writes both pods alike, so equal entries have equal text.
#[derive(Default, Deserialize)]
struct RawList<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> RawList<'a> {
    fn text(&self) -> &'a str {
        self.0.map_or("[]", RawValue::get)
    }

    fn entries(&self) -> Vec<&'a str> {
        let entries: Vec<&RawValue> = serde_json::from_str(self.text()).unwrap_or_default();
        entries.into_iter().map(RawValue::get).collect()
    }
}

/// Returns the patch that puts back what an update would undo. It is empty if there is too much to put back, and the
/// API server then refuses the update, as it would without us.
pub fn carry_over(new: &RawPod, old: &RawPod) -> Vec<PatchOperation> {
    let mut restorer = Restorer { operations: Vec::new(), bytes_left: MOST_COPIED_BYTES };
    let outcome = new.spec.get().and_then(|spec| restorer.restore(spec, &old.spec));
    outcome.map_or_else(Vec::new, |()| restorer.operations)
}

struct Restorer {
    operations: Vec<PatchOperation>,
    bytes_left: usize,
}

impl Restorer {
    fn restore(&mut self, new: &RawSpec, old: &RawSpec) -> Option<()> {
        for (list, new, old) in [
            ("initContainers", &new.init_containers, &old.init_containers),
            ("containers", &new.containers, &old.containers),
        ] {
            let stored: HashMap<_, _> = old.iter().map(|container| (&*container.name, &container.env)).collect();
            for (index, container) in new.indexed() {
                if let Some(env) = stored.get(&*container.name).filter(|env| env.text() != container.env.text()) {
                    self.restore_env(&format!("/spec/{list}/{index}/env"), &container.env.entries(), &env.entries())?;
                }
            }
        }
        let tolerations = new.tolerations.entries();
        let kept: HashSet<_> = tolerations.iter().map(|toleration| identity(toleration)).collect();
        let missing = old.tolerations.entries().into_iter().filter(|toleration| !kept.contains(&identity(toleration)));
        let missing = missing.map(|toleration| self.copy(toleration)).collect::<Option<Vec<_>>>()?;
        patch::append(&mut self.operations, "/spec/tolerations", tolerations.is_empty(), missing);
        Some(())
    }

    /// Puts each entry back in its place, because the API server compares the order too.
    fn restore_env(&mut self, path: &str, new: &[&str], old: &[&str]) -> Option<()> {
        if !new.iter().filter(|entry| !is_ours(entry)).eq(old.iter().filter(|entry| !is_ours(entry))) {
            return Some(());
        }
        if new.is_empty() {
            let entries = old.iter().map(|entry| self.copy(entry)).collect::<Option<Vec<_>>>()?;
            patch::append(&mut self.operations, path, true, entries);
            return Some(());
        }
        if [new, old].iter().any(|entries| entries.iter().filter(|entry| is_ours(entry)).count() > MOST_REMOVALS) {
            return None;
        }
        for (index, _) in new.iter().enumerate().rev().filter(|(_, entry)| is_ours(entry)) {
            self.operations.push(patch::remove(format!("{path}/{index}")));
        }
        for (index, entry) in old.iter().enumerate().filter(|(_, entry)| is_ours(entry)) {
            let entry = self.copy(entry)?;
            self.operations.push(patch::add(format!("{path}/{index}"), entry));
        }
        Some(())
    }

    fn copy<'a>(&mut self, entry: &'a str) -> Option<&'a RawValue> {
        self.bytes_left = self.bytes_left.checked_sub(entry.len())?;
        serde_json::from_str(entry).ok()
    }
}

fn is_ours(entry: &str) -> bool {
    Variable::VARIANTS.iter().any(|variable| entry.contains(variable.name()))
        && serde_json::from_str::<Named>(entry).is_ok_and(|entry| Variable::named(&entry.name).is_some())
}

/// All fields of a toleration but `tolerationSeconds`, which an update may change.
fn identity(toleration: &str) -> [String; 4] {
    let Toleration { key, operator, value, effect } = serde_json::from_str(toleration).unwrap_or_default();
    [key, operator, value, effect].map(|field| field.to_string())
}
