//! gpuveil keeps GPUs for the containers that request them.
//!
//! `docs/architecture.md` has the map of these modules. The program is the product: the exports below are only what its
//! tests, benchmarks and fuzz targets need, and may change in any release.

mod api_server;
mod cli;
mod diagnose;
mod gpu;
mod k8s;
mod manifest;
mod policy;
mod rules;
mod text;
mod tls;
mod webhook;

pub use cli::run_cli;
pub use diagnose::{ContainerVisibility, PodLocation, Route, container_visibility, variable_sources};
pub use gpu::{
    ALL_GPU_DEVICE_CLASSES, Answer, Answers, Creator, Facts, GUARDED_KEYS, Input, Operation, Scope, guarded_annotations,
};
pub use k8s::{Pod, quantity};
pub use manifest::{ManifestFile, decode_manifest, judge_alone, pod_spec_locations, read_manifests, to_yaml};
pub use policy::{DeclaredPolicy, EXCLUDED_NAMESPACES, Policy, crd};
pub use rules::{Action, CHECK_IDS, CHECKS, Rule, Verdict, carry_over, evaluate};
pub use tls::{LocalCertificate, tls_from_folder};
pub use webhook::http_response::json as json_response;
pub use webhook::{Evaluator, Routes, Webhook, raise_file_limit, respond_on_tls_port, serve_port, server_runtime};
