//! Creates a probe's pod, waits for it, and removes it whatever happens.

use std::time::Duration;

use futures_util::FutureExt;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::Api;
use kube::api::{DeleteParams, PostParams};
use kube::core::Request;
use serde_json::Value;
use time::OffsetDateTime;
use tokio::time::{sleep, timeout};

use super::container_state::{PodEnding, ending};
use super::target::ProbeTarget;
use crate::diagnose::client::{ClusterReader, Collection, ReadError};
use crate::diagnose::command::DiagnoseError;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const MOST_DELETIONS: usize = 3;
/// How much longer than the probe waits for a pod its kubelet lets it live.
const EXTRA_LIFETIME: Duration = Duration::from_secs(60);

/// Runs the pods of one probe.
pub struct PodRunner<'a> {
    reader: &'a ClusterReader,
    namespace: &'a str,
    image: &'a str,
    timeout: Duration,
    /// How the names of the pods start. They are chosen here, so that a pod can be removed even if the answer to its
    /// creation was lost.
    name_prefix: String,
}

/// What became of one pod.
pub struct PodRun {
    pub ending: PodEnding,
    /// The pod's name and the error, if it could not be removed.
    pub left_behind: Option<(String, ReadError)>,
}

impl<'a> PodRunner<'a> {
    /// Creates a runner whose pods have names that no other probe uses.
    pub fn new(reader: &'a ClusterReader, namespace: &'a str, image: &'a str, timeout: Duration) -> Self {
        let name_prefix = format!("gpuveil-probe-{:x}", OffsetDateTime::now_utc().unix_timestamp_nanos());
        Self { reader, namespace, image, timeout, name_prefix }
    }

    /// Fails unless the user may read and delete pods. It asks about a pod that does not exist.
    pub async fn check_rights(&self) -> Result<(), DiagnoseError> {
        match tokio::try_join!(self.get(&self.name_prefix), self.delete(&self.name_prefix)) {
            Err(error) if error.has_code(403) => Err(DiagnoseError::NoAnswer(format!(
                "the probe needs to create, get and delete pods in the namespace {}, and you may not. Choose another with -n",
                self.namespace
            ))),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    /// Runs one pod. An interrupt never cancels a creation, which could otherwise arrive after the deletion.
    pub async fn run(
        &self,
        number: usize,
        target: &ProbeTarget,
        interrupt: impl Future<Output = ()> + Clone,
    ) -> PodRun {
        if interrupt.clone().now_or_never().is_some() {
            return PodRun { ending: PodEnding::Interrupted, left_behind: None };
        }
        let name = format!("{}-{number}", self.name_prefix);
        let pod = target.pod(&name, self.image, (self.timeout + EXTRA_LIFETIME).as_secs());
        let ending = match self.create(&pod).await {
            // The message loses the pod's name, so that one cause is reported once for all pods.
            Err(error) => PodEnding::Failed(error.to_string().replace(&name, "gpuveil-probe")),
            Ok(()) => tokio::select! {
                ending = self.wait(&name, target) => ending,
                () = interrupt => PodEnding::Interrupted,
            },
        };
        let mut outcome = self.delete(&name).await;
        for _ in 1..MOST_DELETIONS {
            if outcome.is_err() {
                sleep(POLL_INTERVAL).await;
                outcome = self.delete(&name).await;
            }
        }
        PodRun { ending, left_behind: outcome.err().map(|error| (name, error)) }
    }

    async fn wait(&self, name: &str, target: &ProbeTarget) -> PodEnding {
        let poll = async {
            loop {
                sleep(POLL_INTERVAL).await;
                match self.get(name).await {
                    Ok(Some(pod)) => match ending(&pod, target.request.as_deref()) {
                        Some(ending) => return ending,
                        None => continue,
                    },
                    Ok(None) => return PodEnding::Failed("Something else deleted it.".into()),
                    Err(error) => return PodEnding::Failed(error.to_string()),
                }
            }
        };
        if let Ok(ending) = timeout(self.timeout, poll).await {
            return ending;
        }
        // A sandbox that cannot be made, and a pull that takes long, show only in events.
        let events = Collection::of::<Event>(Some(self.namespace)).with_fields(format!("involvedObject.name={name}"));
        let newest = self.reader.all::<Event>(&events).await.unwrap_or_default().pop().and_then(|event| event.message);
        let event = newest.map_or_default(|message| format!(" Its last event: {message}"));
        let limit = humantime::format_duration(self.timeout);
        PodEnding::Failed(format!("It did not finish within {limit} (see --probe-timeout).{event}"))
    }

    fn pods(&self) -> Collection {
        Collection::of::<Pod>(Some(self.namespace))
    }

    async fn get(&self, name: &str) -> Result<Option<Value>, ReadError> {
        self.reader.get(&self.pods(), name).await
    }

    async fn create(&self, pod: &Value) -> Result<(), ReadError> {
        let request = Request::new(self.pods().paths.concat()).create(&PostParams::default(), pod.to_string().into());
        let send = async { self.reader.client.request_text(request.map_err(kube::Error::BuildRequest)?).await };
        self.reader.run(send).await.map(drop)
    }

    async fn delete(&self, name: &str) -> Result<(), ReadError> {
        let pods = Api::<Pod>::namespaced(self.reader.client.clone(), self.namespace);
        match self.reader.run(pods.delete(name, &DeleteParams::default())).await {
            Err(error) if !error.has_code(404) => Err(error),
            _ => Ok(()),
        }
    }
}
