//! Makes a pod of the steps of a workflow, as the operators of Argo Workflows and Tekton do.
//!
//! Both keep containers under words such as `container` and `steps`, and take each of the pod's other fields from the
//! nearest mapping above that has it.

use json_patch::jsonptr::Pointer;
use serde_json::{Value, json};

/// A mapping makes a pod if it has a container with an image at one of these places.
const MAIN_CONTAINERS: [&str; 4] = ["/container", "/script", "/steps", "/containerSet/containers"];
/// The fields of such a mapping that hold containers.
pub const STEP_FIELDS: [&str; 6] = ["container", "script", "steps", "containerSet", "sidecars", "initContainers"];
/// The fields of a pod that a workflow may give for all its steps.
const POD_FIELDS: [&str; 6] =
    ["tolerations", "nodeSelector", "affinity", "runtimeClassName", "schedulerName", "resourceClaims"];
/// Where a mapping may keep those fields.
const POD_FIELD_HOLDERS: [&str; 3] = ["", "/podTemplate", "/taskRunTemplate/podTemplate"];

/// A pod that was put together from the parts of a workflow.
pub struct StepsPod {
    pub value: Value,
    /// The pointer of each part in the pod, with its pointer in the workflow.
    origins: Vec<(String, String)>,
}

/// Whether a mapping holds the containers of a workflow's step.
pub fn has_steps(value: &Value) -> bool {
    let has_image = |(_, container): (_, &Value)| container["image"].is_string();
    STEP_FIELDS.iter().any(|field| value.get(field).is_some())
        && MAIN_CONTAINERS.iter().any(|place| entries(value, place).any(has_image))
}

/// The mapping at a pointer, or the mappings in the list there, each with its pointer.
fn entries<'v>(value: &'v Value, pointer: &str) -> impl Iterator<Item = (String, &'v Value)> {
    let found = value.pointer(pointer).unwrap_or(&Value::Null);
    let items = found.as_array().into_iter().flatten().enumerate();
    let items = items.map(move |(index, item)| (format!("{pointer}/{index}"), item));
    items.chain([(pointer.to_owned(), found)]).filter(|(_, entry)| entry.is_object())
}

/// A pointer, and then those of the values that hold it.
pub fn ancestors(pointer: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Pointer::parse(pointer).ok(), |pointer| pointer.parent()).map(Pointer::as_str)
}

impl StepsPod {
    /// Gathers the pod of the steps that stand at a pointer.
    pub fn gather(workflow: &Value, steps: &str) -> Self {
        let mut pod = Self { value: json!({"spec": {}}), origins: Vec::new() };
        let lists = MAIN_CONTAINERS.into_iter().chain(["/sidecars"]).map(|place| ("containers", place));
        for (list, place) in lists.chain([("initContainers", "/initContainers")]) {
            for (pointer, container) in entries(workflow, &format!("{steps}{place}")) {
                let mut container = container.clone();
                if container["name"].as_str().is_none_or(str::is_empty) {
                    let index = pointer.rsplit('/').next().filter(|index| index.parse::<usize>().is_ok());
                    container["name"] = index.map_or("main".into(), |index| format!("unnamed-{index}")).into();
                }
                if let Some(resources) = container.get("computeResources").cloned() {
                    container["resources"] = resources;
                }
                pod.push(list, container, pointer);
            }
        }
        let holders = ancestors(steps).flat_map(|above| POD_FIELD_HOLDERS.map(|holder| format!("{above}{holder}")));
        for holder in holders {
            let Some(fields) = workflow.pointer(&holder) else { continue };
            for field in POD_FIELDS {
                if pod.value["spec"][field].is_null() && !fields[field].is_null() {
                    pod.value["spec"][field] = fields[field].clone();
                    pod.origins.push((format!("/spec/{field}"), format!("{holder}/{field}")));
                }
            }
            for (pointer, volume) in entries(workflow, &format!("{holder}/volumes")) {
                pod.push("volumes", volume.clone(), pointer);
            }
        }
        if let Some(metadata) = workflow.pointer(&format!("{steps}/metadata")).filter(|_| !steps.is_empty()) {
            pod.value["metadata"] = metadata.clone();
            pod.origins.push(("/metadata".into(), format!("{steps}/metadata")));
        }
        pod
    }

    fn push(&mut self, list: &str, item: Value, origin: String) {
        match &mut self.value["spec"][list] {
            Value::Array(items) => {
                self.origins.push((format!("/spec/{list}/{}", items.len()), origin));
                items.push(item);
            }
            absent => {
                self.origins.push((format!("/spec/{list}/0"), origin));
                *absent = json!([item]);
            }
        }
    }

    /// Turns a pointer from the pod into one from the workflow, if that part of the pod has a place there.
    pub fn pointer(&self, from_pod: &str) -> Option<String> {
        self.origins.iter().find_map(|(in_pod, in_workflow)| {
            let rest = from_pod.strip_prefix(in_pod).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some(format!("{in_workflow}{rest}"))
        })
    }
}
