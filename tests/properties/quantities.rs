//! A container goes without `void` only if Kubernetes would allocate it a GPU, or the policy lets it.

use gpuveil::{Action, Scope};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::common::pods::{NVD, containers, policy, values};
use crate::common::quantities::{Quantity, quantity};
use crate::generators::{admitted, config, evaluate};

const PLUGINS: [&str; 3] = ["nvidia.com/gpu", "nvidia.com/mig-1g.5gb", "tencent.com/vcuda-core"];
const KOORDINATOR: [&str; 2] = ["koordinator.sh/gpu-memory", "kubernetes.io/gpu"];
const NEVER_ALLOCATED: [&str; 3] = ["aliyun.com/gpu-count", "tencent.com/vcuda-memory", "nvidia.com/gpumem"];

#[derive(Clone, Debug)]
struct Request {
    resource: &'static str,
    limit: Quantity,
    request: Option<Quantity>,
}

fn requests() -> impl Strategy<Value = Vec<Request>> {
    let amount = || any::<u64>().prop_map(|seed| quantity(&mut fastrand::Rng::with_seed(seed)));
    let names = select([&PLUGINS[..], &PLUGINS[..1], &KOORDINATOR, &NEVER_ALLOCATED].concat());
    let request = (names, amount(), proptest::option::weighted(0.2, amount()));
    vec(request.prop_map(|(resource, limit, request)| Request { resource, limit, request }), 1..=4)
}

/// Whether the scheduler and the kubelet both see a positive number, worked out from the numbers and not their text.
fn is_allocated(own: &Request, all: &[Request], is_placed_by_koordinator: bool) -> bool {
    let asked = |one: &Request| one.request.as_ref().unwrap_or(&one.limit).value;
    let total: u128 = all.iter().filter(|other| other.resource == own.resource).map(asked).sum();
    let has_allocator =
        PLUGINS.contains(&own.resource) || (KOORDINATOR.contains(&own.resource) && is_placed_by_koordinator);
    has_allocator && asked(own) > 0 && asked(own) >= own.limit.value && total <= i64::MAX as u128
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn only_a_request_that_is_allocated_lifts_void(
        requests in requests(),
        [is_koordinator, is_pinned, has_leave] in any::<[bool; 3]>(),
        action in select(&["Deny", "Warn", "Ignore"]),
    ) {
        let list = requests.iter().enumerate().map(|(index, Request { resource, limit, request })| {
            let requests = request.as_ref().map(|request| json!({*resource: request.text}));
            json!({"name": format!("c{index}"), "resources": {"limits": {*resource: limit.text}, "requests": requests}})
        });
        let pod = json!({"spec": {
            "containers": list.collect::<Value>(),
            "schedulerName": is_koordinator.then_some("koord-scheduler"),
            "nodeName": is_pinned.then_some("node"),
        }});
        let leave = has_leave.then(|| json!([{"containers": ["c3"]}]));
        let spec = json!({"actions": {"invalid-request": action}, "allowUnrequested": leave});
        let policy = gpuveil::DeclaredPolicy::from_object(&policy("generated", &spec), &gpuveil::CHECK_IDS).unwrap().policy;

        let is_ordinary = |one: &Request| one.limit.value <= 1 << 40 && one.request.is_none();
        let are_all_ordinary = requests.iter().all(is_ordinary);
        for (own, after) in requests.iter().zip(containers(&admitted(&pod, &policy)["spec"])) {
            let (is_hidden, is_free) = (values(after, NVD) == ["void"], has_leave && after["name"] == "c3");
            let is_allocated = is_allocated(own, &requests, is_koordinator && !is_pinned);
            prop_assert!(is_hidden || is_allocated || is_free, "{} leaks", after);
            prop_assert!(!(is_hidden && is_allocated && are_all_ordinary), "{} loses its GPU", after);
        }
        let is_oversized = |one: &Request| one.limit.value > 1 << 40 && !NEVER_ALLOCATED.contains(&one.resource);
        let verdict = evaluate(&pod, None, Scope::Everything, &policy);
        let is_denied = verdict.messages(Action::Deny).any(|message| message.starts_with("[invalid-request]"));
        prop_assert!(is_denied || action != "Deny" || !requests.iter().any(is_oversized));
        prop_assert!(!(is_denied && are_all_ordinary));
    }
}
