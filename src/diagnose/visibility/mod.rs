//! What each container of a stored pod holds, and which GPUs it sees as the pod stands.
//!
//! This module does not decide which values a container may have. It asks `gpu::variables`, as admission does.

mod leak;
mod variable;

use std::collections::BTreeSet;

use serde::Serialize;
use strum::VariantArray;

use crate::diagnose::inventory;
use crate::gpu::{
    ClassifiedContainer, ClassifiedPod, ContainerRole, DEVICE_CLASS_PREFIX, FRACTION_ASSIGNMENT, Facts, Holding, Input,
    KOORDINATOR_ASSIGNMENT, Lookup, Node, RequestedDevices, ResourceKind, annotations, is_nvidia_handler, variables,
    whole_node,
};
use crate::k8s::{Pod, Variable};
use crate::policy::{Policy, Vendor};
use crate::rules::{
    device_annotation, device_claim, device_mount, invalid_request, privileged_container, unbacked_request,
};
use crate::text::Quoted;
use leak::LeakCondition;
pub use leak::{Certainty, Leak, Route};
use variable::{VariableOrigin, VariableSetting};

/// Where the pod runs.
#[derive(Clone, Copy)]
pub enum PodLocation<'a> {
    Known(&'a Node),
    /// The pod runs, or will run, on some node with NVIDIA GPUs.
    GpuNode,
    Unknown,
}

impl PodLocation<'_> {
    fn vendors(self, policy: &Policy) -> Vec<Vendor> {
        match self {
            Self::Known(node) => node.vendors(policy),
            Self::GpuNode | Self::Unknown => vec![Vendor::Nvidia],
        }
    }
}

/// What one container holds, and which GPUs it sees.
#[derive(Debug, Serialize)]
pub struct ContainerVisibility {
    pub name: String,
    pub role: ContainerRole,
    /// What the container holds, such as `2 nvidia.com/gpu`.
    pub holds: Vec<String>,
    pub sees: Visibility,
    pub leaks: Vec<Leak>,
}

/// Which GPUs a container sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Visibility {
    NodeHasNone,
    Hidden,
    Allocation,
    /// The container holds a GPU, and its own variable hides that.
    AllocationHidden,
    /// The container sees whatever it asks for, because the policy lets it.
    Allowed,
    /// The container sees what its leaks give it.
    More,
    /// The container takes variables from an object that could not be read.
    Unknown,
}

/// The ConfigMaps and Secrets to read before `container_visibility` is called.
pub fn variable_sources(pod: &Pod, location: PodLocation, policy: &Policy) -> BTreeSet<Lookup> {
    let spec = &pod.spec;
    let containers = spec.init_containers.iter().chain(spec.containers.iter()).chain(spec.ephemeral_containers.iter());
    let objects = containers.flat_map(variable::origins).filter_map(|origin| match origin {
        VariableOrigin::Key { object, .. } => Some(object),
        VariableOrigin::Literal(_) | VariableOrigin::Computed => None,
    });
    objects.filter(|_| location.vendors(policy).contains(&Vendor::Nvidia)).collect()
}

/// Works out what each container of a pod holds and sees.
pub fn container_visibility(
    pod: &Pod,
    location: PodLocation,
    policy: &Policy,
    facts: Facts,
) -> Vec<ContainerVisibility> {
    let pod = ClassifiedPod::new(&Input::running(pod), policy, facts);
    let vendors = location.vendors(policy);
    let has_nvidia = vendors.contains(&Vendor::Nvidia);
    let is_on_gpu_node = !matches!(location, PodLocation::Unknown) || pod.holding(Holding::Nvidia).next().is_some();
    let keys = pod.metadata.annotations.iter().map(|(key, _)| key);
    let finder = LeakFinder {
        pod: &pod,
        location,
        node_condition: (!is_on_gpu_node).then_some(LeakCondition::NodeHasGpus),
        assigned_fractions: keys.filter_map(|key| annotations::capture(FRACTION_ASSIGNMENT, key)).collect(),
        lacks_koordinator_assignment: !pod.spec.node_name.is_empty()
            && pod.metadata.annotations.get(KOORDINATOR_ASSIGNMENT).is_none(),
    };
    let by_spec = finder.leaks_by_spec(has_nvidia);
    let container_visibility = pod.containers.iter().zip(by_spec).map(|(container, mut leaks)| {
        let mut sees = if container.has_gpu() { Visibility::Allocation } else { Visibility::Hidden };
        if vendors.is_empty() {
            (sees, leaks) = (Visibility::NodeHasNone, Vec::new());
        } else if container.holding == Holding::Unrequested {
            sees = Visibility::Allowed;
        } else if has_nvidia {
            let setting = variable::setting(container.spec, facts);
            leaks.extend(finder.leak_by_variable(container, &setting));
            if setting.is_in_doubt {
                sees = Visibility::Unknown;
            } else if container.holding == Holding::Nvidia
                && matches!(setting.set, Some((_, Some(RequestedDevices::None))))
            {
                sees = Visibility::AllocationHidden;
            }
        }
        leaks.extend(finder.leaks_by_other_variables(container, &vendors));
        if matches!(location, PodLocation::Known(node) if whole_node::container_holds_every_gpu_of(&pod, container, node)) {
            leaks.clear();
            sees = if sees == Visibility::Unknown { Visibility::Allocation } else { sees };
        }
        leaks.sort();
        sees = if leaks.is_empty() { sees } else { Visibility::More };
        ContainerVisibility {
            name: container.name().to_owned(),
            role: container.role,
            holds: holds(container),
            sees,
            leaks,
        }
    });
    container_visibility.collect()
}

fn holds(container: &ClassifiedContainer) -> Vec<String> {
    let requested = container.requested_gpus().map(|(name, count)| format!("{count} {name}"));
    let claims = container.spec.resources.claims.iter().map(|claim| format!("the claim {}", Quoted(&claim.name)));
    let fraction = (container.holding == Holding::Fraction).then(|| "a fraction of a GPU".to_owned());
    requested.chain(claims).chain(fraction).collect()
}

struct LeakFinder<'a> {
    pod: &'a ClassifiedPod<'a>,
    location: PodLocation<'a>,
    /// The condition on the node that every leak of this pod depends on.
    node_condition: Option<LeakCondition>,
    /// The containers whose fraction KAI's binder has assigned by annotation.
    assigned_fractions: BTreeSet<&'a str>,
    /// Whether the pod is on a node, and Koordinator's scheduler has recorded no allocation for it.
    lacks_koordinator_assignment: bool,
}

impl LeakFinder<'_> {
    /// Returns, for each container, the leaks that the checks find, whatever the policy does about them.
    fn leaks_by_spec(&self, has_nvidia: bool) -> Vec<Vec<Leak>> {
        let pod = self.pod;
        let honoured = Some(LeakCondition::RuntimeHonoursIt);
        let mut routes = vec![(Route::Claim, device_claim::wherever_it_runs(pod), None)];
        if !matches!(self.location, PodLocation::Known(node) if whole_node::holds_every_gpu_of(pod, node)) {
            let condition = honoured.filter(|_| self.is_sandboxed());
            routes.push((Route::Privileged, privileged_container::wherever_it_runs(pod), condition));
        }
        if has_nvidia {
            routes.push((Route::Annotation, device_annotation::find(pod), honoured));
            routes.push((Route::Mount, device_mount::find(pod), honoured));
        }
        let mut leaks = vec![Vec::new(); pod.containers.len()];
        for (route, matches, condition) in routes {
            for rule_match in matches {
                let leak = Leak::new(route, rule_match.cause, [self.node_condition, condition]);
                rule_match.containers.into_iter().for_each(|position| leaks[position].push(leak.clone()));
            }
        }
        leaks
    }

    fn leak_by_variable(&self, container: &ClassifiedContainer, setting: &VariableSetting) -> Option<Leak> {
        let unallocated = self.unallocated_request(container);
        let is_allocated = unallocated.is_none() && self.allocation_overrides_image(container);
        let runtime = self.runtime_condition();
        let leak = |origin: &VariableOrigin, devices| {
            let (route, how) = describe(Variable::Nvidia.name(), origin);
            let why = if is_allocated { "which overrides its allocation" } else { "though no GPU is allocated" };
            let value = match devices {
                None | Some(RequestedDevices::None) => Some(LeakCondition::ValueNamesGpus),
                Some(RequestedDevices::DriverLibraries) => Some(LeakCondition::NoneGivesDevices),
                Some(RequestedDevices::Some | RequestedDevices::All) => None,
            };
            let node = if is_allocated { Some(LeakCondition::AllocatedWithoutCdi) } else { runtime };
            Leak::new(route, format!("{how}, {why}"), [self.node_condition, value, node])
        };
        let as_it_reads_now = match &setting.set {
            Some(_) if variables::keeps_driver_libraries(container) => None,
            Some((_, devices))
                if variables::keeps_binder_reference(container) && *devices != Some(RequestedDevices::All) =>
            {
                None
            }
            Some((_, Some(RequestedDevices::None))) => None,
            Some((origin, devices)) => Some(leak(origin, *devices)),
            None if is_allocated => None,
            None => {
                let (route, cause) =
                    unallocated.unwrap_or((Route::NotHidden, "nothing hides the node's GPUs from it".into()));
                Some(Leak::new(route, cause, [self.node_condition, Some(LeakCondition::ImageAsks), runtime]))
            }
        };
        // A reference that names no GPU now may have named some when the container started.
        let overridden = || variables::edit(self.pod, container, Variable::Nvidia)?.overridden;
        as_it_reads_now.or_else(|| Some(leak(&VariableOrigin::of(overridden()?), None)))
    }

    /// Returns the leaks through other runtimes' variables, which admission would override.
    fn leaks_by_other_variables(
        &self,
        container: &ClassifiedContainer,
        vendors: &[Vendor],
    ) -> impl Iterator<Item = Leak> {
        let is_read = |variable: &Variable| match variable {
            // NVIDIA's variable has a function of its own, and CUDA's gives no device.
            Variable::Nvidia | Variable::Cuda => false,
            Variable::Amd => vendors.contains(&Vendor::Amd),
            Variable::Swarm => vendors.contains(&Vendor::Amd) || vendors.contains(&Vendor::Nvidia),
        };
        Variable::VARIANTS.iter().copied().filter(is_read).filter_map(|variable| {
            let entry = variables::edit(self.pod, container, variable)?.overridden?;
            let (route, how) = describe(&variables::printable_name(entry), &VariableOrigin::of(entry));
            let cause = format!("{how}, which takes GPUs without a request");
            Some(Leak::new(route, cause, [self.node_condition, Some(LeakCondition::RuntimeHonoursIt)]))
        })
    }

    /// Whether the way in which the container gets its GPUs also cancels its image's NVIDIA_VISIBLE_DEVICES.
    fn allocation_overrides_image(&self, container: &ClassifiedContainer) -> bool {
        let through_dra = || {
            container.has_nvidia_claim
                || container
                    .requested(ResourceKind::Other(Some(Vendor::Nvidia)))
                    .any(|(name, _)| name.starts_with(DEVICE_CLASS_PREFIX))
        };
        match container.holding {
            Holding::Nvidia => true,
            Holding::Fraction => {
                variables::keeps_binder_reference(container) || self.assigned_fractions.contains(container.name())
            }
            Holding::Other => through_dra() || (container.vendors.contains(&Vendor::Nvidia) && self.is_sandboxed()),
            Holding::Unrequested | Holding::Nothing => false,
        }
    }

    /// The route and the cause, if the container names a GPU resource and got none.
    fn unallocated_request(&self, container: &ClassifiedContainer) -> Option<(Route, String)> {
        if let Some((cause, _)) =
            container.failing_requests().find_map(|(name, error)| invalid_request::describe(name, error))
        {
            return Some((Route::InvalidRequest, format!("{cause}, and nothing limits it")));
        }
        let (resource, why) = match container.requested(ResourceKind::Koordinator).next() {
            Some((name, _))
                if self.lacks_koordinator_assignment && container.requested(ResourceKind::Nvidia).count() == 0 =>
            {
                (name, "Koordinator has not allocated")
            }
            _ => (self.unbacked_request(container)?, "its node lacks"),
        };
        Some((Route::UnbackedRequest, format!("it requests {}, which {why}, so nothing limits it", Quoted(resource))))
    }

    fn unbacked_request<'m>(&self, container: &ClassifiedContainer<'m>) -> Option<&'m str> {
        let PodLocation::Known(node) = self.location else { return None };
        // A kubelet keeps the name, at zero, while its device plugin is away. And DRA can stand behind a name.
        let uses_dra = inventory::dra_gpus(node, self.pod.policy).next().is_some();
        unbacked_request::lacking(container, node).filter(|name| node.supply(name).is_none() && !uses_dra)
    }

    /// Whether the pod runs in a sandbox, which has devices of its own.
    fn is_sandboxed(&self) -> bool {
        ["kata", "runsc", "gvisor"].iter().any(|name| self.handler().contains(name))
    }

    fn handler(&self) -> &str {
        self.pod.runtime_class().map_or("", |class| &class.handler)
    }

    fn runtime_condition(&self) -> Option<LeakCondition> {
        if self.pod.spec.runtime_class_name.is_empty() {
            Some(LeakCondition::DefaultRuntimeIsNvidia)
        } else {
            (!is_nvidia_handler(self.handler())).then_some(LeakCondition::RuntimeClassIsNvidia)
        }
    }
}

fn describe(variable: &str, origin: &VariableOrigin) -> (Route, String) {
    match origin {
        VariableOrigin::Literal(value) => (Route::Env, format!("env sets {variable}={}", Quoted(value))),
        VariableOrigin::Computed => (Route::Env, format!("env computes {variable} when the container starts")),
        VariableOrigin::Key { object: Lookup { kind, name }, is_env_from, .. } => {
            let (route, field) = if *is_env_from { (Route::EnvFrom, "envFrom") } else { (Route::Env, "env") };
            (route, format!("{field} takes {variable} from the {kind:?} {}", Quoted(name)))
        }
    }
}
