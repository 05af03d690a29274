//! `explain`: what one pod holds and sees, and why it, or a workload's pods, do not run.

mod causes;
mod events;
mod placement;
mod pod;
mod workload;

use std::str::FromStr;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use placement::{NodeGroup, Placement};
pub use pod::PodExplanation;
pub use workload::WorkloadExplanation;

use super::survey::Survey;
use super::{Error, Gaps, Inquiry, Standing, Workload};
use crate::cluster::{Kind, ReadError, Reader};
use crate::fault::Fault;
use crate::pod::names;
use crate::text::{Quoted, listed};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub namespace: String,
    pub mode: Standing,
    pub policy: String,
    pub workload: Option<WorkloadExplanation>,
    /// For a workload, one of its pods: a Pending one if it has any.
    pub pod: Option<PodExplanation>,
    pub not_seen: Gaps,
}

type Locate = fn(Option<&str>) -> Kind;

/// Each kind, kubectl's short name for it, and where it is served.
const KINDS: &[(&str, &str, Locate)] = &[
    ("Pod", "po", Kind::of::<Pod>),
    ("Deployment", "deploy", Kind::of::<Deployment>),
    ("Job", "job", Kind::of::<Job>),
    ("StatefulSet", "sts", Kind::of::<StatefulSet>),
    ("DaemonSet", "ds", Kind::of::<DaemonSet>),
    ("ReplicaSet", "rs", Kind::of::<ReplicaSet>),
];

/// `NAME` or `KIND/NAME`, as kubectl spells them.
#[derive(Clone)]
pub struct Topic {
    kind: &'static str,
    locate: Locate,
    name: String,
}

impl FromStr for Topic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (written, name) = text.split_once('/').unwrap_or(("pod", text));
        let word = written.split('.').next().unwrap_or_default().to_lowercase();
        let is_meant = |kind: &str| [&word, word.trim_end_matches('s')].contains(&&*kind.to_lowercase());
        let &(kind, _, locate) =
            KINDS.iter().find(|(kind, short, _)| is_meant(kind) || word == *short).ok_or_else(|| {
                let known = listed(KINDS.iter().map(|(kind, ..)| kind.to_lowercase()), KINDS.len());
                Error::NoAnswer(format!("cannot explain a {}; the kinds are {known}", Quoted(written)))
            })?;
        Ok(Self { kind, locate, name: name.to_owned() })
    }
}

/// What the parts of an explanation are made from.
struct Context<'a> {
    reader: &'a Reader,
    survey: &'a Survey,
    namespace: &'a str,
    gaps: Gaps,
}

pub async fn run(inquiry: &Inquiry, topic: &Topic) -> Result<Explanation, Error> {
    let object = find(inquiry, topic).await?;
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    let survey = Survey::take(inquiry).await?;
    let mut context = Context { reader: &inquiry.reader, survey: &survey, namespace, gaps: survey.gaps() };

    let (workload, pod) = match topic.kind {
        "Pod" => (None, Some(object.clone())),
        kind => {
            let (workload, pod) =
                workload::explain(&mut context, Workload::new(namespace, kind, &topic.name), &object).await?;
            (Some(workload), pod)
        }
    };
    let pod = match pod {
        Some(pod) => Some(pod::explain(&mut context, &pod).await?),
        None => None,
    };
    let tenancy = survey.tenancy(namespace);
    let (mode, policy) = (tenancy.standing, tenancy.policy_name.clone());
    Ok(Explanation { namespace: namespace.into(), mode, policy, workload, pod, not_seen: context.gaps })
}

async fn find(inquiry: &Inquiry, Topic { kind, locate, name }: &Topic) -> Result<Value, Error> {
    let (reader, namespace) = (&inquiry.reader, inquiry.namespace.as_deref());
    let found: Result<Vec<Value>, ReadError> = match namespace {
        _ if !names::is_object_name(name) || namespace.is_some_and(|name| !names::is_object_name(name)) => {
            Ok(Vec::new())
        }
        Some(_) => reader.get(&locate(namespace), name).await.map(Vec::from_iter),
        None => reader.all(&locate(None).with_fields(format!("metadata.name={name}"))).await,
    };
    let (mut found, noun, name) = (found?, kind.to_lowercase(), Quoted(name));
    if found.len() > 1 {
        let namespaces = listed(found.iter().filter_map(|object| object["metadata"]["namespace"].as_str()), 3);
        return Err(Error::NoAnswer(format!("there is a {noun} {name} in {namespaces}. Choose one with -n")));
    }
    found.pop().ok_or_else(|| {
        let place =
            namespace.map_or("any namespace".into(), |namespace| format!("the namespace {}", Quoted(namespace)));
        Error::NoAnswer(format!("there is no {noun} {name} in {place}"))
    })
}

/// Reads a view of an object that the API server gave.
fn view<'a, T: Deserialize<'a>>(object: &'a Value) -> Result<T, Error> {
    Fault::decode(object).map_err(|fault| Error::NoAnswer(format!("cannot read this pod: {fault}")))
}

/// The condition of this type in an object's status, or null.
fn condition<'a>(object: &'a Value, wanted: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == wanted).unwrap_or(&Value::Null)
}
