//! The causes that `explain` gives for a pod that does not run.

use serde::Serialize;

use crate::diagnose::report::Problem;

/// One cause, with its fix.
pub type Cause = Problem<CauseId>;

/// The id of a cause, as reports spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CauseId {
    SchedulingGate,
    MissingRuntimeClass,
    NoSuchResource,
    InUse,
    NodeNotReady,
    Cordoned,
    Selector,
    Affinity,
    MissingHandler,
    TooSmall,
    NotAdvertised,
    TolerationMismatch,
    Taint,
    Finished,
    Suspended,
    NoNodes,
    ScaledToZero,
    /// A taint keeps the nodes for a purpose or a team that is not known to be the pod's.
    ReservedNode,
    /// A CronJob waits for its next run.
    NotDue,
    // The rest are only ever a verdict.
    Denied,
    Refused,
    ScalingUp,
    NotScalingUp,
    Fits,
    Leak,
    AllocationHidden,
    NotChecked,
    NoCauseFound,
}
