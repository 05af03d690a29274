//! A pod's total requests, added up as the scheduler adds them.

use std::collections::BTreeMap;

/// The most of each resource that a pod's containers use at one time.
///
/// Each item is one container, in the order in which they start: whether it ends before the next one starts, as a
/// plain init container does, and its requests. Such a container runs beside the sidecars that come before it.
pub fn peak_requests<'a>(
    containers: impl Iterator<Item = (bool, impl Iterator<Item = (&'a str, u64)>)>,
) -> BTreeMap<&'a str, u64> {
    let (mut running, mut peak) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
    for (ends_first, requests) in containers {
        for (name, amount) in requests {
            let beside = running.entry(name).or_default();
            let total = beside.saturating_add(amount);
            if !ends_first {
                *beside = total;
            }
            let peak = peak.entry(name).or_default();
            *peak = total.max(*peak);
        }
    }
    peak
}
