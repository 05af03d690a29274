//! The three paths that the API server calls.

use strum::{IntoStaticStr, VariantArray};

/// One path that the API server calls. The path gives the mode, so our caches cannot disagree with the API server about
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
pub enum Endpoint {
    #[strum(serialize = "/mutate")]
    Mutate,
    #[strum(serialize = "/validate")]
    Validate,
    #[strum(serialize = "/audit")]
    Audit,
}
