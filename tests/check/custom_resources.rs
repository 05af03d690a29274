//! Custom resources whose pods are not written out whole.

use serde_json::{Value, json};

use crate::common::{assert_contains, check, items, yaml};
use crate::repository::{column, not_judged};

const TOLERATION: &str = "tolerations: [{key: nvidia.com/gpu, operator: Exists}]";

fn resource(api_version: &str, kind: &str, spec: &str) -> String {
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: x}}\nspec:\n  {}\n", spec.replace('\n', "\n  "))
}

fn report(input: &str) -> Value {
    check(&["-o", "json", "-"], input).json()
}

#[test]
fn fragments_and_gpus_outside_pod_specs_are_listed_and_left_alone() {
    let template = |container| format!("template: {{spec: {{{TOLERATION}, containers: [{container}]}}}}");
    let spark = |executor: String| {
        resource("sparkoperator.k8s.io/v1beta2", "SparkApplication", &format!("executor: {{{executor}}}"))
    };
    let gpu = "gpu: {name: nvidia.com/gpu, quantity: 1}";
    let flux = |values: &str| resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", &format!("values: {values}"));
    let steps = format!("{TOLERATION}\npodSpecPatch: '{{}}'\ntemplates: [{{container: {{image: a}}}}]");
    let whole = format!("{TOLERATION}\ncontainers: [{{name: a, image: a}}]");
    for (input, reason, cause) in [
        (spark(template("{name: a}")), "fragment", "without an image"),
        (spark(format!("{gpu}, {}", template("{name: a, image: a}"))), "fragment", "with the GPU at spec.executor.gpu"),
        (spark(gpu.into()), "custom-resource", "requests a GPU at spec.executor.gpu"),
        (spark(TOLERATION.into()), "custom-resource", "speaks of GPUs at spec.executor.tolerations[0].key"),
        (resource("serving.kserve.io/v1alpha1", "ClusterServingRuntime", &whole), "fragment", "objects that use it"),
        (resource("argoproj.io/v1alpha1", "Workflow", &steps), "fragment", "podSpecPatch"),
        (flux("{app: {env: {NVIDIA_VISIBLE_DEVICES: all}}}"), "custom-resource", "spec.values.app.env"),
        (flux("{runtimeClassName: nvidia}"), "custom-resource", "runtimeClassName"),
        (flux(r#""limits:\n  nvidia.com/gpu: 1""#), "custom-resource", "at spec.values,"),
        (flux(&format!("{{{}}}", template("{name: a, image: a}"))), "fragment", "a chart's values"),
        (
            resource("example.com/v1", "Odd", "containers: [{name: a, env: {A: b}}]"),
            "custom-resource",
            "expected a list",
        ),
        (
            resource("example.com/v1", "Deep", &format!("? {}\n: {{{}}}", "k".repeat(2000), template("{name: a}"))),
            "custom-resource",
            "below a path",
        ),
    ] {
        let report = report(&input);
        assert_eq!(
            (&report["results"], column(&report["notJudged"], "reason")),
            (&json!([]), json!([reason])),
            "{input}"
        );
        assert_contains(&not_judged(&report)[0], cause);
        let written = check(&["-o", "yaml", "-"], &input).succeeded();
        assert_eq!(yaml(&written.stdout), yaml(&input));
        assert_contains(&written.stderr, cause);
    }
}

#[test]
fn resources_that_make_no_gpu_pod_pass_in_silence() {
    for input in [
        resource("karpenter.sh/v1", "NodePool", "limits: {nvidia.com/gpu: 8}"),
        resource("v1", "ResourceQuota", "hard: {requests.nvidia.com/gpu: 8}"),
        resource("example.com/v1", "Cache", "nodeSelector: {gpu: '1'}\ngpu: 0\nimage: nvidia/cuda"),
    ] {
        assert_eq!(report(&input), json!({"results": [], "notJudged": [], "notes": [], "errors": []}), "{input}");
    }
}

#[test]
fn each_step_of_an_argo_workflow_is_a_pod_that_inherits_from_the_workflow() {
    let spec = format!(
        "{TOLERATION}
templates:
- {{name: all, steps: [[{{name: first, template: prepare}}]]}}
- {{name: prepare, container: {{image: a}}}}
- {{name: train, script: {{image: a, resources: {{limits: {{nvidia.com/gpu: 1}}}}}}}}
- {{name: apart, tolerations: [], containerSet: {{containers: [{{name: a, image: a}}]}}}}
- name: build
  container: {{image: a, resources: {{limits: {{nvidia.com/gpu: 1}}}}}}
  sidecars:
  - {{name: dind, image: dind, securityContext: {{privileged: true}}}}"
    );
    let report = report(&resource("argoproj.io/v1alpha1", "Workflow", &spec));
    assert_eq!(column(&report["results"], "path"), json!([1, 2, 3, 4].map(|index| format!("/spec/templates/{index}"))));
    assert_eq!(denials(&report), ["stray-toleration at 5", "privileged-container at 14"]);
    assert_eq!((column(&report["results"], "patch"), &report["notJudged"]), (json!([[], [], [], []]), &json!([])));
}

#[test]
fn the_steps_of_a_tekton_task_are_one_pod() {
    let task_run = |step| {
        let spec = format!("podTemplate: {{{TOLERATION}}}\ntaskSpec:\n  steps: [{{image: a}}, {{image: b, {step}}}]");
        report(&resource("tekton.dev/v1", "TaskRun", &spec))
    };
    assert_eq!(denials(&task_run("script: date")), ["stray-toleration at 5"]);
    let with_gpu = task_run("computeResources: {limits: {nvidia.com/gpu: 1}}");
    assert_eq!((column(&with_gpu["results"], "allowed"), &with_gpu["notJudged"]), (json!([true]), &json!([])));
    let shared = "stepTemplate: {computeResources: {limits: {nvidia.com/gpu: 1}}}\nsteps: [{image: a}]";
    assert_eq!(column(&report(&resource("tekton.dev/v1", "Task", shared))["notJudged"], "reason"), json!(["fragment"]));
}

fn denials(report: &Value) -> Vec<String> {
    let findings = items(&report["results"]).iter().flat_map(|result| items(&result["findings"]));
    let denials = findings.filter(|finding| finding["action"] == "Deny");
    denials.map(|denial| format!("{} at {}", denial["rule"].as_str().unwrap(), denial["line"])).collect()
}
