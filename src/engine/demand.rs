//! How much of a node a pod takes, counted as the scheduler counts it.

use std::collections::BTreeMap;

use super::facts::Facts;
use super::member::{Member, Role};
use super::question::Question;
use super::subject::Subject;
use crate::pod::{Pod, Scheduling, quantity};
use crate::policy::Policy;

/// Resources by name, in the units of `quantity::amount`.
pub type Amounts = BTreeMap<String, u64>;

/// Every resource that a stored pod requests, and the one place in `pods` that it takes.
pub fn demand(pod: &Pod, scheduling: &Scheduling, policy: &Policy) -> Amounts {
    let subject = Subject::new(&Question::running(pod), policy, Facts::NONE);
    let read = |(name, text)| (name, quantity::amount(name, text));
    let mut amounts = peak(&subject, |member| member.container.resources.requests.iter().map(read));
    // A request of the pod as a whole stands in for those of its containers.
    amounts.extend(scheduling.spec.resources.requests.iter().map(read));
    for (name, amount) in scheduling.spec.overhead.iter().map(read).chain([("pods", 1)]) {
        let total = amounts.entry(name).or_default();
        *total = total.saturating_add(amount);
    }
    amounts.into_iter().filter(|(_, amount)| *amount > 0).map(|(name, amount)| (name.to_owned(), amount)).collect()
}

/// The most of each resource that the containers use at one time. An init container runs beside the sidecars before it.
pub(super) fn peak<'s, 'a, I: Iterator<Item = (&'a str, u64)>>(
    subject: &'s Subject<'a>,
    requests: impl Fn(&'s Member<'a>) -> I,
) -> BTreeMap<&'a str, u64> {
    let (mut running, mut peak) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
    for member in &subject.members {
        for (name, amount) in requests(member) {
            let beside = running.entry(name).or_default();
            let total = beside.saturating_add(amount);
            if member.role != Role::Init {
                *beside = total;
            }
            let peak = peak.entry(name).or_default();
            *peak = total.max(*peak);
        }
    }
    peak
}
