//! What a command that runs for long needs: a log that never blocks, tasks whose end is noticed, and the signal to end.

use std::collections::HashMap;
use std::io;

use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{Id, JoinSet};
use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::webhook::Sampled;

/// The most lines that wait for the log's reader.
const MOST_WAITING_LINES: usize = 2048;

/// Starts to log JSON lines to standard error. Lines that its reader has no room for are dropped and counted. Dropping the
/// guard writes the last lines.
pub fn start_logging(level: Level, registry: &mut Registry) -> WorkerGuard {
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(MOST_WAITING_LINES).finish(io::stderr());
    let dropped = writer.error_counter();
    let dropped = Sampled(move || ConstCounter::new(dropped.dropped_lines() as u64));
    registry.register("log_lines_dropped", "Log lines that were dropped because nothing read them in time", dropped);
    // Libraries stay quiet: their debug lines can hold whole objects.
    let filter = Targets::new().with_target("gpuveil", level).with_default(Level::ERROR);
    let format = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_writer(writer);
    tracing_subscriber::registry().with(format).with(filter).init();
    guard
}

/// Catches Ctrl-C, SIGTERM and a closed terminal from now on, and returns a future that is ready after any of them.
pub fn ending_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// Tasks that must run for as long as the process does.
#[derive(Default)]
pub struct BackgroundTasks {
    running: JoinSet<()>,
    names: HashMap<Id, &'static str>,
}

impl BackgroundTasks {
    /// Starts a task.
    pub fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.names.insert(self.running.spawn(task).id(), name);
    }

    /// Waits until a task ends, and says which and why.
    pub async fn first_failure(&mut self) -> String {
        match self.running.join_next_with_id().await {
            Some(Ok((id, ()))) => format!("{} has ended", self.names[&id]),
            Some(Err(error)) => format!("{} has failed: {error}", self.names[&error.id()]),
            None => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_ends_or_panics_is_named() {
        let mut tasks = BackgroundTasks::default();
        tasks.spawn("the port", std::future::pending());
        tasks.spawn("the reload", async {});
        assert_eq!(tasks.first_failure().await, "the reload has ended");
        tasks.spawn("the renewal", async { panic!("no entropy") });
        let failure = tasks.first_failure().await;
        assert!(failure.starts_with("the renewal has failed") && failure.contains("no entropy"), "{failure}");
    }
}
