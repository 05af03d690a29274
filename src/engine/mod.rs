//! The pure core: a pod and its occasion, a policy and facts go in, and a verdict comes out.

mod carry_over;
mod changes;
mod checks;
mod facts;
mod fraction;
mod hit;
mod host_paths;
mod lookups;
mod member;
mod nodes;
mod question;
mod requests;
mod subject;
mod verdict;

pub use carry_over::carry_over;
pub use facts::{Answer, Answers, DRA_GROUP, Facts, Lookup, LookupKind, RuntimeClass, RuntimeClasses};
pub use lookups::lookups;
pub use nodes::{Node, Nodes};
pub use question::{Creator, Occasion, Question, Scope};
pub use requests::is_gpu_resource;
pub use verdict::{Action, Finding, Rule, Verdict};

use crate::policy::Policy;
use subject::Subject;

pub fn judge(question: &Question, policy: &Policy, facts: Facts) -> Verdict {
    let mut verdict = Verdict::default();
    if question.is_left_alone() {
        return verdict;
    }
    let mut subject = Subject::new(question, policy, facts);
    if question.makes_changes() {
        changes::make(&mut subject, &mut verdict);
    }
    if question.scope != Scope::Changes {
        checks::run(&subject, subject.before_update().as_ref(), &mut verdict);
    }
    verdict
}
