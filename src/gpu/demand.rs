//! How much of a node a pod takes, counted as the scheduler counts it.

use std::collections::BTreeMap;

use super::classified_container::{ClassifiedContainer, ContainerRole};
use super::classified_pod::ClassifiedPod;
use super::facts::Facts;
use super::input::Input;
use crate::diagnose::Scheduling;
use crate::k8s::{Pod, quantity};
use crate::policy::Policy;

/// Resources by name, in the units of `quantity::amount`.
pub type Amounts = BTreeMap<String, u64>;

/// Every resource that a stored pod requests, and the one place in `pods` that it takes.
pub fn demand(pod: &Pod, scheduling: &Scheduling, policy: &Policy) -> Amounts {
    let pod = ClassifiedPod::new(&Input::running(pod), policy, Facts::NONE);
    let read = |(name, text)| (name, quantity::amount(name, text));
    let mut amounts = peak(&pod, |container| container.spec.resources.requests.iter().map(read));
    // A request of the pod as a whole stands in for those of its containers.
    amounts.extend(scheduling.spec.resources.requests.iter().map(read));
    for (name, amount) in scheduling.spec.overhead.iter().map(read).chain([("pods", 1)]) {
        let total = amounts.entry(name).or_default();
        *total = total.saturating_add(amount);
    }
    amounts.into_iter().filter(|(_, amount)| *amount > 0).map(|(name, amount)| (name.to_owned(), amount)).collect()
}

/// The most of each resource that the containers use at one time. An init container runs beside the sidecars before it.
pub fn peak<'s, 'a, I: Iterator<Item = (&'a str, u64)>>(
    pod: &'s ClassifiedPod<'a>,
    requests: impl Fn(&'s ClassifiedContainer<'a>) -> I,
) -> BTreeMap<&'a str, u64> {
    let (mut running, mut peak) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
    for container in &pod.containers {
        for (name, amount) in requests(container) {
            let beside = running.entry(name).or_default();
            let total = beside.saturating_add(amount);
            if container.role != ContainerRole::Init {
                *beside = total;
            }
            let peak = peak.entry(name).or_default();
            *peak = total.max(*peak);
        }
    }
    peak
}
