//! Named files and standard input: what `check` reads, what it prints, and how it fails.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::pods::{CPU_APP, GPU_APP, hidden, pod, policy, variables, workload};
use crate::common::{GPUVEIL, assert_contains, assert_matches_file, check, items, patched, run, yaml};
use crate::repository::column;

const POD: &str = include_str!("../../examples/pod.yaml");

fn report(input: impl AsRef<[u8]>) -> Value {
    check(&["-o", "json", "-"], input).json()
}

/// The one error that this input gives.
fn error(input: impl AsRef<[u8]>) -> String {
    let run = check(&["-"], input);
    assert_eq!(run.status, 2, "{run:?}");
    run.stderr.trim_end().strip_prefix("error: ").unwrap().to_owned()
}

#[test]
fn the_text_output_is_a_diff_with_findings_at_their_lines() {
    let run = check(&["examples/pod.yaml", "examples/mistakes.yaml"], "");
    assert_eq!((run.status, run.stderr.as_str()), (1, ""));
    assert_matches_file(&run.stdout, "tests/cases/examples.txt");
}

#[test]
fn a_terminal_gets_our_colours_and_none_of_the_inputs() {
    let mut pod = pod(
        "\u{1b}]0;x\u{7}",
        &[
            r#"containers: [{name: "\e[5m", env: [{name: NVIDIA_VISIBLE_DEVICES, value: "\e[5m"}, {name: TOKEN, value: hunter2}]}]"#,
        ],
    );
    pod["metadata"]["namespace"] = "\u{9b}5m".into();
    let run = run(
        Command::new(GPUVEIL).args(["check", "-"]).env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1"),
        pod.to_string(),
    );
    assert_contains(&run.stdout, "\u{1b}[32m+   value: void\u{1b}[0m");
    for unwanted in ["\u{1b}[5m", "\u{1b}]", "\u{7}", "\u{9b}", "hunter2"] {
        assert!(!run.stdout.contains(unwanted), "{unwanted:?} in {:?}", run.stdout);
    }
}

#[test]
fn json_has_one_result_for_each_pod_spec() {
    let mut report = check(&["-o", "json", "examples/mistakes.yaml"], "").json();
    assert_eq!(column(&report["results"], "name"), json!(["preprocess", "evaluate"]));
    let result = report["results"][0].as_object_mut().unwrap();
    assert_eq!(result.shift_remove("patch").unwrap()[0]["path"], "/spec/template/spec/containers/0/env");
    assert_eq!(column(&result.shift_remove("findings").unwrap(), "line"), json!([17, 15]));
    let rest = r#"{file: examples/mistakes.yaml, line: 2, kind: Deployment, namespace: null, name: preprocess, path: /spec/template/spec, allowed: false}"#;
    assert_eq!(report["results"][0], yaml(rest));
}

#[test]
fn yaml_output_keeps_every_document_and_needs_no_second_pass() {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Service"}, pod("a", &[CPU_APP])]});
    let first = check(&["-o", "yaml", "examples/mistakes.yaml", "-"], list.to_string());
    assert_contains(&first.stderr, "examples/mistakes.yaml:15: denied: [stray-toleration]");
    let documents: Vec<_> = first.stdout.split("---\n").map(yaml).collect();
    assert_eq!(documents.len(), 3);
    assert_eq!(documents[2]["items"][0], list["items"][0]);
    assert_eq!(variables(&documents[2]["items"][1]["spec"], "app"), hidden());
    assert_eq!(check(&["-o", "yaml", "-"], &first.stdout).stdout, first.stdout);
}

#[test]
fn sarif_has_denials_warnings_and_errors() {
    let run = &check(&["-o", "sarif", "./examples/mistakes.yaml", "no such file"], "").json()["runs"][0];
    assert_eq!(column(&run["results"], "ruleId"), json!(["stray-toleration", "keep-allocation", "blind-gpu"]));
    assert_eq!(column(&run["results"], "level"), json!(["error", "warning", "warning"]));
    for result in items(&run["results"]) {
        let rule = items(&run["tool"]["driver"]["rules"]).iter().find(|rule| rule["id"] == result["ruleId"]).unwrap();
        for field in ["shortDescription", "fullDescription", "help"] {
            assert!(rule[field]["text"].as_str().unwrap().len() > 10, "{rule}");
        }
        assert!(result["partialFingerprints"]["primaryLocationLineHash"].is_string());
    }
    let place = |uri, line, [start, end]: [u32; 2]| {
        let region = json!({"startLine": line, "startColumn": start, "endLine": line, "endColumn": end});
        json!([{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}])
    };
    assert_eq!(run["results"][0]["locations"], place("examples/mistakes.yaml", 15, [9, 10]));
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
    assert_eq!(
        run["invocations"][0]["toolExecutionNotifications"][0]["locations"],
        place("no%20such%20file", 1, [1, 2])
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{POD}").encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let clean = report(POD);
    assert_eq!(items(&clean["results"]).len(), 1);
    for (how, bytes) in [
        ("CRLF", POD.replace('\n', "\r\n").into_bytes()),
        ("a byte-order mark", format!("\u{feff}{POD}").into_bytes()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("Latin-1 in a comment", [b"# caf\xe9 ", POD.as_bytes()].concat()),
        ("no last newline", POD.trim_end().into()),
        ("empty documents after it", format!("{POD}---\n--- # nothing\n---#\n~\n...\n").into_bytes()),
    ] {
        assert_eq!(report(bytes), clean, "{how}");
    }
}

#[test]
fn documents_may_be_joined_in_every_usual_way() {
    let json = pod("j", &[CPU_APP]).to_string().replace("cuda", r"\ud83d\ude00\/");
    let pretty = serde_json::to_string_pretty(&pod("j", &[CPU_APP])).unwrap().replace("  ", "\t");
    let results = |input: String| column(&report(input)["results"], "line");
    assert_eq!(results(format!("{POD}---\n{POD}")), json!([2, 17]));
    assert_eq!(results(format!("{POD}\u{feff}---\r\n\u{feff}{POD}")), json!([2, 17]));
    assert_eq!(results(format!("{json}\n{json}{json}\n\n{pretty}\n---\n{json}")), json!([1, 2, 2, 4, 20]));
    assert_eq!(items(&results(format!("{POD}---\n").repeat(1500))).len(), 1500);
}

#[test]
fn yaml_means_what_it_means_to_kubectl() {
    let read = &gpuveil::read_manifests(&["tests/cases/dialect.yaml".into()])[0];
    let document = read.as_ref().unwrap().documents().next().unwrap();
    assert_eq!(document["booleans"], json!([true, false, true, false, true, false, true]));
    assert_eq!(document["numbers"], json!([420, 15, 31, 3, -16, 1000, 7, 8, 1000, 1, 0.5, -0.0015, 3, i64::MAX]));
    assert_eq!(document["keys"], json!({"true": "a", "1": "b", "<<": "c"}));
    assert_eq!(document["twice"], "last");
    assert_eq!([&document["own key after"]["a"], &document["own key before"]["a"]], ["own", "base"]);
    assert_eq!(document["several"], json!({"a": "base", "b": "base", "c": "more"}));
}

#[test]
fn pod_specs_are_found_in_workloads_lists_and_custom_resources() {
    let gpu = pod("p", &[GPU_APP]);
    let custom = |spec| json!({"apiVersion": "example.com/v1", "kind": "Custom", "metadata": {"name": "c"}, "spec": spec, "status": gpu});
    let objects = [
        workload("CronJob", &gpu),
        custom(json!({"roles": {"a/b": [{"template": {"metadata": null, "spec": gpu["spec"]}}]}})),
        custom(json!({"template": {"spec": gpu["spec"]}})),
        custom(gpu["spec"].clone()),
    ];
    let pod_list = json!({"apiVersion": "v1", "kind": "PodList", "items": [{"spec": gpu["spec"]}]});
    let selector = custom(json!({"containers": ["app"]}));
    let report =
        report(format!("{}\n{pod_list}\n{selector}", json!({"apiVersion": "v1", "kind": "List", "items": objects})));
    let paths = json!([
        "/spec/jobTemplate/spec/template/spec",
        "/spec/roles/a~1b/0/template/spec",
        "/spec/template/spec",
        "/spec",
        "/spec"
    ]);
    assert_eq!(column(&report["results"], "path"), paths);
    assert_eq!(report["results"][4]["kind"], "Pod");
    let is_annotated = |(object, result): (&Value, &Value)| {
        patched(object, &result["patch"]).to_string().contains("gpuveil.io/changes")
    };
    assert_eq!(
        objects.iter().zip(items(&report["results"])).map(is_annotated).collect::<Vec<_>>(),
        [true, true, false, false]
    );
    assert_eq!(report["notes"], json!([]));
}

#[test]
fn notes_point_out_what_looks_like_a_slip() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {containers: [{name: app}]}}}";
    let note = "note: -:1: Job j has no spec.template.spec.containers; check the indentation\n";
    assert_eq!(check(&["-"], job).succeeded().stderr, note);
    assert_eq!(check(&["-"], "# nothing\n").succeeded().stderr, "note: -: skipped: it holds no Kubernetes object\n");
}

#[test]
fn facts_count_within_their_namespace_wherever_they_stand() {
    let mut taker = pod(
        "p",
        &["containers: [{name: app, resources: {limits: {nvidia.com/gpu: 1}}, envFrom: [{configMapRef: {name: c}}]}]"],
    );
    taker["metadata"]["namespace"] = "ml".into();
    for (namespace, allowed) in [(json!("ml"), false), (json!(null), false), (json!("other"), true)] {
        let data = json!({"NVIDIA_VISIBLE_DEVICES": "all"});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c", "namespace": namespace}, "data": data});
        assert_eq!(report(format!("{taker}\n{map}"))["results"][0]["allowed"], allowed, "{namespace}");
    }
}

#[test]
fn a_bad_manifest_gets_its_line_and_cause() {
    let helm = "this is a Helm template, not a manifest; render it first: helm template CHART | gpuveil check -";
    assert_eq!(error(POD.replace("name: train\n", "name: {{ .Release.Name }}\n")), format!("-:5: {helm}"));
    assert_eq!(error(format!("{POD}---\n{{{{- if .Values.on }}}}\n{POD}{{{{- end }}}}")), format!("-:16: {helm}"));
    assert_eq!(
        error(POD.replace("name: train\n", "name: {{ job }}\n")),
        "-:5: a key must be text; if this is a template's {{ ... }}, render it first"
    );
    assert_eq!(error(POD.replace("    image", "\timage")), "-:9: not valid YAML: indent with spaces, not tabs");
    assert!(error(POD.replace("name: train\n", "name: a: b\n")).starts_with("-:5: not valid YAML: "));
    assert_eq!(error(POD.replace("kind:", "Kind:")), "-:2: not a Kubernetes object: it has no kind");
    for (typed, cause) in [
        ("kind: pod", r#""v1" has no kind "pod"; write apiVersion: v1 and kind: Pod"#),
        ("kind: Job", r#""v1" has no kind "Job"; write apiVersion: batch/v1 and kind: Job"#),
        ("kind: Pod.", r#""Pod." is no kind: a kind is one word in ASCII, such as Pod"#),
        ("kind:\u{a0}Pod", "not valid YAML: this line has a no-break space (U+00A0); type a plain one"),
        ("```", "not valid YAML: remove this Markdown fence"),
    ] {
        assert_eq!(error(POD.replace("kind: Pod", typed)), format!("-:3: {cause}"));
    }
    assert_eq!(
        error("// a pod\n{\n\"kind\": \"Pod\"}"),
        "-:1: not valid YAML: JSON has no comments, and YAML's start with #"
    );
    assert_eq!(error("just text"), "-:1: not a Kubernetes object: it has no apiVersion and no kind");
    assert_eq!(
        error(format!("{POD}    env:\n      A: b\n")),
        "-:15: spec.containers[1].env: expected a list, found a mapping"
    );
    assert_eq!(
        error(format!("{POD}    env:\n    - TOKEN=hunter2\n")),
        "-:16: spec.containers[1].env[0]: expected a mapping, found text"
    );
    assert_eq!(error(format!("{POD}  - [a]\n")), "-:15: spec.containers[2]: expected a mapping, found a list");
}

#[test]
fn input_past_the_limits_is_refused() {
    assert_eq!(error(format!("a: {}{}", "[".repeat(250), "]".repeat(250))), "-:1: nested more than 200 levels deep");
    assert_eq!(error(format!("a: [{}]", "0,".repeat(1_000_001))), "-:1: a list has more than 1000000 items");
    let levels = |item: fn(usize) -> String| {
        (1..300).fold("a0: &a0 x\n".to_owned(), |text, level| {
            text + &format!("a{level}: &a{level} [{}]\n", item(level - 1))
        })
    };
    assert_contains(&error(levels(|below| format!("*a{below}"))), "nested more than 200 levels deep");
    assert_contains(&error(levels(|below| format!("*a{below},").repeat(9))), "aliases repeat too much");
    assert_contains(
        &error(format!("{POD}{}", "  - {}\n".repeat(10_000))),
        "spec.containers: a list has more than 10000 items",
    );
}

#[test]
fn a_bad_policy_gets_its_line_and_cause() {
    let refusal = |text: &str| {
        let run = check(&["--policy", "-", "examples/pod.yaml"], text);
        assert_eq!((run.status, run.stdout.as_str()), (2, ""), "{text}");
        run.stderr
    };
    for case in items(&yaml(include_str!("../cases/bad-policies.yaml"))) {
        assert_contains(&refusal(&policy("bad", &case["spec"]).to_string()), case["file"].as_str().unwrap());
    }
    let strict = include_str!("../../policies/strict.yaml");
    assert_eq!(
        refusal(&strict.replace("Deny", "Block")),
        "error: -:9: spec.actions.incidental-toleration: unknown variant `Block`, expected one of `Deny`, `Warn`, `Ignore`\n"
    );
    assert_contains(&refusal(&strict.replace("spec:", "sepc:")), "-:7: sepc: unknown field `sepc`");
    assert_contains(
        &refusal(&strict.replace("v1alpha1", "v2")),
        "-:3: apiVersion: expected gpuveil.io/v1alpha1, found \"gpuveil.io/v2\"",
    );
    assert_contains(&refusal(&format!("{strict}---\n{strict}")), "-:13: a second GpuPolicy");
    assert_eq!(refusal(POD), "error: -:3: expected a GpuPolicy, found a Pod\n");
    assert_eq!(refusal(""), "error: -: expected a GpuPolicy, found nothing\n");
}

#[test]
fn null_policy_fields_are_absent_ones() {
    let with = |spec: Value| {
        check(&["-o", "json", "--policy", "-", "examples/pod.yaml"], policy("p", &spec).to_string()).succeeded().stdout
    };
    let built_in = check(&["-o", "json", "examples/pod.yaml"], "").stdout;
    assert_eq!(with(json!(null)), built_in);
    assert_eq!(with(json!({"taints": null, "runtimeClassName": null})), built_in);
    assert_ne!(with(json!({"taints": []})), built_in);
}
