//! The AdmissionReview that we receive, borrowed from its body.
//!
//! A review is decoded in one pass. The API server writes the request's header before its objects, so the header
//! chooses the view that the objects are read with. A review in another order is read again.

use serde::Deserialize;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess};

use super::endpoint::Endpoint;
use super::reviewed_object::{ObjectView, ReviewedObject};
use crate::diagnose::Workload;
use crate::k8s::{FieldReader, Mapping, ReadFields, Text, WorkloadKind, with_item_limit};
use crate::rules::checked_label;
use crate::text::{Quoted, clip, printable};

/// The API version of reviews and of their answers.
pub const REVIEW_API_VERSION: &str = "admission.k8s.io/v1";
/// The kind of reviews and of their answers.
pub const REVIEW_KIND: &str = "AdmissionReview";

/// The `request` of an AdmissionReview.
#[derive(Default)]
pub struct AdmissionRequest<'a> {
    pub header: RequestHeader<'a>,
    pub object: ReviewedObject<'a>,
    pub old_object: ReviewedObject<'a>,
}

/// The fields of a request that say what it is about.
#[derive(Default)]
pub struct RequestHeader<'a> {
    pub uid: Text<'a>,
    pub kind: Mapping<GroupKind<'a>>,
    pub sub_resource: Text<'a>,
    pub namespace: Text<'a>,
    pub operation: Text<'a>,
    pub user_info: Mapping<UserInfo<'a>>,
    pub dry_run: Text<'a>,
}

/// The type of the object under review.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct GroupKind<'a> {
    group: Text<'a>,
    pub kind: Text<'a>,
}

/// Who made the request.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct UserInfo<'a> {
    pub username: Text<'a>,
}

/// Why a body could not be read.
pub struct Malformed(pub String);

/// What a request is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    NewPod,
    PodUpdate,
    EphemeralContainers,
    Template(WorkloadKind),
    /// A request that we are not registered for, such as a deletion or an eviction. It is let through.
    Other,
}

impl RequestHeader<'_> {
    /// What the request is about.
    pub fn request_kind(&self) -> RequestKind {
        match (WorkloadKind::of(&self.kind.group, &self.kind.kind), &*self.operation, &*self.sub_resource) {
            (Some(WorkloadKind::Pod), "CREATE", "") => RequestKind::NewPod,
            (Some(WorkloadKind::Pod), "UPDATE", "ephemeralcontainers") => RequestKind::EphemeralContainers,
            (Some(WorkloadKind::Pod), "UPDATE", _) => RequestKind::PodUpdate,
            (Some(kind), "CREATE" | "UPDATE", "") => RequestKind::Template(kind),
            _ => RequestKind::Other,
        }
    }

    /// The view that an endpoint needs of the request's objects.
    fn view(&self, endpoint: Endpoint) -> ObjectView {
        match (self.request_kind(), endpoint) {
            (RequestKind::PodUpdate, Endpoint::Mutate) => ObjectView::RawPod,
            (RequestKind::NewPod | RequestKind::PodUpdate | RequestKind::EphemeralContainers, _) => ObjectView::Pod,
            (RequestKind::Template(kind), Endpoint::Audit) => ObjectView::Workload(kind),
            (RequestKind::Template(_) | RequestKind::Other, _) => ObjectView::Skipped,
        }
    }
}

impl<'a> AdmissionRequest<'a> {
    /// Reads a review, with its objects in the view that the endpoint needs.
    pub fn parse(body: &'a str, endpoint: Endpoint, most_items: usize) -> Result<Self, Malformed> {
        let read = |choice| with_item_limit(most_items, || read(body, choice));
        let first_try = read(ViewChoice::ByHeader(endpoint));
        let view = match &first_try {
            Ok(request) => request.header.view(endpoint),
            Err(_) => RequestHeader::parse(body)?.view(endpoint),
        };
        match first_try {
            Ok(request) if request.object.has_view(view) && request.old_object.has_view(view.of_old_object()) => {
                Ok(request)
            }
            _ => read(ViewChoice::Fixed(view)),
        }
    }

    /// The workload that the object is or belongs to, as `Kind/name`. It is the same for all tries to create a pod.
    pub fn workload(&self) -> String {
        let metadata = self.object.metadata();
        let Workload { kind, name, .. } = Workload::of(metadata);
        // A CronJob names each Job after itself and the minutes since 1970.
        let is_run = |(_, minutes): &(_, &str)| minutes.len() == 8 && minutes.bytes().all(|byte| byte.is_ascii_digit());
        if let Some((cron_job, _)) = name.rsplit_once('-').filter(|parts| kind == "Job" && is_run(parts)) {
            return format!("CronJob/{cron_job}");
        }
        match &*kind {
            "Pod" if !metadata.generate_name.is_empty() => {
                format!("{}/{}", &*self.header.kind.kind, &*metadata.generate_name)
            }
            "Pod" => format!("{}/{name}", &*self.header.kind.kind),
            _ => format!("{kind}/{name}"),
        }
    }
}

impl<'a> RequestHeader<'a> {
    /// Reads a review without its objects.
    pub fn parse(body: &'a str) -> Result<Self, Malformed> {
        read(body, ViewChoice::Fixed(ObjectView::Skipped)).map(|request| request.header)
    }
}

/// Whether the object of a review has the label that skips `/validate`. Nothing else is read, so no limit applies.
pub fn has_checked_label(body: &str) -> bool {
    let mut finder =
        FieldFinder { path: &["request", "object", "metadata", "labels", checked_label::KEY], is_found: false };
    let _ = ReadFields(&mut finder).deserialize(&mut serde_json::Deserializer::from_str(body));
    finder.is_found
}

struct FieldFinder {
    path: &'static [&'static str],
    is_found: bool,
}

impl<'a> FieldReader<'a> for FieldFinder {
    fn read_field<A: MapAccess<'a>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        match self.path {
            [first, path @ ..] if *first == name && !path.is_empty() => {
                let mut deeper = Self { path, is_found: false };
                map.next_value_seed(ReadFields(&mut deeper))?;
                self.is_found = deeper.is_found;
            }
            path => {
                self.is_found |= path == [name];
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum ViewChoice {
    ByHeader(Endpoint),
    Fixed(ObjectView),
}

fn read(body: &str, choice: ViewChoice) -> Result<AdmissionRequest<'_>, Malformed> {
    let refuse = |cause: String| Malformed(printable(&clip(&cause, 256)).into_owned());
    let request = RequestReader { choice, request: AdmissionRequest::default() };
    let mut review = ReviewReader { api_version: Text::default(), kind: Text::default(), request };
    let mut json = serde_json::Deserializer::from_str(body);
    ReadFields(&mut review)
        .deserialize(&mut json)
        .and_then(|()| json.end())
        .map_err(|error| refuse(error.to_string()))?;

    let header = &review.request.request.header;
    if review.kind != REVIEW_KIND || review.api_version != REVIEW_API_VERSION {
        let (kind, version) = (Quoted(&review.kind), Quoted(&review.api_version));
        Err(refuse(format!("expected the kind {REVIEW_KIND} of {REVIEW_API_VERSION}, found {kind} of {version}")))
    } else if header.uid.is_empty() {
        Err(refuse("request.uid is missing".into()))
    } else if header.kind.kind.is_empty() || header.operation.is_empty() {
        Err(refuse("request.kind or request.operation is missing".into()))
    } else {
        Ok(review.request.request)
    }
}

struct ReviewReader<'a> {
    api_version: Text<'a>,
    kind: Text<'a>,
    request: RequestReader<'a>,
}

impl<'a> FieldReader<'a> for ReviewReader<'a> {
    fn read_field<A: MapAccess<'a>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        match name {
            "apiVersion" => self.api_version = map.next_value()?,
            "kind" => self.kind = map.next_value()?,
            "request" => {
                // Of two fields with one name the last counts, whole.
                self.request.request = AdmissionRequest::default();
                map.next_value_seed(ReadFields(&mut self.request))?;
            }
            _ => _ = map.next_value::<IgnoredAny>()?,
        }
        Ok(())
    }
}

struct RequestReader<'a> {
    choice: ViewChoice,
    request: AdmissionRequest<'a>,
}

impl<'a> FieldReader<'a> for RequestReader<'a> {
    fn read_field<A: MapAccess<'a>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        let AdmissionRequest { header, object, old_object } = &mut self.request;
        let view = |header: &RequestHeader| match self.choice {
            ViewChoice::ByHeader(endpoint) => header.view(endpoint),
            ViewChoice::Fixed(view) => view,
        };
        match name {
            "uid" => header.uid = map.next_value()?,
            "kind" => header.kind = map.next_value()?,
            "subResource" => header.sub_resource = map.next_value()?,
            "namespace" => header.namespace = map.next_value()?,
            "operation" => header.operation = map.next_value()?,
            "userInfo" => header.user_info = map.next_value()?,
            "dryRun" => header.dry_run = map.next_value()?,
            "object" => object.read(view(header), map)?,
            "oldObject" => old_object.read(view(header).of_old_object(), map)?,
            _ => _ = map.next_value::<IgnoredAny>()?,
        }
        Ok(())
    }
}
