//! The faults that `doctor` finds. `docs/doctor.md` says when each is found.

use serde::Serialize;
use strum::{Display, VariantArray};

use crate::diagnose::report::Problem;

/// One fault, with its fix.
pub type Fault = Problem<FaultId>;

/// The id of a fault, as reports spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FaultId {
    StackNotTolerating,
    StackEnforced,
    HalfInstalled,
    NotRegistered,
    MissingSecretProbe,
    NoEndpoints,
    BadCaBundle,
    BadLabel,
    LabelWithoutEffect,
    PolicyUnavailable,
    InvalidPolicy,
    UnlistedTaint,
    UntaintedGpuNode,
    GpuNotAdvertised,
    MissingRuntimeClass,
    MissingHandler,
    DryRunFailed,
    VoidIgnored,
    AllocationIgnored,
    AllocationMissing,
}

impl FaultId {
    /// Whether it takes a pod, real or as a dry run, to find the fault.
    pub fn needs_a_pod(self) -> bool {
        matches!(self, Self::DryRunFailed | Self::VoidIgnored | Self::AllocationIgnored | Self::AllocationMissing)
    }
}
