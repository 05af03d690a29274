//! Nothing in a repository makes `check` run its code or reach the network.
//!
//! Each test first shows that the renderer, run as people run it, does take the bait. The only address is a listener of
//! the test's own on loopback.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::json;

use crate::common::{assert_contains, items, run};
use crate::repository::{CHART, GPU_DEPLOYMENT, Repository, column, not_judged};

/// A server that counts its connections, and refuses every request.
struct Listener {
    url: String,
    connections: Arc<AtomicUsize>,
}

impl Listener {
    fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, connections) = (format!("http://{}", socket.local_addr().unwrap()), Arc::new(AtomicUsize::new(0)));
        let count = Arc::clone(&connections);
        thread::spawn(move || {
            for mut stream in socket.incoming().flatten() {
                count.fetch_add(1, Ordering::SeqCst);
                let _ = stream.read(&mut [0; 4096]);
                let _ = stream.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
            }
        });
        Self { url, connections }
    }

    fn was_called(&self) -> bool {
        self.connections.swap(0, Ordering::SeqCst) > 0
    }
}

/// Runs a command line at the top of a repository.
fn run_directly(repository: &Repository, line: &str) {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(repository.path("")).env("NO_PROXY", "*").env("no_proxy", "*");
    run(
        command.env("KUBECONFIG", repository.path(".kubeconfig")).env("HELM_CACHE_HOME", repository.path(".cache")),
        "",
    );
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn no_field_of_a_kustomization_reaches_the_network() {
    let listener = Listener::start();
    let plugin = |fields: &str| format!("{{apiVersion: builtin, metadata: {{name: p}}, {fields}}}");
    for fields in [
        "bases: [URL/a.yaml]".into(),
        "bases: ['URL/org/repo.git//base?ref=main']".into(),
        "bases: [../inner]".into(),
        "components: ['URL/org/repo.git//part']".into(),
        "crds: [URL/a]".into(),
        "configurations: [URL/a]".into(),
        "openapi: {path: URL/a}".into(),
        "patches: [{path: URL/a}]".into(),
        "Patches: [{PATH: URL/a}]".into(),
        "patche\u{17f}: [{path: URL/a}]".into(),
        "patches: [{<<: {path: URL/a}}]".into(),
        "patchesStrategicMerge: [URL/a]".into(),
        r#"patchesStrategicMerge: ["URL/a#\n"]"#.into(),
        "patchesJson6902: [{target: {name: llm}, path: URL/a}]".into(),
        "replacements: [{path: URL/a}]".into(),
        "configMapGenerator: [{name: c, files: [key=URL/a]}]".into(),
        "configMapGenerator: [{name: c, file\u{17f}: [URL/a]}]".into(),
        "secretGenerator: [{name: c, envs: [URL/a]}]".into(),
        "configMapGenerator: [{name: c, env: URL/a}]".into(),
        "generators: [URL/a]".into(),
        "validators: [URL/a]".into(),
        "transformers: [plugin.yaml]".into(),
        "transformers: [../plugins]".into(),
        format!("transformers: [\"{}\"]", plugin("kind: PatchStrategicMergeTransformer, paths: ['URL/a']")),
        format!("transformers: [\"{}\"]", plugin("kind: ReplacementTransformer, replacements: [{path: 'URL/a'}]")),
        format!("transformers: [\"{}\"]", plugin("kind: ValueAddTransformer, targetFilePath: 'URL/a'")),
        format!("generators: [\"{}\"]", plugin("kind: ConfigMapGenerator, files: ['URL/a']")),
        // A file that is copied must not take the place of the rewritten kustomization.
        "bases: [../inner]\nconfigMapGenerator: [{name: c, files: [../inner/kustomization.yaml]}]".to_owned(),
    ] {
        let with_url = |text: &str| text.replace("URL", &listener.url);
        let patcher = with_url(&plugin("kind: PatchTransformer, path: 'URL/a'"));
        let repository = Repository::with(&[
            (".git/HEAD", ""),
            ("app/kustomization.yaml", &with_url(&format!("resources: [deployment.yaml]\n{fields}"))),
            ("app/deployment.yaml", GPU_DEPLOYMENT),
            ("app/plugin.yaml", &patcher),
            ("inner/kustomization.yaml", &with_url("resources: [URL/a.yaml]")),
            ("plugins/kustomization.yaml", "resources: [plugin.yaml]"),
            ("plugins/plugin.yaml", &patcher),
        ]);
        run_directly(&repository, "kubectl kustomize app");
        assert!(listener.was_called(), "kustomize itself fetches nothing for {fields}");
        let report = repository.check("-o json app").succeeded().json();
        assert!(!listener.was_called(), "{fields}");
        assert!(!not_judged(&report).is_empty() || fields.starts_with("validators"), "{fields}");
    }
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn the_local_objects_beside_remote_ones_are_still_judged() {
    let listener = Listener::start();
    let (url, with_password) = (&listener.url, listener.url.replace("//", "//me:hunter2@"));
    let kustomization = format!(
        "resources: [deployment.yaml, '{with_password}/a.yaml?token=b']\nhelmCharts: [{{name: c, repo: '{url}'}}]"
    );
    let report =
        Repository::with(&[("kustomization.yaml", &kustomization), ("deployment.yaml", GPU_DEPLOYMENT)]).report(".");
    assert_eq!(column(&report["results"], "name"), json!(["llm"]));
    assert_eq!(
        not_judged(&report),
        [format!("left-out ./kustomization.yaml: rendered without {url}/a.yaml and the chart \"c\"")]
    );
    assert!(!listener.was_called());
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn no_plugin_or_function_of_a_kustomization_is_run() {
    for field in ["generators", "transformers", "validators"] {
        let annotations = json!({"config.kubernetes.io/function": "exec: {path: ./function}"});
        let plugin = json!({"apiVersion": "example.com/v1", "kind": "Mine", "metadata": {"name": "m", "annotations": annotations}});
        let repository = Repository::with(&[
            ("kustomization.yaml", &format!("resources: [deployment.yaml]\n{field}: [plugin.yaml]")),
            ("deployment.yaml", GPU_DEPLOYMENT),
            ("plugin.yaml", &plugin.to_string()),
        ]);
        let marker = repository.path("marker");
        for program in ["function", "plugins/example.com/v1/mine/Mine"] {
            repository.write_script(program, &format!("touch {}", marker.display()));
        }
        let with_plugins =
            |command: &mut Command| run(command.env("KUSTOMIZE_PLUGIN_HOME", repository.path("plugins")), "");
        let report = with_plugins(&mut repository.command("-o json .")).succeeded().json();
        assert!(!marker.exists(), "{field}");
        assert_eq!(items(&report["results"]).len(), usize::from(field != "transformers"), "{field}: {report}");

        // kubectl runs only plugins that are not functions.
        repository.write("plugin.yaml", "{apiVersion: example.com/v1, kind: Mine, metadata: {name: m}}");
        with_plugins(&mut repository.command(".")).succeeded();
        assert!(!marker.exists(), "{field}");
        with_plugins(Command::new("kubectl").args(["kustomize", "--enable-alpha-plugins"]).arg(repository.path("")));
        assert!(marker.exists(), "{field}");
    }
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn no_part_of_a_chart_reaches_the_network() {
    let listener = Listener::start();
    let url = &listener.url;
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": {"server": url}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    });
    let schema = json!({"$ref": format!("{url}/schema.json")}).to_string();
    let dependency = format!("{CHART}dependencies: [{{name: far, version: 1.0.0, repository: '{url}'}}]");
    for (file, text, flags) in [
        ("values.schema.json", &*schema, ""),
        ("charts/inner/values.schema.json", &schema, ""),
        ("Chart.yaml", &dependency, " --dependency-update"),
        ("templates/lookup.yaml", r#"# {{ lookup "v1" "Secret" "" "" }}"#, " --dry-run=server"),
    ] {
        let repository = Repository::with(&[
            (".kubeconfig", &kubeconfig.to_string()),
            ("Chart.yaml", CHART),
            ("charts/inner/Chart.yaml", &CHART.replace("tiny", "inner")),
            ("templates/deployment.yaml", GPU_DEPLOYMENT),
            (file, text),
        ]);
        let report = run(repository.command("-o json .").env("KUBECONFIG", repository.path(".kubeconfig")), "").json();
        assert_eq!((listener.was_called(), items(&report["results"]).len()), (false, 1), "{file}: {report}");
        run_directly(&repository, &format!("helm template .{flags}"));
        assert!(listener.was_called(), "Helm itself fetches nothing for {file}");
    }
}

#[test]
#[ignore = "needs helm and kubectl: make test"]
fn a_chart_resolves_no_host_name() {
    let template = GPU_DEPLOYMENT.replace("{name: llm}", r#"{name: 'at{{ getHostByName "localhost" }}'}"#);
    let repository = Repository::with(&[("Chart.yaml", CHART), ("templates/deployment.yaml", &template)]);
    assert_eq!(column(&repository.report(".")["results"], "name"), json!(["at"]));
    let direct = run(Command::new("helm").args(["template", "--enable-dns"]).arg(repository.path("")), "").succeeded();
    assert!(!direct.stdout.contains("'at'"), "{direct:?}");
}

#[test]
fn no_name_in_a_repository_becomes_a_flag_of_helm() {
    let (programs, repository) = (Repository::with(&[]), Repository::with(&[("--post-renderer=x/Chart.yaml", CHART)]));
    programs.write_script("helm", r#"echo "Error: $# $1 $2 ${3%%/*}/ $4" >&2; exit 1"#);
    let report = run(repository.command("-o json -- --post-renderer=x").env("PATH", programs.path("")), "").json();
    assert_contains(&not_judged(&report)[0], "helm: 4 template --skip-schema-validation / --namespace=default");
}

#[test]
fn no_program_of_a_repository_is_run_through_a_relative_path_entry() {
    let repository = Repository::with(&[("Chart.yaml", CHART), ("kustomization.yaml", "resources: []")]);
    let marker = repository.path("marker");
    for program in ["helm", "kustomize", "kubectl", "bin/helm", "bin/kustomize"] {
        repository.write_script(program, &format!(": > {}", marker.display()));
    }
    // The last entry leads from the folder in which a renderer runs to the repository.
    let sideways = format!("../{}", repository.path("").file_name().unwrap().display());
    for path in [".", "", ":", "bin", &sideways] {
        let report = run(repository.command("-o json .").env("PATH", path), "").json();
        assert_eq!((marker.exists(), not_judged(&report).len()), (false, 2), "{path:?}");
    }
    run(repository.command("--no-render .").env("PATH", repository.path("")), "");
    assert!(!marker.exists());
    run(repository.command(".").env("PATH", repository.path("")), "");
    assert!(marker.exists());
}

#[test]
fn a_kustomization_reads_no_file_outside_its_repository() {
    let kustomization = "configMapGenerator: [{name: c, files: [../secret]}]";
    let folder = Repository::with(&[("secret", "hunter2"), ("repository/kustomization.yaml", kustomization)]);
    assert_contains(&not_judged(&folder.report("repository"))[0], "\"../secret\" lies outside the repository");
}
