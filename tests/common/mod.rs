//! What the test programs and the benchmarks share. Each uses a part of it.
#![allow(dead_code)]

pub mod api;
pub mod authorities;
pub mod cases;
pub mod control_plane;
pub mod http;
pub mod install;
pub mod pods;
pub mod quantities;
pub mod raw;
pub mod relay;
pub mod server;

use std::fmt::Debug;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

/// The program under test. `make bench` names the one that the image has.
pub const GPUVEIL: &str = match option_env!("GPUVEIL_TEST_BINARY") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_gpuveil"),
};

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "{self:?}");
        self
    }
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Run {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("could not run {command:?}: {error}"));
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run {
        status: output.status.code().expect("ended by a signal"),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

pub fn check(arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
    run(Command::new(GPUVEIL).arg("check").args(arguments).env_remove("CLICOLOR_FORCE"), input)
}

/// Runs gpuveil with this kubeconfig and no other settings. Arguments are split at spaces.
pub fn with_kubeconfig(text: &str, line: &str) -> Run {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("config");
    fs::write(&path, text).unwrap();
    run(
        Command::new(GPUVEIL)
            .env_clear()
            .env("HOME", home.path())
            .env("KUBECONFIG", path)
            .args(line.split_whitespace()),
        "",
    )
}

/// Runs gpuveil against a stand-in for the API server on loopback.
pub fn at_port(port: u16, line: &str) -> Run {
    let config = json!({
        "clusters": [{"name": "c", "cluster": {"server": format!("http://127.0.0.1:{port}")}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    });
    with_kubeconfig(&config.to_string(), line)
}

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// The items of a JSON list, which may be absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn patched(object: &Value, patch: &Value) -> Value {
    let mut object = object.clone();
    json_patch::patch(&mut object, &serde_json::from_value::<json_patch::Patch>(patch.clone()).unwrap()).unwrap();
    object
}

/// Compares text with a file, or with `UPDATE=1` writes it there.
#[track_caller]
pub fn assert_matches_file(actual: &str, path: &str) {
    if std::env::var_os("UPDATE").is_some() {
        fs::write(path, actual).unwrap();
    }
    let expected = fs::read_to_string(path).unwrap();
    let difference = actual.lines().zip(expected.lines()).find(|(actual, expected)| actual != expected);
    assert!(actual == expected, "{path} differs (UPDATE=1 rewrites it); first at {difference:#?}");
}

/// Polls until `observe` gives `expected`. The limit only ends a test that would hang.
#[track_caller]
pub fn eventually<T: PartialEq<E> + Debug, E: Debug>(expected: E, mut observe: impl FnMut() -> T) {
    let start = Instant::now();
    loop {
        let actual = observe();
        if actual == expected {
            return;
        }
        assert!(start.elapsed() < Duration::from_secs(90), "still {actual:?}, and not {expected:?}");
        thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
