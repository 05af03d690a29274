//! What `doctor` reports.

use std::collections::BTreeMap;

use serde::Serialize;

use super::fault::Fault;
use super::pools::Pool;
use crate::diagnose::report::Gaps;

/// The report of `doctor`. It serializes as `-o json`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DoctorReport {
    /// The pools of GPU nodes. `None` means that nodes could not be listed.
    pub pools: Option<Vec<Pool>>,
    pub installed: Option<bool>,
    /// How many GPU pods run in each namespace that does not enforce. `None` means that pods were not listed.
    pub unprotected_gpu_pods: Option<BTreeMap<String, u64>>,
    pub faults: Vec<Fault>,
    /// Remarks on what is sound, or may be meant, and is worth knowing.
    pub notes: Vec<String>,
    pub not_seen: Gaps,
}
