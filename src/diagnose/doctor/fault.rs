//! The faults that `doctor` finds. `docs/diagnose.md` says when each is found.

use serde::Serialize;
use strum::Display;

use crate::diagnose::report::Problem;

/// One fault, with its fix.
pub type Fault = Problem<FaultId>;

/// The id of a fault, as reports spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FaultId {
    StackNotTolerating,
    StackEnforced,
    HalfInstalled,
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
}
