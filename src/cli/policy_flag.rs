//! The flag `--policy` of `serve`.

use std::path::PathBuf;

use clap::Args;

use crate::manifest;
use crate::policy::Policy;

/// The flag `--policy`.
#[derive(Args)]
pub struct PolicyArgument {
    /// A GpuPolicy to use instead of the built-in default
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl PolicyArgument {
    /// Reads the policy that the flag names, or returns the built-in one.
    pub fn load(&self) -> Result<Policy, manifest::FileDiagnostic> {
        Ok(self
            .policy
            .as_deref()
            .map(manifest::read_policy)
            .transpose()?
            .map(|declared| declared.policy)
            .unwrap_or_default())
    }
}
