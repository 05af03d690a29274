//! The pure core: a pod and its occasion, a policy and facts go in, and a verdict comes out.

mod annotations;
mod carry_over;
mod changes;
mod checks;
mod claim;
mod demand;
mod facts;
mod fit;
mod fleet;
mod fraction;
mod hit;
mod host_paths;
mod keys;
mod lookups;
mod member;
mod node;
mod nodes;
mod question;
mod requests;
mod selection;
mod sight;
mod subject;
mod verdict;

pub use annotations::guarded_annotations;
pub use carry_over::{RawPod, carry_over};
pub use changes::annotation::recorded_changes;
pub use demand::{Amounts, demand};
pub use facts::{
    Answer, Answers, DRA_GROUP, Facts, Lookup, LookupKind, RuntimeClass, RuntimeClasses, is_nvidia_handler,
};
pub use fit::{Fit, Obstacle};
pub use fleet::{Fleet, Machine};
pub use keys::{GUARDED_KEYS, Keys};
pub use lookups::lookups;
pub use member::Role;
pub use node::Node;
pub use nodes::{Nodes, ResourceSliceSpec};
pub use question::{Creator, Occasion, Question, Scope};
pub use requests::{ALL_GPU_DEVICE_CLASSES, class_vendor, is_extended, is_gpu_resource};
pub use sight::{Certainty, Condition, Host, Leak, Route, Seen, Sight, sights, sources};
pub use verdict::{Action, Finding, Rule, Verdict};

use crate::policy::Policy;
use subject::Subject;

pub fn judge(question: &Question, policy: &Policy, facts: Facts) -> Verdict {
    let mut verdict = Verdict::default();
    if question.is_left_alone() {
        return verdict;
    }
    let mut subject = Subject::new(question, policy, facts);
    if question.is_running() {
        // A pod's replacement has none of its debug containers.
        subject.members.retain(|member| member.role != Role::Ephemeral);
    }
    if question.makes_changes() {
        changes::make(&mut subject, &mut verdict);
    }
    if question.scope != Scope::Changes {
        checks::run(&subject, subject.before_update().as_ref(), &mut verdict);
    }
    verdict
}
