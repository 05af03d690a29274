//! Paged lists. The next page is fetched while the caller works on this one, and no more are held.

use std::fmt;

use futures_util::io::copy_buf;
use kube::api::ListParams;
use kube::core::{ListMeta, Request};
use serde::Deserializer;
use serde::de::{DeserializeOwned, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::cluster_reader::ClusterReader;
use super::collection::Collection;
use super::error::ReadError;

/// The JSON of each object of a page, for the caller to borrow from.
pub type Page<'a> = [&'a RawValue];

/// Reads a page's items. Its metadata comes before them, and is handed over at once.
struct Items<F>(F);

impl<'de, F: FnMut(ListMeta)> Visitor<'de> for Items<F> {
    type Value = Vec<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut items = None;
        while let Some(field) = fields.next_key()? {
            match field {
                "metadata" => (self.0)(fields.next_value()?),
                "items" => items = Some(fields.next_value::<Option<_>>()?.unwrap_or_default()),
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        items.ok_or(Error::missing_field("items"))
    }
}

impl ClusterReader {
    /// Lists a collection, and hands over one page at a time.
    pub async fn pages(
        &self,
        kind: &Collection,
        mut take: impl AsyncFnMut(&Page) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let Some((path, mut text)) = self.first_page(kind).await? else { return Ok(()) };
        let mut done = 0;
        loop {
            let (mut next, mut remaining) = (None, 0);
            let fetch_next = |metadata: ListMeta| {
                remaining = metadata.remaining_item_count.unwrap_or(0).unsigned_abs();
                next = metadata.continue_.filter(|token| !token.is_empty()).map(|token| {
                    let (reader, kind, path) = (self.clone(), kind.clone(), path.to_owned());
                    tokio::spawn(async move { reader.page(&kind, &path, Some(token)).await })
                });
            };
            let items = serde_json::Deserializer::from_str(&text).deserialize_map(Items(fetch_next));
            let items = items.map_err(|_| self.unreadable())?;
            take(&items).await?;
            done += items.len() as u64;
            let Some(next) = next else { return Ok(()) };
            (self.progress)(&kind.plural, done, done + remaining);
            text = next.await.map_err(|_| self.unreadable())??;
        }
    }

    /// Lists a collection, and decodes one object at a time.
    pub async fn each<T: DeserializeOwned>(&self, kind: &Collection, mut take: impl FnMut(T)) -> Result<(), ReadError> {
        self.pages(kind, async |page| {
            page.iter()
                .try_for_each(|item| serde_json::from_str(item.get()).map(&mut take))
                .map_err(|_| self.unreadable())
        })
        .await
    }

    /// Lists a collection whole.
    pub async fn all<T: DeserializeOwned>(&self, kind: &Collection) -> Result<Vec<T>, ReadError> {
        let mut all = Vec::new();
        self.each(kind, |object| all.push(object)).await.map(|()| all)
    }

    async fn first_page<'k>(&self, kind: &'k Collection) -> Result<Option<(&'k str, String)>, ReadError> {
        for path in &kind.paths {
            match self.page(kind, path, None).await {
                Err(error) if error.has_code(404) && kind.is_optional => {}
                // Rights are checked first, so a refusal does not mean that the API is there.
                Err(error) if error.has_code(403) && kind.is_optional && self.lacks_api_of(path).await => {}
                Err(error) if error.has_code(404) => return Err(self.unreadable()),
                page => return Ok(Some((path, page?))),
            }
        }
        Ok(None)
    }

    async fn lacks_api_of(&self, path: &str) -> bool {
        let version = path.trim_start_matches("/apis/").rsplit_once('/').map_or("", |(version, _)| version);
        self.run(self.client.list_api_group_resources(version)).await.is_err_and(|error| error.has_code(404))
    }

    async fn page(&self, kind: &Collection, path: &str, token: Option<String>) -> Result<String, ReadError> {
        let fetch = async |continue_token| {
            let (label_selector, field_selector) = (kind.labels.clone(), kind.fields.clone());
            let parameters = ListParams {
                label_selector,
                field_selector,
                limit: Some(kind.page_size),
                continue_token,
                ..Default::default()
            };
            let list = if kind.is_metadata_only { Request::list_metadata } else { Request::list };
            let request = list(&Request::new(path), &parameters).map_err(kube::Error::BuildRequest)?;
            // The body is read as a stream, because `request_text` would hold three copies of the page.
            let mut body = Vec::new();
            copy_buf(self.client.request_stream(request).await?, &mut body).await.map_err(kube::Error::ReadEvents)?;
            String::from_utf8(body).map_err(kube::Error::FromUtf8)
        };
        match self.run(fetch(token)).await {
            // The list's revision has expired. The refusal has a token that goes on from the same object, at the
            // present revision.
            Err(ReadError::Refused(status)) if status.code == 410 => {
                match status.metadata.as_ref().and_then(|list| list.continue_.clone()).filter(|token| !token.is_empty())
                {
                    Some(token) => self.run(fetch(Some(token))).await,
                    None => Err(ReadError::Refused(status)),
                }
            }
            page => page,
        }
    }
}
