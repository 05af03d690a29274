//! What `doctor` reports.

use serde::Serialize;

use super::fault::Fault;
use super::pools::Pool;
use crate::diagnose::report::Gaps;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DoctorReport {
    /// Nothing if nodes could not be listed.
    pub pools: Option<Vec<Pool>>,
    pub installed: Option<bool>,
    pub faults: Vec<Fault>,
    /// What is sound, or may be meant, and is worth knowing.
    pub notes: Vec<String>,
    pub not_seen: Gaps,
}
