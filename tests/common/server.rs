//! Programs that run beside a test, `gpuveil serve` among them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::http::{Client, Reply, free_port, write_certificate};
use super::{GPUVEIL, eventually, run};

/// Ended when dropped. If the test fails, the end of its log is printed.
pub struct Process {
    command: Command,
    pub child: Child,
    log: PathBuf,
}

impl Process {
    pub fn start(mut command: Command, log: &Path) -> Self {
        let file = File::create(log).unwrap();
        command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .env_remove("KUBERNETES_SERVICE_HOST");
        let child = command.spawn().unwrap_or_else(|error| panic!("could not run {command:?}: {error}"));
        Self { command, child, log: log.to_owned() }
    }

    pub fn stop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn restart(&mut self) {
        self.stop();
        self.child = self.command.spawn().unwrap();
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]), "").succeeded();
    }

    /// Caps the memory that it may write at the chart's limit. An allocation past that ends it.
    pub fn cap_memory(&self) {
        let limits = [format!("--pid={}", self.child.id()), format!("--data={}", 256 << 20)];
        run(Command::new("prlimit").args(limits), "").succeeded();
    }

    pub fn mebibytes(&self) -> f64 {
        self.memory("VmRSS:")
    }

    pub fn peak_mebibytes(&self) -> f64 {
        self.memory("VmHWM:")
    }

    fn memory(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- {}\n{}", self.log.display(), lines[lines.len().saturating_sub(5)..].join("\n"));
        }
    }
}

pub struct Server {
    pub process: Process,
    pub port: u16,
    pub admin_port: u16,
    pub client: Client,
    /// Holds `tls.crt` and `tls.key`.
    pub folder: TempDir,
}

impl Server {
    /// Returns once it listens, which may be before it is ready.
    pub fn start(arguments: &[&str]) -> Self {
        let server = Self::launch(arguments);
        eventually(200, || server.admin("/healthz").status);
        server
    }

    /// Returns at once. It serves the folder's certificate, unless the arguments have `--ca-secret`.
    pub fn launch(arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let client = Client::trusting(&write_certificate(folder.path()));
        let (port, admin_port) = (free_port(), free_port());
        let mut command = Command::new(GPUVEIL);
        command.args([
            "serve",
            &format!("--listen=127.0.0.1:{port}"),
            &format!("--admin-listen=127.0.0.1:{admin_port}"),
        ]);
        if !arguments.contains(&"--ca-secret") {
            command.arg("--tls-dir").arg(folder.path());
        }
        command.args(arguments);
        Self { process: Process::start(command, &folder.path().join("gpuveil.log")), port, admin_port, client, folder }
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://127.0.0.1:{}{path}", self.port)
    }

    pub fn admin_url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.admin_port)
    }

    pub fn admin(&self, path: &str) -> Reply {
        self.client.call("GET", &self.admin_url(path), &[], "")
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Reply {
        self.client.call("POST", &self.url(path), &[("content-type", "application/json")], body)
    }

    /// The review's `response`, with its patch decoded.
    pub fn review(&self, path: &str, review: &Value) -> Value {
        let mut response = self.post(path, review.to_string()).ok()["response"].take();
        let patch = response["patch"].as_str().map(|patch| BASE64_STANDARD.decode(patch).unwrap());
        response["patch"] = patch.map_or(json!([]), |patch| serde_json::from_slice(&patch).unwrap());
        response
    }

    /// The sum of the series whose line starts like this.
    pub fn metric(&self, prefix: &str) -> f64 {
        let text = self.admin("/metrics").text;
        let lines = text.lines().filter(|line| line.starts_with(prefix));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    pub fn logged(&self, message: &str) -> Vec<Value> {
        let log = self.process.log();
        let lines = log
            .split_inclusive('\n')
            .filter(|line| line.starts_with('{') && line.ends_with('\n'))
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.filter(|line| line["message"] == message).collect()
    }
}
