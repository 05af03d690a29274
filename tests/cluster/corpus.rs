//! `check` and the API server agree. `GPUVEIL_TEST_CORPUS` names a folder of more manifests to try.

use serde_json::{Value, json};

use crate::common::cases::{bare_pod, cases, corpus_files, corpus_pods};
use crate::common::control_plane::{ADMIN, ControlPlane, DAEMON_SET_CONTROLLER, pods};
use crate::common::install::Installed;
use crate::common::pods::workload;
use crate::common::{check, items, patched};

/// The pods of the cases, and then those of the corpus.
pub fn pod_specs() -> Vec<(String, Value, bool)> {
    let mut found = Vec::new();
    for mut case in cases() {
        for list in ["initContainers", "containers"] {
            for container in case.pod.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                container.as_object_mut().unwrap().entry("image").or_insert("cuda".into());
            }
        }
        found.push((case.name, bare_pod(&case.meta.into(), &case.pod), case.kind.is_some()));
    }
    found.extend(corpus_pods());
    found
}

/// What is stored of a pod, less the order of tolerations: the API server adds its own before ours.
fn essence(pod: &Value) -> Value {
    let mut spec = pod["spec"].clone();
    if let Some(tolerations) = spec["tolerations"].as_array_mut() {
        tolerations.sort_by_key(Value::to_string);
    }
    json!([pod["metadata"]["labels"], pod["metadata"]["annotations"], spec])
}

#[test]
#[ignore = "needs a cluster: make test"]
fn every_valid_pod_spec_is_admitted_or_denied_as_check_says() {
    let cluster = Installed::standalone();
    let (mut admitted, mut denied, mut invalid) = (0, 0, 0);
    for (origin, mut pod, is_daemon_set) in pod_specs() {
        let classes = [
            ("runtimeClassName", "node.k8s.io/v1/runtimeclasses"),
            ("priorityClassName", "scheduling.k8s.io/v1/priorityclasses"),
        ];
        for (field, path) in classes {
            if let Some(name) = pod["spec"][field].as_str() {
                cluster
                    .post(&format!("/apis/{path}"), &json!({"metadata": {"name": name}, "handler": "any", "value": 0}));
                // The admission plugins read these from caches.
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
        }
        let mut object = if is_daemon_set { workload("DaemonSet", &pod) } else { pod.clone() };
        if is_daemon_set {
            pod["metadata"]["ownerReferences"] =
                json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1"}]);
            object["spec"]["template"]["metadata"] = pod["metadata"].clone();
        }
        let user = if is_daemon_set { DAEMON_SET_CONTROLLER } else { ADMIN };
        let create =
            |namespace, pod: &Value| cluster.call(user, "POST", &format!("{}?dryRun=All", pods(namespace)), pod);
        let unaided = create("plain", &pod);
        if !unaided.is_ok() {
            println!("{origin} is no valid pod: {:.120}", unaided.message());
            invalid += 1;
            continue;
        }

        if unaided.json()["spec"]["resourceClaims"].is_null() != pod["spec"]["resourceClaims"].is_null() {
            println!("{origin} needs DRA, which this cluster lacks");
            invalid += 1;
            continue;
        }

        let result = check(&["-o", "json", "-"], object.to_string()).json()["results"][0].take();
        let messages = |action: &str| -> Vec<_> {
            let findings = items(&result["findings"]).iter().filter(|finding| finding["action"] == action);
            findings.map(|finding| finding["message"].as_str().unwrap()).collect()
        };
        let reply = create("enforce", &pod);
        let warnings: Vec<_> = reply.warnings.iter().filter(|warning| warning.starts_with('[')).collect();
        // This warning is about the template, and goes to its author. The pod has the toleration by now.
        let mut about_pod = messages("Warn");
        about_pod.retain(|message| !message.starts_with("[daemonset-toleration]"));
        assert_eq!(warnings, about_pod, "{origin}");
        if result["allowed"] == true {
            let changed = patched(&object, &result["patch"]);
            let changed = if is_daemon_set { &changed["spec"]["template"] } else { &changed };
            assert!(reply.is_ok(), "{origin}: {reply:?}");
            assert_eq!(essence(&reply.json()), essence(&create("plain", changed).ok()), "{origin}");
            admitted += 1;
        } else {
            assert_eq!(
                reply.message().split_once("denied the request: ").unwrap().1,
                messages("Deny").join("\n"),
                "{origin}"
            );
            denied += 1;
        }
    }
    println!("{admitted} admitted and {denied} denied alike; {invalid} are no valid pods");
    assert!(admitted > 4 * invalid && denied > 10);
}

#[test]
#[ignore = "needs a cluster: make test"]
fn kubectl_reads_files_as_we_do_and_reads_our_output_back() {
    let plane = ControlPlane::start();
    let by_kubectl = |path: &str, input: &str| {
        let run = plane.run(&format!("kubectl annotate --local -o json -f {path} no-such-annotation-"), input);
        let objects = serde_json::Deserializer::from_str(&run.stdout).into_iter::<Value>().map(Result::unwrap);
        (run.status == 0).then(|| objects.map(without_metadata).collect::<Vec<_>>())
    };
    let dialect = gpuveil::read_manifests(&["tests/cases/dialect.yaml".into()]).into_iter().map(Result::unwrap);
    let (mut compared, mut unreadable) = (0, 0);
    for file in dialect.chain(corpus_files()) {
        let Some(theirs) = by_kubectl(&file.name, "") else {
            println!("kubectl cannot read {}", file.name);
            unreadable += 1;
            continue;
        };
        let ours: Vec<_> = file.objects().map(|object| without_metadata(object.unwrap().value.clone())).collect();
        assert_eq!(ours, theirs, "{}", file.name);
        let written: Vec<_> = file.documents().map(|document| gpuveil::to_yaml(document).unwrap()).collect();
        assert_eq!(by_kubectl("-", &written.join("---\n")), Some(theirs), "{}", file.name);
        compared += 1;
    }
    println!("{compared} files read alike; kubectl cannot read {unreadable}");
    assert!(compared > 10 * unreadable && compared >= 3);

    let chart = plane.run("helm template gpuveil deploy/helm/gpuveil", "").succeeded();
    assert_eq!(check(&["-"], chart.stdout).succeeded().stderr, "");
}

/// kubectl tidies the metadata.
fn without_metadata(mut object: Value) -> Value {
    object.as_object_mut().unwrap().remove("metadata");
    object
}
