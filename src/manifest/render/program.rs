//! Runs one of the user's programs, with a deadline.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;

use crate::manifest::files::{LARGEST_FILE, decode, read_bytes};
use crate::text::clip;

const POLL_INTERVAL: Duration = Duration::from_millis(5);
const LONGEST_MESSAGE: usize = 400;

/// A temporary folder in which a renderer runs, and which holds its input and its output.
///
/// A renderer never runs inside the repository. There, a version manager's shim would obey the repository's settings.
pub struct Workspace {
    folder: TempDir,
    timeout: Duration,
}

impl Workspace {
    /// Makes an empty workspace.
    pub fn new(timeout: Duration) -> io::Result<Self> {
        // kustomize resolves links in paths, and its messages are only recognized if it finds none.
        let folder = tempfile::Builder::new().prefix("gpuveil-").tempdir_in(env::temp_dir().canonicalize()?)?;
        fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        Ok(Self { folder, timeout })
    }

    /// Where the copy of a file or a folder goes. Copies stand to each other as their canonical originals do.
    pub fn copy_of(&self, original: &Path) -> PathBuf {
        self.folder.path().join("copy").join(original.trim_prefix("/"))
    }

    /// Runs a command, and returns its output. The error's kind is `NotFound` if the program is not installed.
    pub fn run(&self, command: &mut Command) -> io::Result<String> {
        let program = command.get_program().to_string_lossy().into_owned();
        // A relative entry of PATH, such as `.` or `bin`, was meant for the folder that holds the repository.
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(env::split_paths(&path).filter(|entry| entry.is_absolute()));
        // Files take the place of pipes, which a program's children could keep open after it has ended.
        let (output, errors) = (self.folder.path().join("stdout"), self.folder.path().join("stderr"));
        command.env("PATH", path.map_err(io::Error::other)?).env("KUBECONFIG", "/dev/null").current_dir(&self.folder);
        command.stdin(Stdio::null()).stdout(fs::File::create(&output)?).stderr(fs::File::create(&errors)?);
        let mut child = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => io::Error::new(ErrorKind::NotFound, format!("{program} is not on the PATH")),
            _ => io::Error::other(format!("{program} could not be started: {error}")),
        })?;

        let start = Instant::now();
        let is_too_long = |file| fs::metadata(file).is_ok_and(|file| file.len() > LARGEST_FILE);
        let cause = loop {
            match child.try_wait()? {
                Some(status) if status.success() => return read_bytes(&output).map(decode),
                Some(status) => {
                    let message = error_message(&decode(read_bytes(&errors)?)).unwrap_or_else(|| status.to_string());
                    return Err(io::Error::other(format!("{program}: {message}")));
                }
                None if start.elapsed() > self.timeout => {
                    let timeout = humantime::format_duration(self.timeout);
                    break format!("did not finish in {timeout}; --render-timeout allows more");
                }
                None if is_too_long(&output) || is_too_long(&errors) => {
                    break format!("wrote more than {} MiB", LARGEST_FILE >> 20);
                }
                None => thread::sleep(POLL_INTERVAL),
            }
        };
        child.kill()?;
        child.wait()?;
        Err(io::Error::other(format!("{program} {cause}")))
    }

    /// Makes one short line of an error, in which paths name the originals, and start at `folder` if they can.
    pub fn describe(&self, error: &io::Error, folder: &Path) -> String {
        let message = error.to_string().replace(&*self.copy_of(Path::new("/")).to_string_lossy(), "/");
        let folder = folder.display().to_string();
        clip(&message.replace(&format!("{folder}/"), "").replace(&folder, "."), LONGEST_MESSAGE).into_owned()
    }
}

/// A program's error on one line, without the warnings before it and Helm's advice after it.
fn error_message(stderr: &str) -> Option<String> {
    let is_error = |line: &&str| line.starts_with("Error: ") || line.starts_with("error: ");
    let start = stderr.lines().position(|line| is_error(&line)).unwrap_or(0);
    let lines = stderr.lines().skip(start).take_while(|line| !line.starts_with("Use --debug"));
    let words = lines.flat_map(str::split_whitespace).skip_while(|word| word.eq_ignore_ascii_case("error:"));
    Some(words.take(LONGEST_MESSAGE).collect::<Vec<_>>().join(" ")).filter(|message| !message.is_empty())
}
