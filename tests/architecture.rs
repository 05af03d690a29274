//! The invariants of `docs/architecture.md` that can be read off the source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

/// Each module may import only from those before it.
const LAYERS: &[&str] =
    &["text", "k8s", "policy", "gpu", "rules", "api_server", "tls", "manifest", "diagnose", "webhook", "cli"];
/// These modules are pure: they do no I/O and read no clock.
const PURE_LAYERS: &[&str] = &["text", "k8s", "policy", "gpu", "rules"];

type ModulePath = Vec<String>;

/// The source of each module, without its tests.
fn modules() -> BTreeMap<ModulePath, String> {
    let files = walkdir::WalkDir::new("src").into_iter().map(|entry| entry.unwrap().into_path());
    let modules = files.filter(|path| path.is_file() && !path.ends_with("lib.rs") && !path.ends_with("main.rs"));
    let read = modules.map(|path| {
        let name = path.strip_prefix("src").unwrap().with_extension("");
        let parts = name.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod");
        let text = fs::read_to_string(&path).unwrap();
        (parts.collect(), text.split("#[cfg(test)]\nmod tests").next().unwrap().to_owned())
    });
    read.collect()
}

/// The modules that one imports from or declares. An import of a re-exported name counts as one of the module that
/// re-exports it.
fn dependencies<'a>(path: &ModulePath, all: &'a BTreeMap<ModulePath, String>) -> BTreeSet<&'a ModulePath> {
    let mut found: BTreeSet<_> = all.keys().filter(|other| other.split_last().unwrap().1 == path).collect();
    for statement in all[path].split("\nuse ").skip(1).map(|rest| rest.split(';').next().unwrap()) {
        let (prefix, names) = statement.split_once('{').unwrap_or((statement, ""));
        for name in
            names.trim_end_matches('}').split(',').map(str::trim).filter(|name| !name.is_empty() || names.is_empty())
        {
            let mut parts = prefix.split("::").chain([name]).filter(|part| !part.is_empty());
            let mut target = match parts.next() {
                Some("crate") => Vec::new(),
                Some("super") => path[..path.len() - 1].to_vec(),
                _ => continue,
            };
            target.extend(parts.map(str::to_owned));
            found.extend((1..=target.len()).rev().find_map(|length| Some(all.get_key_value(&target[..length])?.0)));
        }
    }
    found
}

#[test]
fn imports_run_one_way_and_never_in_a_circle() {
    let all = modules();
    let mut left: BTreeMap<_, _> = all.keys().map(|path| (path, dependencies(path, &all))).collect();
    assert!(left.values().map(BTreeSet::len).sum::<usize>() > 3 * all.len(), "the imports were not understood");
    let layer = |path: &ModulePath| LAYERS.iter().position(|name| *name == path[0]).expect("a module of no layer");
    for (path, imported) in &left {
        assert!(imported.iter().all(|other| layer(other) <= layer(path)), "{path:?} imports from above: {imported:?}");
    }
    // Modules that import nothing that is left are taken away. What stays is in a circle, or imports from one.
    while let Some(free) =
        left.iter().find(|(_, all)| all.iter().all(|one| !left.contains_key(one))).map(|(path, _)| *path)
    {
        left.remove(free);
    }
    assert!(left.is_empty(), "these import each other, or from those that do: {:?}", left.keys());
}

#[test]
fn the_core_does_no_io_and_reads_no_clock() {
    for (path, text) in modules().iter().filter(|(path, _)| PURE_LAYERS.contains(&path[0].as_str())) {
        for word in ["std::fs", "std::io", "std::env", "std::net", "tokio", "tracing", "async ", "::now"] {
            assert!(!text.contains(word), "{path:?} uses {word}");
        }
    }
}

#[test]
fn no_two_types_have_one_name() {
    let mut seen = BTreeMap::new();
    for (path, text) in modules() {
        for line in text.lines().map(|line| line.trim_start_matches("pub ")) {
            let mut words = line.split([' ', '<', '(', ';', ':']);
            if let (Some("struct" | "enum" | "trait" | "type"), Some(name)) = (words.next(), words.next()) {
                assert_eq!(seen.insert(name.to_owned(), path.clone()), None, "{name} is also in {path:?}");
            }
        }
    }
}

#[test]
fn every_module_and_public_item_has_a_doc_comment() {
    let starts =
        ["fn", "async fn", "const", "static", "struct", "enum", "trait", "type"].map(|word| format!("pub {word} "));
    let mut missing = Vec::new();
    for (path, text) in modules() {
        let mut previous = "";
        missing.extend((!text.starts_with("//!")).then(|| format!("{path:?}")));
        for line in text.lines().map(str::trim) {
            if starts.iter().any(|start| line.starts_with(start)) && !previous.starts_with("///") {
                missing.push(format!("{path:?}: {line}"));
            }
            // Attributes, which may take several lines, stand between a comment and its item.
            if line.starts_with("//") || line.is_empty() || line.ends_with(['{', '}', ';']) {
                previous = line;
            }
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}
