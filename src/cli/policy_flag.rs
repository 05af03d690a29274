//! The flag `--policy` of `check` and `serve`.

use std::path::PathBuf;

use clap::Args;

use crate::manifest;
use crate::policy::Policy;

#[derive(Args)]
pub struct PolicyArgument {
    /// A GpuPolicy to use instead of the built-in default
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl PolicyArgument {
    pub fn load(&self) -> Result<Policy, manifest::FileDiagnostic> {
        self.policy.as_deref().map_or_else(|| Ok(Policy::default()), manifest::read_policy)
    }
}
