//! The AdmissionReview that we receive, borrowed from its body.

use serde::Deserialize;

use crate::k8s::{Mapping, Metadata, Pod, Text, with_item_limit, workload};
use crate::text::{Quoted, clip, printable};

pub const API_VERSION: &str = "admission.k8s.io/v1";
pub const KIND: &str = "AdmissionReview";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a, T: Deserialize<'de> + Default"))]
struct RequestReview<'a, T> {
    api_version: Text<'a>,
    kind: Text<'a>,
    request: Mapping<AdmissionRequest<'a, T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a, T: Deserialize<'de> + Default"))]
pub struct AdmissionRequest<'a, T> {
    pub uid: Text<'a>,
    pub kind: Mapping<GroupKind<'a>>,
    pub sub_resource: Text<'a>,
    pub namespace: Text<'a>,
    pub operation: Text<'a>,
    pub user_info: Mapping<UserInfo<'a>>,
    pub dry_run: Text<'a>,
    pub object: Mapping<T>,
    pub old_object: Mapping<T>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct GroupKind<'a> {
    group: Text<'a>,
    pub kind: Text<'a>,
}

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
    Template,
    /// Such as a deletion or an eviction, which we are not registered for and do not stand in the way of.
    Other,
}

impl<'a, T: Deserialize<'a> + Default> AdmissionRequest<'a, T> {
    /// `T` is how to read the request's objects.
    pub fn parse(body: &'a str) -> Result<Self, Malformed> {
        let refuse = |cause: String| Malformed(printable(&clip(&cause, 256)).into_owned());
        let review = with_item_limit(|| serde_json::from_str::<Mapping<RequestReview<T>>>(body));
        let review = review.map_err(|error| refuse(error.to_string()))?.into_inner();
        if review.kind != KIND || review.api_version != API_VERSION {
            let (kind, version) = (Quoted(&review.kind), Quoted(&review.api_version));
            Err(refuse(format!("expected the kind {KIND} of {API_VERSION}, found {kind} of {version}")))
        } else if review.request.uid.is_empty() {
            Err(refuse("request.uid is missing".into()))
        } else if review.request.kind.kind.is_empty() || review.request.operation.is_empty() {
            Err(refuse("request.kind or request.operation is missing".into()))
        } else {
            Ok(review.request.into_inner())
        }
    }
}

impl<T> AdmissionRequest<'_, T> {
    pub fn request_kind(&self) -> RequestKind {
        let template = workload::template_pointer(&self.kind.group, &self.kind.kind);
        match (template, &*self.operation, &*self.sub_resource) {
            (Some(""), "CREATE", "") => RequestKind::NewPod,
            (Some(""), "UPDATE", "ephemeralcontainers") => RequestKind::EphemeralContainers,
            (Some(""), "UPDATE", _) => RequestKind::PodUpdate,
            (Some(_), "CREATE" | "UPDATE", "") => RequestKind::Template,
            _ => RequestKind::Other,
        }
    }
}

/// An object that is not read.
#[derive(Default, Deserialize)]
pub struct Unread {}

/// A built-in workload, or the Job in a CronJob.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct WorkloadView<'a> {
    pub metadata: Mapping<Metadata<'a>>,
    spec: Mapping<WorkloadSpec<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct WorkloadSpec<'a> {
    template: Mapping<Pod<'a>>,
    job_template: Option<Box<WorkloadView<'a>>>,
}

impl<'a> WorkloadView<'a> {
    pub fn template(&self) -> &Pod<'a> {
        self.spec.job_template.as_ref().map_or(&self.spec.template, |job| job.template())
    }
}
