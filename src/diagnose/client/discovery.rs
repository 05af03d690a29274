//! Which kinds a cluster serves. Every user may ask that.

use futures_util::future::try_join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;

use super::cluster_reader::ClusterReader;
use super::error::ReadError;
use crate::k8s::names;

impl ClusterReader {
    /// The namespaced kinds of one API version, such as `ray.io/v1`. An API that is absent or down has none.
    pub async fn namespaced_kinds(&self, api_version: &str) -> Result<Vec<APIResource>, ReadError> {
        // The version can come from an owner reference, which anyone can write, and it becomes part of a URL.
        if !api_version.splitn(2, '/').all(names::is_object_name) {
            return Ok(Vec::new());
        }
        let list = match api_version.contains('/') {
            true => self.run(self.client.list_api_group_resources(api_version)).await,
            false => self.run(self.client.list_core_api_resources(api_version)).await,
        };
        match list {
            Ok(list) => {
                Ok(list.resources.into_iter().filter(|one| one.namespaced && !one.name.contains('/')).collect())
            }
            Err(ReadError::Refused(_)) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    /// The kinds of custom resources that kubectl knows by this word, each with its API version.
    pub async fn custom_kinds(&self, word: &str, group: Option<&str>) -> Result<Vec<(String, APIResource)>, ReadError> {
        let is_meant = |kind: &APIResource| {
            let mut names = [&kind.name, &kind.kind].into_iter().chain(kind.short_names.iter().flatten());
            names.any(|name| name.eq_ignore_ascii_case(word))
        };
        let groups = self.run(self.client.list_api_groups()).await?.groups.into_iter();
        let groups = groups.filter(|one| one.name.contains('.') && group.is_none_or(|group| group == one.name));
        let searches = groups.map(async |group| {
            // A group's kinds need not all have its preferred version.
            for version in group.preferred_version.into_iter().chain(group.versions) {
                if let Some(kind) = self.namespaced_kinds(&version.group_version).await?.into_iter().find(is_meant) {
                    return Ok(Some((version.group_version, kind)));
                }
            }
            Ok::<_, ReadError>(None)
        });
        Ok(try_join_all(searches).await?.into_iter().flatten().collect())
    }
}
