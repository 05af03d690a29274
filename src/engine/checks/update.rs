//! An update is judged only on what it adds. Otherwise a pod that is older than the policy could not
//! be edited, or debugged, at all.

use std::collections::{HashMap, HashSet};

use crate::engine::hit::Hit;
use crate::engine::member::Member;
use crate::engine::subject::Subject;

pub fn keep_new<'a>(hits: &mut Vec<Hit<'a>>, subject: &Subject, old_hits: Vec<Hit<'a>>, before: &Subject) {
    let swapped = left_an_exempt_image(subject, before);
    let mut known: HashMap<_, HashSet<&str>> = HashMap::new();
    for hit in old_hits {
        let names = hit.members.iter().map(|&place| before.members[place].name());
        known.entry((hit.cause, hit.evidence)).or_default().extend(names.filter(|name| !swapped.contains(name)));
    }
    hits.retain_mut(|hit| {
        let Some(names) = known.get(&(hit.cause.clone(), hit.evidence.clone())) else { return true };
        hit.members.retain(|&place| !names.contains(subject.members[place].name()));
        !hit.members.is_empty()
    });
}

/// Label edits do not reach us. Without this, an author could start an exempt image, drop the label
/// that the exemption also asks for, so that the container is at fault already, and then swap the image.
fn left_an_exempt_image<'a>(subject: &Subject<'a>, before: &Subject<'a>) -> HashSet<&'a str> {
    let mut swapped = HashSet::new();
    for entries in [&subject.policy.allow_unrequested, &subject.policy.allow_driver_libraries] {
        let with_exempt_image = |pod: &Subject<'a>| -> HashSet<&'a str> {
            let by_image = || entries.iter().filter(|entry| entry.images.is_some());
            let is_exempt = |member: &&Member| {
                by_image().any(|entry| entry.matches_container(member.name(), &member.container.image))
            };
            pod.members.iter().filter(is_exempt).map(Member::name).collect()
        };
        swapped.extend(&with_exempt_image(before) - &with_exempt_image(subject));
    }
    swapped
}
