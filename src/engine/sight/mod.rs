//! What each container of a stored pod holds, and which GPUs it sees as the pod stands.
//!
//! Nothing here decides which values a container may have. That is asked of the table that admission enforces.

mod leak;
mod variable;

use std::collections::BTreeSet;

use serde::Serialize;

pub use leak::{Certainty, Condition, Leak, Route};

use super::annotations::{self, FRACTION_ASSIGNMENT, KOORDINATOR_ASSIGNMENT};
use super::changes::env_table;
use super::checks::{
    device_annotation, device_claim, device_mount, invalid_request, privileged_container, unbacked_request,
};
use super::facts::{Facts, Lookup, is_nvidia_handler};
use super::fleet::Machine;
use super::keys::Devices;
use super::member::{Holding, Member, Role};
use super::question::Question;
use super::requests::{KATA_GPU, Meaning};
use super::subject::Subject;
use crate::pod::{Pod, Variable};
use crate::policy::{Policy, Vendor};
use crate::text::Quoted;
use variable::{Origin, Setting};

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

pub fn sights(pod: &Pod, host: Host, policy: &Policy, facts: Facts) -> Vec<Sight> {
    let subject = Subject::new(&Question::running(pod), policy, facts);
    let vendors = host.vendors(policy);
    let has_nvidia = vendors.contains(&Vendor::Nvidia);
    let is_on_gpu_node = !matches!(host, Host::Unknown) || subject.holding(Holding::Nvidia).next().is_some();
    let keys = pod.metadata.annotations.iter().map(|(key, _)| key);
    let viewer = Viewer {
        subject: &subject,
        host,
        doubt: (!is_on_gpu_node).then_some(Condition::NodeHasGpus),
        assigned_fractions: keys.filter_map(|key| annotations::capture(FRACTION_ASSIGNMENT, key)).collect(),
        lacks_koordinator_assignment: !pod.spec.node_name.is_empty()
            && pod.metadata.annotations.get(KOORDINATOR_ASSIGNMENT).is_none(),
    };
    let by_spec = viewer.leaks_by_spec(has_nvidia);
    let sights = subject.members.iter().zip(by_spec).map(|(member, mut leaks)| {
        let mut sees = if member.has_gpu() { Seen::Allocation } else { Seen::Hidden };
        if vendors.is_empty() {
            (sees, leaks) = (Seen::NodeHasNone, Vec::new());
        } else if member.holding == Holding::Unrequested {
            sees = Seen::Allowed;
        } else if has_nvidia {
            let setting = variable::setting(member.container, facts);
            leaks.extend(viewer.leak_by_variable(member, &setting));
            if setting.is_in_doubt {
                sees = Seen::Unknown;
            } else if member.holding == Holding::Nvidia && matches!(setting.set, Some((_, Some(Devices::None)))) {
                sees = Seen::AllocationHidden;
            }
        }
        leaks.extend(viewer.leaks_by_other_variables(member, &vendors));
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
    /// The containers whose fraction KAI's binder has assigned by annotation.
    assigned_fractions: BTreeSet<&'a str>,
    /// Whether the pod is on a node, and Koordinator's scheduler has recorded no allocation for it.
    lacks_koordinator_assignment: bool,
}

impl Viewer<'_> {
    /// For each member, what the checks find, whatever the policy does about them.
    fn leaks_by_spec(&self, has_nvidia: bool) -> Vec<Vec<Leak>> {
        let subject = self.subject;
        let honoured = Some(Condition::RuntimeHonoursIt);
        let mut routes = vec![
            (
                Route::Privileged,
                privileged_container::wherever_it_runs(subject),
                honoured.filter(|_| self.is_sandboxed()),
            ),
            (Route::Claim, device_claim::wherever_it_runs(subject), None),
        ];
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
        let unallocated = self.unallocated_request(member);
        let is_allocated = unallocated.is_none() && self.allocation_overrides_image(member);
        let runtime = self.runtime_condition();
        let leak = |origin: &Origin, devices| {
            let (route, how) = describe(Variable::Nvidia.name(), origin);
            let why = if is_allocated { "which overrides its allocation" } else { "though no GPU is allocated" };
            let value = match devices {
                None | Some(Devices::None) => Some(Condition::ValueNamesGpus),
                Some(Devices::DriverLibraries) => Some(Condition::NoneGivesDevices),
                Some(Devices::Some | Devices::All) => None,
            };
            let node = if is_allocated { Some(Condition::AllocatedWithoutCdi) } else { runtime };
            Leak::new(route, format!("{how}, {why}"), [self.doubt, value, node])
        };
        let as_it_reads_now = match &setting.set {
            Some(_) if env_table::keeps_driver_libraries(member) => None,
            Some((_, devices)) if env_table::keeps_binder_reference(member) && *devices != Some(Devices::All) => None,
            Some((_, Some(Devices::None))) => None,
            Some((origin, devices)) => Some(leak(origin, *devices)),
            None if is_allocated => None,
            None => {
                let (route, cause) =
                    unallocated.unwrap_or((Route::NotHidden, "nothing hides the node's GPUs from it".into()));
                Some(Leak::new(route, cause, [self.doubt, Some(Condition::ImageAsks), runtime]))
            }
        };
        // A reference that names no GPU now may have named some when the container started.
        let overridden = || env_table::edit(self.subject, member, Variable::Nvidia)?.overridden;
        as_it_reads_now.or_else(|| Some(leak(&Origin::of(overridden()?), None)))
    }

    /// The variables of other runtimes that admission would override.
    fn leaks_by_other_variables(&self, member: &Member, vendors: &[Vendor]) -> impl Iterator<Item = Leak> {
        let is_read = |variable: &Variable| {
            vendors.contains(&Vendor::Amd) || (*variable == Variable::Swarm && vendors.contains(&Vendor::Nvidia))
        };
        [Variable::Amd, Variable::Swarm].into_iter().filter(is_read).filter_map(|variable| {
            let entry = env_table::edit(self.subject, member, variable)?.overridden?;
            let (route, how) = describe(&env_table::printable_name(entry), &Origin::of(entry));
            let cause = format!("{how}, which takes GPUs without a request");
            Some(Leak::new(route, cause, [self.doubt, Some(Condition::RuntimeHonoursIt)]))
        })
    }

    /// Whether the way in which the container gets its GPUs also cancels its image's NVIDIA_VISIBLE_DEVICES.
    fn allocation_overrides_image(&self, member: &Member) -> bool {
        let through_dra = || {
            member.has_nvidia_claim
                || member.requested(Meaning::Other(Some(Vendor::Nvidia))).any(|(name, _)| name != KATA_GPU)
        };
        match member.holding {
            Holding::Nvidia => true,
            Holding::Fraction => {
                env_table::keeps_binder_reference(member) || self.assigned_fractions.contains(member.name())
            }
            Holding::Other => through_dra() || (member.vendors.contains(&Vendor::Nvidia) && self.is_sandboxed()),
            Holding::Unrequested | Holding::Nothing => false,
        }
    }

    /// The route and the cause, if the container names a GPU resource and got none.
    fn unallocated_request(&self, member: &Member) -> Option<(Route, String)> {
        if let Some((cause, _)) =
            member.failing_requests().find_map(|(name, error)| invalid_request::describe(name, error))
        {
            return Some((Route::InvalidRequest, format!("{cause}, and nothing limits it")));
        }
        let (resource, why) = match member.requested(Meaning::Koordinator).next() {
            Some((name, _)) if self.lacks_koordinator_assignment && member.requested(Meaning::Nvidia).count() == 0 => {
                (name, "Koordinator has not allocated")
            }
            _ => (self.unbacked_request(member)?, "its node lacks"),
        };
        Some((Route::UnbackedRequest, format!("it requests {}, which {why}, so nothing limits it", Quoted(resource))))
    }

    fn unbacked_request<'m>(&self, member: &Member<'m>) -> Option<&'m str> {
        let Host::Known(machine) = self.host else { return None };
        // A kubelet keeps the name, at zero, while its device plugin is away. And DRA can stand behind a name.
        let uses_dra = machine.dra_gpus(self.subject.policy).next().is_some();
        unbacked_request::lacking(member, machine.node)
            .filter(|name| !machine.state.capacity.contains_key(*name) && !uses_dra)
    }

    /// Whether the pod runs in a sandbox, which has devices of its own.
    fn is_sandboxed(&self) -> bool {
        ["kata", "runsc", "gvisor"].iter().any(|name| self.handler().contains(name))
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

fn describe(variable: &str, origin: &Origin) -> (Route, String) {
    match origin {
        Origin::Literal(value) => (Route::Env, format!("env sets {variable}={}", Quoted(value))),
        Origin::Computed => (Route::Env, format!("env computes {variable} when the container starts")),
        Origin::Key { object: Lookup { kind, name }, is_env_from, .. } => {
            let (route, field) = if *is_env_from { (Route::EnvFrom, "envFrom") } else { (Route::Env, "env") };
            (route, format!("{field} takes {variable} from the {kind:?} {}", Quoted(name)))
        }
    }
}
