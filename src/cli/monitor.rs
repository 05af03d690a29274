//! The command `gpuveil monitor`.

/// The arguments of `monitor`.
#[derive(clap::Args)]
pub struct MonitorArguments {}

/// Runs until it is told to end.
pub fn run(_: &MonitorArguments) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("not built yet")
}
