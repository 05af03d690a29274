//! What holds for any pod and policy, valid or not. The seed is fixed; `PROPTEST_RNG_SEED` gives another.

mod common;

use common::pods::{CVD, NVD, containers, policy, values};
use common::{items, patched};
use gpuveil::engine::{self, Action, Creator, Facts, Occasion, Question, Scope, Verdict};
use gpuveil::pod::Pod;
use gpuveil::policy::Policy;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde::Deserialize;
use serde_json::{Value, json};

const NVIDIA: [&str; 3] = ["nvidia.com/gpu", "nvidia.com/mig-1g.5gb", "aliyun.com/gpu-mem"];
const OTHER: [&str; 3] = ["amd.com/gpu", "nvidia.com/pgpu", "deviceclass.resource.kubernetes.io/nic"];
const NONE: [&str; 4] = ["cpu", "nvidia.com/gpumem", "nvidia.com/hostdev", "nvidia.com/a100"];
const ZEROS: [&str; 2] = ["0", "0e3"];

type Values = BoxedStrategy<Value>;

fn one_of(choices: Value) -> Values {
    select(items(&choices).to_vec()).boxed()
}

fn list(item: Values, most: usize) -> Values {
    vec(prop_oneof![20 => item, 1 => Just(Value::Null)], 0..=most).prop_map(Value::from).boxed()
}

/// Each field may also be absent or null, and there is always one that gpuveil has never heard of.
fn object(fields: Vec<(&'static str, Values)>) -> Values {
    let field = |(name, value): (&'static str, Values)| {
        prop_oneof![6 => value.prop_map(Some), 2 => Just(None), 1 => Just(Some(Value::Null))]
            .prop_map(move |value| Some((name, value?)))
    };
    let fields: Vec<_> = fields.into_iter().map(field).collect();
    fields
        .prop_map(|fields| fields.into_iter().flatten().chain([("future/field~", json!({"a": [1]}))]).collect())
        .boxed()
}

fn containers_list() -> Values {
    let source = json!([null, null, null, {"fieldRef": {}}, {"configMapKeyRef": {"key": NVD}}, {"configMapKeyRef": {"key": NVD, "optional": true}}]);
    let entry = object(vec![
        ("name", one_of(json!([NVD, NVD, CVD, CVD, "OTHER", "nvidia_visible_devices"]))),
        ("value", one_of(json!(["", "void", "none", "all", "0", "-1", "a\n\u{1b}"]))),
        ("valueFrom", one_of(source)),
    ]);
    let amounts = || {
        let amount =
            (select([&NVIDIA[..], &OTHER, &NONE, &NONE].concat()), one_of(json!([ZEROS[0], ZEROS[1], "1", 2, "1k"])));
        vec(amount, 0..2).prop_map(Value::from_iter).boxed()
    };
    let claims = one_of(json!([[], [], [], [{"name": "claim"}]]));
    let container = object(vec![
        ("name", one_of(json!(["app", "shared", "logs", "a/b~\n"]))),
        ("env", list(entry, 4)),
        ("resources", object(vec![("limits", amounts()), ("requests", amounts()), ("claims", claims)])),
        ("restartPolicy", one_of(json!(["Always"]))),
        ("securityContext", one_of(json!([{}, {"privileged": true}]))),
    ]);
    list(container, 3)
}

fn pods() -> Values {
    let toleration = object(vec![
        ("key", one_of(json!(["nvidia.com/gpu", "sku", ""]))),
        ("operator", one_of(json!(["Exists", "Equal", "Gt"]))),
        ("value", one_of(json!(["gpu", "present"]))),
        ("effect", one_of(json!(["NoSchedule", "NoExecute"]))),
    ]);
    let annotations = json!([{}, {"a": "b"}, {"gpuveil.io/changes": "x"}, {"cdi.k8s.io/\n": "x"}, {"nvidia.com/container.app.gpu-memory.request": "1Gi"}]);
    let spec = object(vec![
        ("initContainers", containers_list()),
        ("containers", containers_list()),
        ("tolerations", list(toleration, 2)),
        ("runtimeClassName", one_of(json!(["", "", "kata"]))),
        ("schedulerName", one_of(json!(["kai-scheduler", "default-scheduler"]))),
        ("nodeName", one_of(json!(["", "", "node"]))),
    ]);
    object(vec![("metadata", object(vec![("annotations", one_of(annotations))])), ("spec", spec)])
}

fn policies() -> impl Strategy<Value = Policy> {
    let taints = json!([null, [], [{"key": "sku", "value": "gpu"}, {"key": "sku"}, {"key": "sku", "effect": "NoExecute", "vendor": "AMD"}]]);
    (one_of(taints), select(&["nvidia", ""]), any::<[bool; 3]>()).prop_map(
        |(taints, class, [set_cuda, extra, share])| {
            let spec = json!({
                "taints": taints,
                "runtimeClassName": class,
                "setCudaVisibleDevices": set_cuda,
                "extraResources": extra.then_some(["nvidia.com/a1*"]),
                "allowUnrequested": share.then(|| json!([{"containers": ["sha*"]}])),
            });
            Policy::from_object(&policy("generated", &spec)).unwrap()
        },
    )
}

fn judge(pod: &Value, old: Option<&Value>, scope: Scope, policy: &Policy) -> Verdict {
    let (pod, old) = (Pod::deserialize(pod).unwrap(), old.map(|old| Pod::deserialize(old).unwrap()));
    let occasion = old.as_ref().map_or(Occasion::Create(Creator::Anyone), |old| Occasion::Update { old });
    engine::judge(&Question { pod: &pod, occasion, scope }, policy, Facts::NONE)
}

fn admitted(pod: &Value, policy: &Policy) -> Value {
    patched(pod, &json!(judge(pod, None, Scope::Changes, policy).patch))
}

/// The pod without anything that we may write. Null, empty and absent are made alike on our paths only.
fn without_ours(pod: &Value, tolerations: usize) -> Value {
    fn prune(parent: &mut Value, field: &str, edit: impl FnOnce(&mut Value)) {
        let Some(value) = parent.get_mut(field) else { return };
        edit(value);
        if [json!(null), json!([]), json!({})].contains(value) {
            parent.as_object_mut().unwrap().remove(field);
        }
    }
    let edit_list = |list: &mut Value, edit: &dyn Fn(&mut Vec<Value>)| list.as_array_mut().into_iter().for_each(edit);
    let mut pod = pod.clone();
    prune(&mut pod, "metadata", |metadata| {
        prune(metadata, "annotations", |all| prune(all, "gpuveil.io/changes", |ours| *ours = Value::Null))
    });
    let Some(spec) = pod.get_mut("spec") else { return pod };
    prune(spec, "tolerations", |list| edit_list(list, &|list| list.truncate(tolerations)));
    prune(spec, "runtimeClassName", |class| *class = if *class == "kata" { class.clone() } else { Value::Null });
    for list in ["initContainers", "containers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            prune(container, "env", |env| {
                edit_list(env, &|env| env.retain(|entry| entry["name"] != NVD && entry["name"] != CVD))
            });
        }
    }
    pod
}

/// The table in `docs/rules.md`, written a second time and without the engine.
fn assert_table_holds(pod: &Value, before: &Value, after: &Value, adds_class: bool, policy: &Policy) {
    let asks_for = |names: &[&str]| {
        let mut amounts = ["limits", "requests"]
            .iter()
            .flat_map(|field| names.iter().map(move |name| &before["resources"][field][name]));
        amounts.any(|amount| !amount.is_null() && !ZEROS.iter().any(|zero| amount == zero))
    };
    let is_fraction = before["name"] == "app"
        && !pod["metadata"]["annotations"]["nvidia.com/container.app.gpu-memory.request"].is_null()
        && pod["spec"]["schedulerName"] == "kai-scheduler"
        && pod["spec"]["nodeName"] != "node";
    let (nvd, cvd) = (values(before, NVD), values(before, CVD));
    let void = if nvd == ["none"] && !adds_class { vec!["none"] } else { vec!["void"] };
    let not_empty = cvd.iter().copied().filter(|value| !value.is_empty()).collect();
    let is_kais = |entry: &Value| {
        entry["name"] == NVD
            && entry["valueFrom"] == json!({"configMapKeyRef": {"key": NVD}})
            && entry["value"].as_str().is_none_or(str::is_empty)
    };

    let expected = if before["name"] == "shared" && !policy.allow_unrequested.is_empty() {
        (nvd, cvd)
    } else if asks_for(&NVIDIA) || (asks_for(&["nvidia.com/a100"]) && !policy.extra_resources.is_empty()) {
        (vec![], not_empty)
    } else if is_fraction && nvd == ["ref"] && items(&before["env"]).iter().any(is_kais) {
        (nvd, not_empty)
    } else if is_fraction || asks_for(&OTHER) || !items(&before["resources"]["claims"]).is_empty() {
        (void, not_empty)
    } else {
        (void, if policy.set_cuda_visible_devices { vec![""] } else { cvd })
    };
    assert_eq!((values(after, NVD), values(after, CVD)), expected, "{before}");
}

fn config() -> ProptestConfig {
    let default = ProptestConfig::default();
    let rng_seed = if default.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { default.rng_seed };
    ProptestConfig { cases: default.cases.max(1000), rng_seed, failure_persistence: None, ..default }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_patch_applies_and_a_second_pass_is_empty(pod in pods(), policy in policies()) {
        prop_assert_eq!(judge(&admitted(&pod, &policy), None, Scope::Changes, &policy).patch, []);
    }

    #[test]
    fn nothing_outside_our_paths_changes(pod in pods(), policy in policies()) {
        let tolerations = items(&pod["spec"]["tolerations"]).len();
        prop_assert_eq!(without_ours(&admitted(&pod, &policy), tolerations), without_ours(&pod, tolerations));
    }

    #[test]
    fn the_env_table_holds_afterwards(pod in pods(), policy in policies()) {
        let changed = admitted(&pod, &policy);
        let adds_class = changed["spec"]["runtimeClassName"] == "nvidia";
        for (before, after) in containers(&pod["spec"]).zip(containers(&changed["spec"])).filter(|(before, _)| !before.is_null()) {
            assert_table_holds(&pod, before, after, adds_class, &policy);
        }
    }

    #[test]
    fn a_dry_run_says_what_mutating_and_then_validating_does(pod in pods(), policy in policies()) {
        let messages = |verdict: Verdict| verdict.findings.into_iter().map(|finding| (finding.action, finding.message)).collect::<Vec<_>>();
        let mutating = messages(judge(&pod, None, Scope::Changes, &policy));
        prop_assert!(mutating.iter().all(|(action, _)| *action != Action::Deny));
        let enforced = [mutating, messages(judge(&admitted(&pod, &policy), None, Scope::Checks, &policy))].concat();
        prop_assert!(enforced.iter().all(|(_, message)| !message.contains(char::is_control)));
        prop_assert_eq!(messages(judge(&pod, None, Scope::Everything, &policy)), enforced);
    }

    #[test]
    fn an_update_that_changes_nothing_finds_nothing(pod in pods(), policy in policies()) {
        let verdict = judge(&pod, Some(&pod), Scope::Everything, &policy);
        prop_assert!(verdict.findings.is_empty() && verdict.patch.is_empty(), "{:?}", verdict);
    }

    #[test]
    fn the_carry_over_applies_to_any_update(new in pods(), old in pods()) {
        let carry_over = |new: &Value| {
            let [new, old] = [new, &old].map(Value::to_string);
            engine::carry_over(&serde_json::from_str(&new).unwrap(), &serde_json::from_str(&old).unwrap())
        };
        prop_assert_eq!(carry_over(&patched(&new, &json!(carry_over(&new)))), []);
    }

    #[test]
    fn any_text_survives_being_written_as_yaml(texts in vec("[-+.0-9_eExob:yYnNO~<=#&*!|>'\" \t\r\n\u{85}\u{2028}\u{feff}\u{7f}é]{0,6}", 20)) {
        let data: Value = texts.iter().map(|text| (text.clone(), json!([text, {"key": text}]))).collect();
        let object = json!({"apiVersion": "example/v1", "kind": "Texts", "data": data});
        let read = gpuveil::manifest::decode("", gpuveil::manifest::to_yaml(&object).unwrap().as_bytes()).unwrap();
        prop_assert_eq!(read.documents().collect::<Vec<_>>(), [&object]);
    }
}
