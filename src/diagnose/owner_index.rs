//! Follows owner references from a pod up to the object that a person made, such as a CronJob or a RayJob.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use serde::Deserialize;

use super::client::{ClusterReader, Collection, Page, ReadError, UnlessForbidden};
use super::owner::Workload;
use super::report::Gaps;
use crate::k8s::{Mapping, Metadata, WorkloadKind};

/// Owner references can form a circle, so no more than this many are followed.
const LONGEST_CHAIN: usize = 8;

/// An object that owns others. Kinds of different API groups can have one name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Owner {
    api_version: String,
    workload: Workload,
}

impl Owner {
    fn of(object: &Metadata) -> Option<Self> {
        let (reference, workload) = (object.controller()?, Workload::of(object));
        let api_version = if workload.kind == "Rollout" { "argoproj.io/v1alpha1" } else { &reference.api_version };
        Some(Self { api_version: api_version.to_owned(), workload })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct MetadataOnly<'a> {
    metadata: Mapping<Metadata<'a>>,
}

/// The controllers of the objects that own pods. Each kind is listed once in each namespace where a pod leads to it.
#[derive(Default)]
pub struct OwnerIndex {
    controllers: BTreeMap<Owner, Owner>,
    /// The API version and kind of what the caller has listed in every namespace.
    listed_everywhere: BTreeSet<(String, String)>,
    /// The API version, kind and namespace of each list that was made here.
    listed: BTreeSet<(String, String, String)>,
    kinds: BTreeMap<String, Vec<APIResource>>,
}

impl OwnerIndex {
    /// Promises that every object of this kind is given to `record`, so that it is not listed again.
    pub fn expect_all(&mut self, kind: WorkloadKind) {
        self.listed_everywhere.insert((kind.api_version(), kind.name().to_owned()));
    }

    /// Remembers an object's controller, if it has one.
    pub fn record(&mut self, api_version: &str, kind: &str, object: &Metadata) {
        if let Some(controller) = Owner::of(object) {
            let workload = Workload::new(&object.namespace, kind, &object.name);
            self.controllers.insert(Owner { api_version: api_version.to_owned(), workload }, controller);
        }
    }

    /// The owners of an object, from the nearest to the top. The list is empty if nothing controls the object.
    pub async fn owners(
        &mut self,
        reader: &ClusterReader,
        object: &Metadata<'_>,
        gaps: &mut Gaps,
    ) -> Result<Vec<Workload>, ReadError> {
        let (mut owners, mut next) = (Vec::new(), Owner::of(object));
        while let Some(owner) = next.filter(|_| owners.len() < LONGEST_CHAIN) {
            self.list_kind_of(reader, &owner, gaps).await?;
            next = self.controllers.get(&owner).cloned();
            owners.push(owner.workload);
        }
        Ok(owners)
    }

    async fn list_kind_of(&mut self, reader: &ClusterReader, owner: &Owner, gaps: &mut Gaps) -> Result<(), ReadError> {
        let Owner { api_version, workload: Workload { namespace, kind, .. } } = owner;
        if self.listed_everywhere.iter().any(|listed| (&listed.0, &listed.1) == (api_version, kind))
            || !self.listed.insert((api_version.clone(), kind.clone(), namespace.clone()))
        {
            return Ok(());
        }
        if !self.kinds.contains_key(api_version) {
            self.kinds.insert(api_version.clone(), reader.namespaced_kinds(api_version).await?);
        }
        let Some(served) = self.kinds[api_version].iter().find(|served| served.kind == *kind) else { return Ok(()) };
        let collection = Collection::at(api_version, &served.name, Some(namespace)).metadata_only();
        let record = async |page: &Page| {
            for object in page.iter().filter_map(|item| serde_json::from_str::<MetadataOnly>(item.get()).ok()) {
                self.record(api_version, kind, &object.metadata);
            }
            Ok(())
        };
        if reader.pages(&collection, record).await.unless_forbidden()?.is_none() {
            let plural = &collection.plural;
            gaps.note_imprecision(format!("You may not list {plural}, so it is not known what owns them."));
        }
        Ok(())
    }
}
