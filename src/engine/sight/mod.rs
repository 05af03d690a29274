//! What each container of a stored pod holds, and which GPUs it sees as the pod stands.

mod leak;
mod variable;

use std::collections::BTreeSet;

use serde::Serialize;

pub use leak::{Certainty, Condition, Leak, Route};
pub use variable::{Keys, Sources};

use super::checks::{device_annotation, device_mount, privileged_container, unbacked_request};
use super::facts::{Facts, Lookup, LookupKind, is_nvidia_handler};
use super::fleet::Machine;
use super::member::{Holding, Member, Role};
use super::question::Question;
use super::subject::Subject;
use crate::pod::{Pod, Variable};
use crate::policy::{Policy, Vendor};
use crate::text::Quoted;
use variable::{Devices, Origin, Setting};

/// Where the pod runs.
#[derive(Clone, Copy)]
pub enum Host<'a> {
    Known(Machine<'a>),
    /// Some node with NVIDIA GPUs.
    GpuNode,
    Unknown,
}

impl Host<'_> {
    fn vendors(self, policy: &Policy) -> Vec<Vendor> {
        match self {
            Self::Known(machine) => machine.vendors(policy),
            Self::GpuNode | Self::Unknown => vec![Vendor::Nvidia],
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Sight {
    pub name: String,
    pub role: Role,
    /// Such as `2 nvidia.com/gpu`.
    pub holds: Vec<String>,
    pub sees: Seen,
    pub leaks: Vec<Leak>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Seen {
    NodeHasNone,
    Hidden,
    Allocation,
    /// It holds a GPU, and its own variable hides that.
    AllocationHidden,
    /// Whatever it asks for: the policy lets it.
    Allowed,
    /// What its leaks give it.
    More,
    /// It takes variables from an object that could not be read.
    Unknown,
}

/// The ConfigMaps and Secrets that `sights` would like to have read.
pub fn sources(pod: &Pod, host: Host, policy: &Policy) -> BTreeSet<Lookup> {
    let spec = &pod.spec;
    let containers = spec.init_containers.iter().chain(spec.containers.iter()).chain(spec.ephemeral_containers.iter());
    let objects = containers.flat_map(variable::origins).filter_map(|origin| match origin {
        Origin::Key { object, .. } => Some(object),
        Origin::Literal(_) | Origin::Computed => None,
    });
    objects.filter(|_| host.vendors(policy).contains(&Vendor::Nvidia)).collect()
}

pub fn sights(pod: &Pod, host: Host, policy: &Policy, facts: Facts, sources: &Sources) -> Vec<Sight> {
    let subject = Subject::new(&Question::running(pod), policy, facts);
    let vendors = host.vendors(policy);
    let has_nvidia = vendors.contains(&Vendor::Nvidia);
    let is_on_gpu_node = !matches!(host, Host::Unknown) || subject.holding(Holding::Nvidia).next().is_some();
    let viewer = Viewer { subject: &subject, host, doubt: (!is_on_gpu_node).then_some(Condition::NodeHasGpus) };
    let by_spec = viewer.leaks_by_spec(has_nvidia);
    let sights = subject.members.iter().zip(by_spec).map(|(member, mut leaks)| {
        let mut sees = if member.has_gpu() { Seen::Allocation } else { Seen::Hidden };
        if vendors.is_empty() {
            (sees, leaks) = (Seen::NodeHasNone, Vec::new());
        } else if member.holding == Holding::Unrequested {
            sees = Seen::Allowed;
        } else if has_nvidia {
            let setting = variable::setting(member.container, sources);
            leaks.extend(viewer.leak_by_variable(member, &setting));
            if setting.is_in_doubt {
                sees = Seen::Unknown;
            } else if member.holding == Holding::Nvidia && matches!(setting.set, Some((_, Some(Devices::None)))) {
                sees = Seen::AllocationHidden;
            }
        }
        if viewer.holds_every_gpu(member) {
            leaks.clear();
            sees = if sees == Seen::Unknown { Seen::Allocation } else { sees };
        }
        leaks.sort();
        sees = if leaks.is_empty() { sees } else { Seen::More };
        Sight { name: member.name().to_owned(), role: member.role, holds: holds(member), sees, leaks }
    });
    sights.collect()
}

fn holds(member: &Member) -> Vec<String> {
    let requested = member.requested_gpus().map(|(name, count)| format!("{count} {name}"));
    let claims = member.container.resources.claims.iter().map(|claim| format!("the claim {}", Quoted(&claim.name)));
    let fraction = (member.holding == Holding::Fraction).then(|| "a fraction of a GPU".to_owned());
    requested.chain(claims).chain(fraction).collect()
}

struct Viewer<'a> {
    subject: &'a Subject<'a>,
    host: Host<'a>,
    /// What every leak depends on.
    doubt: Option<Condition>,
}

impl Viewer<'_> {
    /// For each member, what the checks find, whatever the policy does about them.
    fn leaks_by_spec(&self, has_nvidia: bool) -> Vec<Vec<Leak>> {
        let subject = self.subject;
        let honoured = Some(Condition::RuntimeHonoursIt);
        // A sandbox has devices of its own.
        let is_sandboxed = ["kata", "runsc", "gvisor"].iter().any(|name| self.handler().contains(name));
        let mut routes = vec![(
            Route::Privileged,
            privileged_container::wherever_it_runs(subject),
            honoured.filter(|_| is_sandboxed),
        )];
        if has_nvidia {
            routes.push((Route::Annotation, device_annotation::find(subject), honoured));
            routes.push((Route::Mount, device_mount::find(subject), honoured));
        }
        let mut leaks = vec![Vec::new(); subject.members.len()];
        for (route, hits, condition) in routes {
            for hit in hits {
                let leak = Leak::new(route, hit.cause, [self.doubt, condition]);
                hit.members.into_iter().for_each(|place| leaks[place].push(leak.clone()));
            }
        }
        leaks
    }

    fn leak_by_variable(&self, member: &Member, setting: &Setting) -> Option<Leak> {
        let unbacked = self.unbacked_request(member);
        let is_allocated = member.vendors.contains(&Vendor::Nvidia) && unbacked.is_none();
        let runtime = self.runtime_condition();
        let Some((origin, devices)) = &setting.set else {
            // An allocation beats the image's value.
            let conditions = [self.doubt, Some(Condition::ImageAsks), runtime];
            return match unbacked {
                Some(resource) => {
                    let cause = format!("it requests {}, which its node lacks, so nothing limits it", Quoted(resource));
                    Some(Leak::new(Route::UnbackedRequest, cause, conditions))
                }
                None if is_allocated => None,
                None => Some(Leak::new(Route::NotHidden, "nothing hides the node's GPUs from it", conditions)),
            };
        };
        // KAI and Run:ai name a fraction's device in a ConfigMap.
        let is_assignment = member.holding == Holding::Fraction
            && *devices != Some(Devices::All)
            && matches!(origin, Origin::Key { object, .. } if object.kind == LookupKind::ConfigMap);
        if is_assignment || *devices == Some(Devices::None) {
            return None;
        }
        let (route, how) = describe(origin);
        let why = if is_allocated { "which overrides its allocation" } else { "though no GPU is allocated" };
        let value = devices.is_none().then_some(Condition::ValueNamesGpus);
        let node = if is_allocated { Some(Condition::AllocatedWithoutCdi) } else { runtime };
        Some(Leak::new(route, format!("{how}, {why}"), [self.doubt, value, node]))
    }

    fn unbacked_request<'m>(&self, member: &Member<'m>) -> Option<&'m str> {
        let Host::Known(Machine { node, state }) = self.host else { return None };
        // A kubelet keeps the name, at zero, while its device plugin is away. And DRA can stand behind a name.
        unbacked_request::lacking(member, node)
            .filter(|name| !state.capacity.contains_key(*name) && state.dra_devices.is_empty())
    }

    /// Then there is nothing more to see.
    fn holds_every_gpu(&self, member: &Member) -> bool {
        let Host::Known(machine) = self.host else { return false };
        let is_held = |(name, _)| {
            let capacity = machine.state.capacity.get(name);
            member.requested_gpus().any(|(own, count)| own == name && capacity.is_some_and(|all| count >= *all))
        };
        let gpus = || machine.gpus(self.subject.policy);
        member.has_gpu() && gpus().next().is_some() && gpus().all(is_held)
    }

    fn handler(&self) -> &str {
        self.subject.runtime_class().map_or("", |class| &class.handler)
    }

    fn runtime_condition(&self) -> Option<Condition> {
        if self.subject.spec.runtime_class_name.is_empty() {
            Some(Condition::DefaultRuntimeIsNvidia)
        } else {
            (!is_nvidia_handler(self.handler())).then_some(Condition::RuntimeClassIsNvidia)
        }
    }
}

fn describe(origin: &Origin) -> (Route, String) {
    let variable = Variable::Nvidia;
    match origin {
        Origin::Literal(value) => (Route::Env, format!("env sets {variable}={}", Quoted(value))),
        Origin::Computed => (Route::Env, format!("env computes {variable} when the container starts")),
        Origin::Key { object: Lookup { kind, name }, is_env_from, .. } => {
            let (route, field) = if *is_env_from { (Route::EnvFrom, "envFrom") } else { (Route::Env, "env") };
            (route, format!("{field} takes {variable} from the {kind:?} {}", Quoted(name)))
        }
    }
}
