//! Renders the kustomizations and charts in a folder with the user's own programs.

mod chart;
mod kustomization;
mod kustomize;
mod paths;
mod program;
mod renderables;
mod sources;

pub use paths::NamedFolder;
pub use renderables::{RenderOptions, Renderables, RenderedParts, Rendering, starts_rendering};
pub use sources::{SourceFiles, remove_origin};
