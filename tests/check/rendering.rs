//! Kustomizations and charts, rendered by the real programs.

use serde_json::{Value, json};

use crate::common::pods::policy;
use crate::common::{assert_contains, items};
use crate::repository::{CHART, GPU_DEPLOYMENT, Repository, STRAY_POD, column, not_judged};

const DEPLOYMENT_PATCH: &str =
    "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: llm}\nspec:\n  template:\n    spec:\n      ";

fn overlay_with_patch(patch: &str) -> Repository {
    Repository::with(&[
        ("base/kustomization.yaml", "resources: [deployment.yaml]"),
        ("base/deployment.yaml", GPU_DEPLOYMENT),
        (
            "overlay/kustomization.yaml",
            "namePrefix: prod-\nnamespace: ml\nresources: [../base]\npatches: [{path: patch.yaml}]",
        ),
        ("overlay/patch.yaml", &format!("{DEPLOYMENT_PATCH}{patch}")),
    ])
}

fn denial(result: &Value) -> &Value {
    items(&result["findings"]).iter().find(|finding| finding["action"] == "Deny").unwrap()
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn an_overlay_is_judged_as_built_and_its_parts_are_not() {
    let patch = "tolerations: [{key: nvidia.com/gpu, operator: Exists}]\n      containers: [{name: llm, image: new}]";
    let repository = overlay_with_patch(patch);
    for path in [".", "overlay/kustomization.yaml"] {
        repository.write(".git/HEAD", "");
        let report = repository.check(&format!("--strict -o json {path}")).succeeded().json();
        assert_eq!(column(&report["results"], "name"), json!(["prod-llm"]));
        assert!(report["results"][0]["file"].as_str().unwrap().ends_with("base/deployment.yaml"));
    }
    let written = repository.check("-o yaml .").stdout;
    assert!(written.contains("value: void") && !written.contains("config.kubernetes.io"), "{written}");
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn a_denial_points_at_the_source_of_its_container() {
    // The patch moves its container to the front of the list.
    let repository = overlay_with_patch("containers: [{name: proxy, securityContext: {privileged: true}}]");
    let result = &repository.report(".")["results"][0];
    assert_eq!((&result["file"], &denial(result)["line"]), (&json!("./base/deployment.yaml"), &json!(11)));
    assert_eq!(result["renderedFrom"], "./overlay/kustomization.yaml");
    assert_eq!(repository.check(".").status, 1);
    assert_eq!(repository.report(". --exclude base/deployment.yaml")["results"], json!([]));
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn every_way_to_name_a_local_file_still_builds() {
    let add_label = |name: &str| format!("- {{op: add, path: /metadata/labels/{name}, value: set}}");
    let kustomization = r#"
resources: [deployment.yaml, ../common/pod.yaml]
components: [../component]
configMapGenerator: [{name: c, envs: [a.env], files: [data/b.txt, key=data/b.txt]}]
patchesStrategicMerge:
- |
  {apiVersion: apps/v1, kind: Deployment, metadata: {name: llm, labels: {inline: set}}}
patchesJson6902: [{target: {kind: Deployment, name: llm, version: v1}, path: json.yaml}]
replacements: [{path: replacement.yaml}]
transformers: [plugin.yaml]
"#;
    let repository = Repository::with(&[
        ("app/kustomization.yml", kustomization),
        ("app/deployment.yaml", GPU_DEPLOYMENT),
        ("app/a.env", "A=a"),
        ("app/data/b.txt", "b"),
        ("app/json.yaml", &add_label("json")),
        ("app/plugged.yaml", &add_label("plugin")),
        (
            "app/plugin.yaml",
            "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: plugged.yaml, target: {kind: Deployment}}",
        ),
        (
            "app/replacement.yaml",
            "{source: {kind: ConfigMap, fieldPath: data.A}, targets: [{select: {kind: Pod}, fieldPaths: [spec.containers.0.image]}]}",
        ),
        (
            "component/kustomization.yaml",
            "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, commonAnnotations: {component: set}}",
        ),
        ("common/pod.yaml", STRAY_POD),
    ]);
    assert_eq!(repository.report(".")["notJudged"], json!([]));
    let written = repository.check("-o yaml .").stdout;
    for part in ["inline: set", "json: set", "plugin: set", "component: set", "b.txt: b", "key: b", "image: a\n"] {
        assert_contains(&written, part);
    }
    assert_eq!(
        column(&repository.report(".")["results"], "file"),
        json!(["./app/deployment.yaml", "./common/pod.yaml"])
    );
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn parts_are_not_judged_alone_when_a_shell_names_them_too() {
    let repository = overlay_with_patch("containers: [{name: llm, image: new}]");
    repository.write("chart/Chart.yaml", CHART);
    repository.write("chart/values.yaml", "name: a");
    repository.write("chart/templates/pod.yaml", &STRAY_POD.replace("stray", "{{ .Values.name }}"));
    let report = repository.report(
        "base overlay/kustomization.yaml overlay/patch.yaml chart/Chart.yaml chart/templates chart/values.yaml",
    );
    assert_eq!((column(&report["results"], "name"), &report["notJudged"]), (json!(["prod-llm", "a"]), &json!([])));
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn a_denial_that_overlays_share_is_spelled_out_once() {
    let repository = Repository::with(&[
        ("base/kustomization.yaml", "resources: [pod.yaml]"),
        ("base/pod.yaml", STRAY_POD),
        ("dev/kustomization.yaml", "resources: [../base]"),
        ("prod/kustomization.yaml", "resources: [../base]"),
    ]);
    let text = repository.check(".").stdout;
    assert_eq!(text.matches("[stray-toleration]").count(), 1);
    assert_contains(&text, "./base/pod.yaml:1: Pod stray, from ./prod/kustomization.yaml: denied, as above\n");
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn each_overlay_keeps_its_own_policy() {
    let repository =
        Repository::with(&[("base/kustomization.yaml", "resources: [pod.yaml]"), ("base/pod.yaml", STRAY_POD)]);
    for (overlay, action) in [("dev", "Warn"), ("prod", "Deny")] {
        repository.write(&format!("{overlay}/kustomization.yaml"), "resources: [../base, policy.yaml]");
        let policy = policy("default", &json!({"actions": {"stray-toleration": action}}));
        repository.write(&format!("{overlay}/policy.yaml"), &policy.to_string());
    }
    assert_eq!(column(&repository.report(".")["results"], "allowed"), json!([true, false]));
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn a_kustomization_that_fails_is_listed_and_a_fault_in_its_yaml_is_an_error() {
    let repository = overlay_with_patch("containers: []");
    repository.write("a/kustomization.yaml", "resources: [../b]");
    repository.write("b/kustomization.yaml", "resources: [../a]");
    let report = repository.check("-o json .").succeeded().json();
    assert_contains(&not_judged(&report)[0], "not-rendered ./a/kustomization.yaml: ");
    assert!(!not_judged(&report)[0].contains("gpuveil-"), "the temporary folder is named: {report}");

    repository.write("base/deployment.yaml", &GPU_DEPLOYMENT.replace("image: proxy", "image: a: b"));
    repository.write("overlay/patch.yaml", &format!("{DEPLOYMENT_PATCH}a: b: c"));
    let run = repository.check(".");
    assert_eq!(run.status, 2);
    assert_contains(&run.stderr, "error: ./overlay/patch.yaml:7: not valid YAML");
    assert_contains(&run.stderr, "error: ./base/deployment.yaml:12: not valid YAML");
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn a_chart_is_rendered_with_its_values_and_the_dependencies_at_hand() {
    let dependencies = "dependencies:
- {name: inner, version: 0.1.0}
- {name: near, version: 0.1.0, repository: 'file://../near'}
- {name: far, version: 0.1.0, repository: 'oci://registry.example/charts'}
- {name: unused, version: 0.1.0, repository: 'oci://registry.example/charts', condition: unused.enabled}";
    let pod = STRAY_POD.replace("{name: stray}", "\n  name: {{ .Values.name }}\n  namespace: {{ .Release.Namespace }}");
    let repository = Repository::with(&[
        ("chart/Chart.yaml", &format!("{CHART}{dependencies}")),
        ("chart/values.yaml", "{name: outer, inner: {name: inner}, near: {name: near}, unused: {enabled: false}}"),
        ("chart/grafana.yaml", "apiVersion: 1\ndatasources: []"),
        ("chart/examples/deployment.yaml", GPU_DEPLOYMENT),
        ("chart/templates/pod.yaml", &pod),
        ("chart/charts/inner/Chart.yaml", &CHART.replace("tiny", "inner")),
        ("chart/charts/inner/templates/pod.yaml", &pod),
        ("near/Chart.yaml", &CHART.replace("tiny", "near")),
        ("near/templates/pod.yaml", &pod),
        ("needy/Chart.yaml", CHART),
        ("needy/templates/pod.yaml", "{{ required \"give a token\" .Values.token }}"),
    ]);
    let report = repository.report("-n ml .");
    assert_eq!(column(&report["results"], "name"), json!(["llm", "inner", "near", "outer"]));
    assert_eq!(column(&report["results"], "namespace"), json!(["ml", "ml", "ml", "ml"]));
    let files = ["examples/deployment.yaml", "charts/inner/templates/pod.yaml", "Chart.yaml", "templates/pod.yaml"];
    assert_eq!(column(&report["results"], "file"), json!(files.map(|file| format!("./chart/{file}"))));
    assert_eq!(
        not_judged(&report),
        [
            "not-rendered ./needy/Chart.yaml: helm: execution error at (tiny/templates/pod.yaml:1:3): give a token",
            "left-out ./chart/Chart.yaml: rendered without the dependency \"far\"",
        ]
    );
    assert_eq!(report["errors"], json!([]));
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn our_own_chart_and_kustomization_pass_strictly() {
    let report = crate::common::check(&["--strict", "-o", "json", "deploy"], "").succeeded().json();
    let renderings = json!(["deploy/kustomization.yaml", "deploy/helm/gpuveil/Chart.yaml"]);
    assert_eq!(column(&report["results"], "renderedFrom"), renderings);
}
