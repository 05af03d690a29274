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

impl Endpoint {
    /// The endpoint that has this path.
    pub fn at(path: &str) -> Option<Self> {
        // The chart also sends pods that already have the label `gpuveil.io/checked` here. A release that would not remove
        // a forged label lacks the path, and so fails such a pod during an upgrade.
        if path == "/mutate/labelled" {
            return Some(Self::Mutate);
        }
        Self::VARIANTS.iter().copied().find(|endpoint| <&str>::from(endpoint) == path)
    }
}
