//! Which files of a folder count, and how the report on a folder reads.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::common::{assert_contains, items, run};
use crate::repository::{CHART, GPU_DEPLOYMENT, Repository, STRAY_POD, column, not_judged};

#[test]
fn a_folder_is_read_in_order_and_one_bad_manifest_hides_no_other() {
    let json = r#"{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "a", "image": "a"}]}}"#;
    let repository = Repository::with(&[
        ("a.yaml", &format!("{STRAY_POD}  args: [\"${{HOME}}\"]\n  a: b\n  b: c\n  c: d: e\n---\n{STRAY_POD}")),
        ("b/c.YML", STRAY_POD),
        ("d.json", json),
        ("e.yaml", &STRAY_POD.replace("apiVersion: v1\n", "")),
        ("f.yaml", &STRAY_POD.replace(": v1", ":\u{a0}v1")),
        (".hidden/f.yaml", STRAY_POD),
        ("g.txt", STRAY_POD),
    ]);
    let run = repository.check("-o json .");
    assert_eq!(run.status, 2);
    assert_eq!(column(&run.json()["results"], "file"), json!(["./a.yaml", "./b/c.YML", "./d.json"]));
    assert_eq!(column(&run.json()["errors"], "file"), json!(["./a.yaml", "./e.yaml", "./f.yaml"]));
    assert_contains(&run.stderr, "error: ./a.yaml:10: not valid YAML");
}

#[test]
fn files_of_other_tools_pass_in_silence() {
    let repository = Repository::with(&[
        ("values.yaml", "containers: []\nresources: {limits: {nvidia.com/gpu: 1}}"),
        ("grafana.yaml", "apiVersion: 1\ndatasources: []"),
        ("talos.yaml", "kind: Cluster\nname: containers\n---\nmetadata: {id: a}\nspec: {}"),
        ("tsconfig.json", "// containers\n{\"a\": [1,\n}"),
        ("playbook.yaml", "- name: {{ containers }}"),
        ("empty.yaml", ""),
    ]);
    let run = repository.check("--strict .").succeeded();
    assert_eq!((&*run.stdout, &*run.stderr), ("0 pod specs: 0 changed, 0 with warnings, 0 denied\n", ""));
}

#[test]
fn helm_values_that_are_named_get_a_hint() {
    let repository = Repository::with(&[("values.yaml", "resources: {limits: {nvidia.com/gpu: 1}}")]);
    assert_contains(&repository.check("values.yaml").succeeded().stdout, "helm template CHART --values FILE");
    assert_eq!(repository.check("--strict values.yaml").status, 1);
}

#[test]
fn templates_and_patches_are_listed_and_fail_only_with_strict() {
    let repository = Repository::with(&[
        ("amount.yaml", &GPU_DEPLOYMENT.replace("gpu: 1", "gpu: '${GPUS}'")),
        ("jinja.yaml", &STRAY_POD.replace("stray", "{{ name }}")),
        ("list.yaml", &format!("{STRAY_POD}  volumes: ${{VOLUMES}}\n")),
        ("spark.yaml", &STRAY_POD.replace(", image: app", "")),
        ("terraform.yaml", &format!("{STRAY_POD}%{{ endif }}\n")),
    ]);
    let report = repository.check("-o json .").succeeded().json();
    assert_eq!(report["results"], json!([]));
    assert_eq!(
        column(&report["notJudged"], "reason"),
        json!(["template", "template", "template", "template", "fragment"])
    );
    assert_eq!(report["notJudged"][4]["file"], "./spark.yaml");
    assert_eq!(repository.check("--strict .").status, 1);
}

#[test]
fn ignored_and_excluded_paths_are_skipped() {
    let pods = ["apps/a.yaml", "apps/old/b.yaml", "apps/c.test.yaml", "apps/out/d.yaml"].map(|name| (name, STRAY_POD));
    let repository = Repository::with(&pods);
    let files = |arguments| column(&repository.report(arguments)["results"], "file");
    repository.write(".gitignore", "out/\n");
    assert_eq!(files(". --exclude old --exclude *.test.yaml"), json!(["./apps/a.yaml"]));
    repository.write(".git/HEAD", "");
    assert_eq!(files("apps --exclude ./apps/old/ --exclude /c.test.yaml"), json!(["apps/a.yaml"]));
    assert_eq!(files("apps/a.yaml apps/old/b.yaml --exclude apps/old"), json!(["apps/a.yaml"]));
    assert_eq!(files("apps/out"), json!(["apps/out/d.yaml"]));
    assert_contains(&repository.check(". --exclude *").stderr, "note: .: it has no YAML or JSON file");
    assert_eq!(repository.check(". --exclude {a").status, 2);
}

#[test]
fn links_are_followed_into_each_folder_once() {
    let repository = Repository::with(&[("d30/pod.yaml", STRAY_POD)]);
    for level in 0..30 {
        repository.write(&format!("d{level}/README"), "");
        for (name, target) in
            [("a", format!("../d{}", level + 1)), ("b", format!("../d{}", level + 1)), ("self", ".".into())]
        {
            symlink(target, repository.path(&format!("d{level}/{name}"))).unwrap();
        }
    }
    symlink("nowhere", repository.path("d0/NOTES.md")).unwrap();
    let report = repository.report("d0");
    assert_eq!((items(&report["results"]).len(), &report["errors"]), (1, &json!([])));
    symlink("nowhere", repository.path("d0/gone.yaml")).unwrap();
    assert_eq!(column(&repository.report("d0")["errors"], "file"), json!(["d0/gone.yaml"]));
}

#[test]
fn a_folder_gets_denials_and_counts_and_a_named_file_its_diff() {
    let excluded = STRAY_POD.replace("name: stray", "name: cni, namespace: kube-system");
    let repository = Repository::with(&[("a.yaml", GPU_DEPLOYMENT), ("b.yaml", STRAY_POD), ("c.yaml", &excluded)]);
    (0..12).for_each(|n| repository.write(&format!("k{n:02}/kustomization.yaml"), &format!("resources: [{n}.yaml]")));
    let brief = repository.check(".").stdout;
    let lines: Vec<_> = brief.lines().collect();
    assert_eq!(lines[0], "./b.yaml:1: Pod stray: denied");
    assert!(lines[1].starts_with("./b.yaml:5: denied: [stray-toleration]"), "{brief}");
    assert_eq!(lines[5..7], ["Not judged:", r#"  ./k00/kustomization.yaml: "0.yaml" does not exist"#]);
    assert_eq!(
        lines[14..],
        [
            "  and 4 more like these, which --verbose lists",
            "",
            "1 pod spec only gets the usual changes, which --verbose shows.",
            "3 pod specs: 1 changed, 0 with warnings, 1 denied, 1 in excluded namespaces; 12 not judged"
        ]
    );
    assert_contains(&repository.check("-v .").stdout, "./k11/kustomization.yaml");
    for arguments in ["-v .", "a.yaml"] {
        assert_contains(&repository.check(arguments).stdout, "+ runtimeClassName: nvidia");
    }
}

/// A repository with a kustomization, a chart and a plain pod, and a folder of stand-ins for the renderers.
fn with_stand_ins(script: Option<&str>, arguments: &str) -> Vec<String> {
    let programs = Repository::with(&[]);
    script
        .iter()
        .for_each(|script| ["helm", "kustomize"].into_iter().for_each(|name| programs.write_script(name, script)));
    let repository = Repository::with(&[
        ("chart/Chart.yaml", CHART),
        ("chart/templates/pod.yaml", STRAY_POD),
        ("overlay/kustomization.yaml", "resources: [pod.yaml]"),
        ("overlay/pod.yaml", STRAY_POD),
        ("plain.yaml", GPU_DEPLOYMENT),
    ]);
    let run = run(repository.command(&format!("-o json . {arguments}")).env("PATH", programs.path("")), "").succeeded();
    assert_eq!(column(&run.json()["results"], "file"), json!(["./plain.yaml"]));
    not_judged(&run.json())
}

#[test]
fn a_renderer_that_is_missing_fails_or_hangs_gives_one_line() {
    let lines = |kustomize: &str, helm: &str| {
        [
            format!("not-rendered ./overlay/kustomization.yaml: {kustomize}"),
            format!("not-rendered ./chart/Chart.yaml: {helm}"),
        ]
    };
    assert_eq!(
        with_stand_ins(None, ""),
        lines("neither kustomize nor kubectl is on the PATH", "helm is not on the PATH")
    );
    let fails = Some(r"printf 'Warning: old\nError: no\n  good\n' >&2; exit 1");
    assert_eq!(with_stand_ins(fails, ""), lines("kustomize: no good", "helm: no good"));
    let late = |program| format!("{program} did not finish in 100ms; --render-timeout allows more");
    assert_eq!(
        with_stand_ins(Some("exec /bin/sleep 600"), "--render-timeout 100ms"),
        lines(&late("kustomize"), &late("helm"))
    );
    let skipped = "it was not rendered, because of --no-render";
    assert_eq!(with_stand_ins(fails, "--no-render"), lines(skipped, skipped));
}

#[test]
fn sarif_names_files_from_the_top_of_the_repository() {
    let repository = Repository::with(&[(".git/HEAD", ""), ("apps/pod.yaml", STRAY_POD), ("chart/Chart.yaml", CHART)]);
    repository.write("chart/templates/pod.yaml", &format!("{{{{/* A pod. */}}}}\n{STRAY_POD}"));
    let first_result = |arguments: &str, input: &str| {
        let mut command = repository.command(&format!("-o sarif {arguments}"));
        run(command.current_dir(repository.path("apps")), input).json()["runs"][0]["results"][0].take()
    };
    let place = |arguments: &str, input: &str| {
        let location = &first_result(arguments, input)["locations"][0]["physicalLocation"];
        format!("{}:{}", location["artifactLocation"]["uri"].as_str().unwrap(), location["region"]["startLine"])
    };
    assert_eq!(place(".", ""), "apps/pod.yaml:5");
    assert_eq!(place(repository.path("apps").to_str().unwrap(), ""), "apps/pod.yaml:5");
    assert_eq!(place("-", STRAY_POD), "stdin:5");
    assert_eq!(place("- --stdin-source pod.yaml", &format!("\n\n{STRAY_POD}")), "apps/pod.yaml:5");
    let from_helm = format!("---\n# Source: tiny/templates/pod.yaml\n{STRAY_POD}");
    assert_eq!(place("- --stdin-source ../chart", &from_helm), "chart/templates/pod.yaml:3");

    let fingerprint = |input: &str| first_result("-", input)["partialFingerprints"].take();
    assert_eq!(fingerprint(STRAY_POD), fingerprint(&format!("# A comment.\n{STRAY_POD}")));
    assert_ne!(fingerprint(STRAY_POD), fingerprint(&STRAY_POD.replace("stray", "other")));
}
