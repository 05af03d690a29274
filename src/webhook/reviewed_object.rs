//! The object of a review, in the one view that its endpoint needs.

use serde::Deserialize;
use serde::de::{IgnoredAny, MapAccess};

use crate::k8s::{FieldReader, Mapping, Metadata, Pod, ReadFields, WorkloadKind};
use crate::rules::RawPod;

/// How to read the object of a review.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ObjectView {
    Skipped,
    Pod,
    /// The JSON text of the entries that an update carries over.
    RawPod,
    /// The workload's metadata and its pod template.
    Workload(WorkloadKind),
}

impl ObjectView {
    /// The view of the old object beside this one. A template is judged whole, so the old one is not read.
    pub fn of_old_object(self) -> Self {
        if matches!(self, Self::Workload(_)) { Self::Skipped } else { self }
    }
}

/// A decoded object. The parts that its view does not read stay empty, as do all parts of an absent object.
#[derive(Default)]
pub struct ReviewedObject<'a> {
    view: Option<ObjectView>,
    /// The pod, or the workload's pod template.
    pub pod: Pod<'a>,
    pub raw_pod: RawPod<'a>,
    workload_metadata: Mapping<Metadata<'a>>,
}

/// A mapping whose fields are all skipped.
#[derive(Default, Deserialize)]
struct Unread {}

impl<'a> ReviewedObject<'a> {
    /// Reads the next value of a mapping as this object.
    pub fn read<A: MapAccess<'a>>(&mut self, view: ObjectView, map: &mut A) -> Result<(), A::Error> {
        self.view = Some(view);
        match view {
            ObjectView::Skipped => _ = map.next_value::<Mapping<Unread>>()?,
            ObjectView::Pod => self.pod = map.next_value::<Mapping<Pod>>()?.into_inner(),
            ObjectView::RawPod => self.raw_pod = map.next_value::<Mapping<RawPod>>()?.into_inner(),
            ObjectView::Workload(kind) => {
                let metadata = Some(&mut self.workload_metadata);
                let mut finder = TemplateFinder { pointer: kind.template_pointer(), template: &mut self.pod, metadata };
                map.next_value_seed(ReadFields(&mut finder))?;
            }
        }
        Ok(())
    }

    /// Whether the object was read with this view, or is absent.
    pub fn has_view(&self, view: ObjectView) -> bool {
        self.view.is_none_or(|used| used == view)
    }

    /// The metadata of the object itself, and not that of its template.
    pub fn metadata(&self) -> &Metadata<'a> {
        match self.view {
            Some(ObjectView::RawPod) => &self.raw_pod.metadata,
            Some(ObjectView::Workload(_)) => &self.workload_metadata,
            Some(ObjectView::Pod | ObjectView::Skipped) | None => &self.pod.metadata,
        }
    }
}

/// Follows a JSON pointer down to a pod template, and skips every field beside the way.
struct TemplateFinder<'r, 'a> {
    /// The rest of the way from the mapping that is being read.
    pointer: &'static str,
    template: &'r mut Pod<'a>,
    /// Where to put this mapping's `metadata`. Only the workload's own is wanted.
    metadata: Option<&'r mut Mapping<Metadata<'a>>>,
}

impl<'a> FieldReader<'a> for TemplateFinder<'_, 'a> {
    fn read_field<A: MapAccess<'a>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        match (
            self.pointer.strip_prefix('/').and_then(|way| way.strip_prefix(name)).filter(|_| !name.contains('/')),
            &mut self.metadata,
        ) {
            (Some(""), _) => *self.template = map.next_value::<Mapping<Pod>>()?.into_inner(),
            (Some(pointer), _) if pointer.starts_with('/') => {
                let mut deeper = TemplateFinder { pointer, template: self.template, metadata: None };
                map.next_value_seed(ReadFields(&mut deeper))?;
            }
            (_, Some(metadata)) if name == "metadata" => **metadata = map.next_value()?,
            _ => _ = map.next_value::<IgnoredAny>()?,
        }
        Ok(())
    }
}
