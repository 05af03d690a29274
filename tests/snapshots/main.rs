//! `scan`, `plan`, `explain` and `doctor`, case by case, over the snapshot of a cluster in `cases.yaml`.

#[path = "../common/mod.rs"]
mod common;

mod api_server;

use std::fmt::Write;

use common::{Run, assert_matches_file, at_port, items};
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    add: Vec<Value>,
    remove: Vec<String>,
    forbid: Vec<String>,
    file: Vec<Value>,
    run: String,
    status: i32,
    expect: Map<String, Value>,
}

/// The value at a path such as `faults/*/id`, in which `*` stands for every item of a list.
fn select(value: &Value, path: &str) -> Value {
    match path.split_once('/').unwrap_or((path, "")) {
        ("", _) => value.clone(),
        ("*", rest) => items(value).iter().map(|item| select(item, rest)).collect(),
        (field, rest) => select(field.parse().map_or(&value[field], |index: usize| &value[index]), rest),
    }
}

/// Checks each case of one command, and compares what people read with the command's file of expected text.
fn run_cases(command: &str) {
    let options = serde_saphyr::options! { budget: None };
    let file: Value = serde_saphyr::from_str_with_options(include_str!("cases.yaml"), options).unwrap();
    let (runtime, mut texts) = (tokio::runtime::Runtime::new().unwrap(), String::new());
    for case in Vec::<Case>::deserialize(&file[command]).unwrap() {
        let given = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&given, case.file.iter().map(Value::to_string).collect::<String>()).unwrap();
        let (name, run) = (&case.name, case.run.replace("FILE", given.path().to_str().unwrap()));
        let objects = api_server::overlay(&file["cluster"], &case.add, &case.remove);
        let port = api_server::serve(&runtime, objects, case.forbid.clone());
        let json = at_port(port, &format!("{command} {run} -o json"));
        assert!(!case.expect.is_empty() && json.stderr.is_empty(), "{name}: {json:?}");
        for (path, expected) in &case.expect {
            assert_eq!(&select(&json.json(), path), expected, "{name}: {path}");
        }
        let Run { status, stdout, .. } = at_port(port, &format!("{command} {run}"));
        assert_eq!((json.status, status), (case.status, case.status), "{name}");
        writeln!(texts, "=== {name}\n{stdout}").unwrap();
    }
    assert_matches_file(&texts, &format!("tests/snapshots/{command}.txt"));
}

#[test]
fn scan() {
    run_cases("scan");
}

#[test]
fn plan() {
    run_cases("plan");
}

#[test]
fn explain() {
    run_cases("explain");
}

#[test]
fn doctor() {
    run_cases("doctor");
}
