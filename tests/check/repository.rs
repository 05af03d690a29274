//! A repository in a temporary folder, and the pieces that the tests fill it with.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{GPUVEIL, Run, items, run};

/// A Deployment that requests a GPU, and is admitted.
pub const GPU_DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: llm}
spec:
  selector: {matchLabels: {app: llm}}
  template:
    metadata: {labels: {app: llm}}
    spec:
      containers:
      - {name: llm, image: llm, resources: {limits: {nvidia.com/gpu: 1}}}
      - name: proxy
        image: proxy
";

/// A Pod that the built-in policy denies, at line 5.
pub const STRAY_POD: &str = "\
apiVersion: v1
kind: Pod
metadata: {name: stray}
spec:
  tolerations: [{key: nvidia.com/gpu, operator: Exists}]
  containers: [{name: app, image: app}]
";

pub const CHART: &str = "apiVersion: v2\nname: tiny\nversion: 0.1.0\n";

pub struct Repository(TempDir);

impl Repository {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let repository = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| repository.write(name, text));
        repository
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn write_script(&self, name: &str, body: &str) {
        // Another test's fork could inherit a file that this process has open, and then nobody could run that file.
        self.write(name, "");
        run(Command::new("tee").arg(self.path(name)), format!("#!/bin/sh\n{body}\n")).succeeded();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// `gpuveil check` at the top of the repository. Arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(GPUVEIL);
        command.arg("check").args(arguments.split_whitespace()).current_dir(&self.0).env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn check(&self, arguments: &str) -> Run {
        run(&mut self.command(arguments), "")
    }

    pub fn report(&self, arguments: &str) -> Value {
        self.check(&format!("-o json {arguments}")).json()
    }
}

pub fn column(list: &Value, field: &str) -> Value {
    items(list).iter().map(|item| item[field].clone()).collect()
}

/// What was not judged, each as `reason file: message`.
pub fn not_judged(report: &Value) -> Vec<String> {
    let text = |entry: &Value, field: &str| entry[field].as_str().unwrap().to_owned();
    let line = |entry| format!("{} {}: {}", text(entry, "reason"), text(entry, "file"), text(entry, "message"));
    items(&report["notJudged"]).iter().map(line).collect()
}
