//! What a review has gathered so far, and what it needs next.
//!
//! A review is judged in passes that never wait. A pass that lacks something says so and ends, and the next one reads the
//! body again. So a review that waits holds only its body, and no view and no lock.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::gpu::{Answers, Lookup};
use crate::policy::Policy;
use crate::rules::Verdict;

/// Where a pass runs, which decides how much work it may do.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Effort {
    /// On the thread that serves all reviews, for about a millisecond.
    #[default]
    Brief,
    /// On a thread of its own.
    Long,
}

impl Effort {
    /// The most items that the views of the review may keep.
    pub fn most_items(self) -> usize {
        match self {
            Self::Brief => 2000,
            Self::Long => 100_000,
        }
    }

    /// Whether a body of this size may be decoded.
    pub fn allows_bytes(self, bytes: usize) -> bool {
        self == Self::Long || bytes <= 256 << 10
    }

    /// Whether an evaluation of this many steps may run.
    pub fn allows_steps(self, steps: u64) -> bool {
        self == Self::Long || steps <= 2_000_000
    }
}

/// What the earlier passes of a review have asked for.
#[derive(Default)]
pub struct Gathered {
    pub effort: Effort,
    /// The policy of the pod's namespace, or the denial that new pods get for want of it. All passes use the same.
    pub policy: Option<Result<Arc<Policy>, Verdict>>,
    pub answers: Answers,
    /// The other policies under which the pod may have been mutated.
    pub neighbouring_policies: Option<Vec<Arc<Policy>>>,
}

/// What a pass lacks.
pub enum Need {
    OwnThread,
    Read { namespace: String, wanted: WantedRead },
}

/// What to read from the API server for a pod's namespace.
pub enum WantedRead {
    /// The policy, which the caches do not have, or may have wrong.
    Policy,
    /// The objects that the pod refers to. `is_enforced` says that the guards deny in the namespace, and so keep some
    /// answers true.
    Objects { lookups: BTreeSet<Lookup>, is_enforced: bool },
    /// The policies that were in force a moment ago, and the one that is now.
    NeighbouringPolicies,
}
