//! A stand-in for the API server that serves a fixed list of objects, for commands that only read.

use std::collections::BTreeSet;

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::common::items;

/// Serves these objects on loopback until the runtime is dropped, and returns the port. The resources in
/// `forbidden` are refused, as they are to a user who lacks the right.
pub fn serve(runtime: &Runtime, objects: Vec<Value>, forbidden: Vec<String>) -> u16 {
    let objects: Vec<_> = objects.into_iter().map(with_defaults).collect();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    let routes = Router::new().fallback(async move |method: Method, uri: Uri, body: String| match method {
        // No webhook runs here, so a dry run gives the object back as it is.
        Method::POST => (StatusCode::CREATED, body),
        _ => {
            let (status, body) = get(&objects, &forbidden, &uri);
            (status, body.to_string())
        }
    });
    runtime.spawn(axum::serve(listener, routes).into_future());
    port
}

/// Fills in what the API server, the scheduler and the kubelet would.
fn with_defaults(mut object: Value) -> Value {
    object["metadata"]["uid"] = object["metadata"]["name"].clone();
    match object["kind"].as_str().unwrap() {
        "Namespace" => object["metadata"]["labels"]["kubernetes.io/metadata.name"] = object["metadata"]["name"].clone(),
        "Node" if object["status"]["allocatable"].is_null() => {
            object["status"]["allocatable"] = object["status"]["capacity"].clone();
        }
        "Pod" => {
            if object["status"]["phase"].is_null() {
                object["status"]["phase"] =
                    if object["spec"]["nodeName"].is_null() { "Pending" } else { "Running" }.into();
            }
            for container in object["spec"]["containers"].as_array_mut().unwrap() {
                if container["resources"]["requests"].is_null() {
                    container["resources"]["requests"] = container["resources"]["limits"].clone();
                }
            }
        }
        _ => {}
    }
    object
}

fn get(objects: &[Value], forbidden: &[String], uri: &Uri) -> (StatusCode, Value) {
    let parts: Vec<_> = uri.path().split('/').collect();
    if uri.path() == "/apis" {
        return (StatusCode::OK, groups(objects));
    }
    let (namespace, plural, name) = match parts[if parts[1] == "api" { 3 } else { 4 }..] {
        [] => return (StatusCode::OK, kinds(objects, &parts[2..].join("/"))),
        ["namespaces", namespace, plural, ref name @ ..] => (Some(namespace), plural, name.first()),
        [plural, ref name @ ..] => (None, plural, name.first()),
    };
    let refuse = |status: StatusCode| {
        (status, json!({"kind": "Status", "code": status.as_u16(), "message": plural, "details": {"name": name}}))
    };
    if forbidden.iter().any(|one| one == plural) {
        return refuse(StatusCode::FORBIDDEN);
    }
    let mut found = objects.iter().filter(|object| {
        let metadata = &object["metadata"];
        plural_of(object["kind"].as_str().unwrap()) == plural
            && uri.path().contains(object["apiVersion"].as_str().unwrap())
            && namespace.is_none_or(|namespace| metadata["namespace"] == namespace)
            && name.is_none_or(|name| metadata["name"] == *name)
            && is_selected(object, uri.query().unwrap_or_default())
    });
    match name {
        Some(_) => found.next().map_or_else(|| refuse(StatusCode::NOT_FOUND), |one| (StatusCode::OK, one.clone())),
        None => (StatusCode::OK, json!({"metadata": {}, "items": found.collect::<Vec<_>>()})),
    }
}

fn groups(objects: &[Value]) -> Value {
    let versions: BTreeSet<_> =
        objects.iter().filter_map(|object| object["apiVersion"].as_str()?.split_once('/')).collect();
    let groups = versions.into_iter().map(|(group, version)| {
        json!({"name": group, "versions": [{"groupVersion": format!("{group}/{version}"), "version": version}]})
    });
    json!({"groups": groups.collect::<Value>()})
}

fn kinds(objects: &[Value], api_version: &str) -> Value {
    let kinds = objects.iter().filter(|object| object["apiVersion"] == api_version).map(|object| {
        let (kind, namespaced) = (object["kind"].as_str().unwrap(), object["metadata"]["namespace"].is_string());
        json!({"name": plural_of(kind), "singularName": "", "kind": kind, "namespaced": namespaced, "verbs": []})
    });
    json!({"groupVersion": api_version, "resources": kinds.collect::<Value>()})
}

fn plural_of(kind: &str) -> String {
    match kind.to_lowercase() {
        word if word.ends_with('s') => word + "es",
        word if word.ends_with('y') => word.replace("policy", "policies"),
        word => word + "s",
    }
}

/// Only selectors of the form `key=value` are understood.
fn is_selected(object: &Value, query: &str) -> bool {
    query.split('&').filter_map(|parameter| parameter.split_once('=')).all(|(parameter, selector)| {
        let selector = percent_decode_str(selector).decode_utf8_lossy();
        selector.split(',').filter_map(|term| term.split_once('=')).all(|(key, value)| match parameter {
            "labelSelector" => object["metadata"]["labels"][key] == value,
            "fieldSelector" => key.split('.').fold(object, |object, field| &object[field]) == value,
            _ => true,
        })
    })
}

/// The objects of a cluster, with a case's own laid over them by kind, namespace and name.
pub fn overlay(base: &Value, added: &[Value], removed: &[String]) -> Vec<Value> {
    let identity = |object: &Value| {
        let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap());
        (format!("{kind}/{name}"), object["metadata"]["namespace"].clone())
    };
    let is_kept = |object: &&Value| {
        !removed.contains(&identity(object).0) && !added.iter().any(|new| identity(new) == identity(object))
    };
    items(base).iter().filter(is_kept).chain(added).cloned().collect()
}
