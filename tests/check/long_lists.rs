//! A long List is cut into its items before it is parsed, and must read as if it were not.

use serde_json::{Value, json};

use crate::common::{check, items, patched, yaml};
use crate::repository::{GPU_DEPLOYMENT, STRAY_POD, column};

/// Seeded items that look, in places, like the start of an item or the end of the list. Together they are long.
fn generated_items(random: &mut fastrand::Rng) -> Vec<Value> {
    let texts = ["- a\nitems:\n- b\n", "\n\nkind: List", "# a\n--- \n", "a && b >&2", "]}, {\"é\": ["];
    let item = |number| {
        let mut item = yaml(if random.bool() { GPU_DEPLOYMENT } else { STRAY_POD });
        let text = random.choice(texts).unwrap();
        item["metadata"] = json!({"name": format!("o{number}"), "annotations": {"a": text, "b": "x".repeat(3000)}});
        item
    };
    (0..30).map(item).collect()
}

#[test]
fn a_long_list_reads_as_a_whole_document_does() {
    let mut random = fastrand::Rng::with_seed(7);
    let list = json!({"apiVersion": "v1", "items": generated_items(&mut random), "kind": "List"});
    let block = gpuveil::to_yaml(&list).unwrap();
    let indent = |line: &str| if line.starts_with(['-', ' ']) { format!("  {line}\n") } else { format!("{line}\n") };
    for text in [
        block.clone(),
        block.replace('\n', "\r\n"),
        block.lines().map(indent).collect(),
        block.replace("\n- apiVersion", "\n\n# The next one.\n-\n  apiVersion"),
        block.replacen("image: app", "image: &image app", 1).replace("image: app", "image: *image"),
        list.to_string(),
        serde_json::to_string_pretty(&list).unwrap(),
    ] {
        let whole = gpuveil::decode_manifest("-", text.as_bytes()).unwrap();
        let objects: Vec<_> = whole.objects().map(Result::unwrap).collect();
        let results = check(&["-o", "json", "-"], &text).json()["results"].take();
        assert_eq!(column(&results, "line"), objects.iter().map(|object| object.line("")).collect::<Value>());
        assert_eq!(items(&results).len(), 30);

        let changed =
            objects.iter().zip(items(&results)).map(|(object, result)| patched(object.value, &result["patch"]));
        let expected = json!({"apiVersion": "v1", "kind": "List", "items": changed.collect::<Value>()});
        assert_eq!(yaml(&check(&["-o", "yaml", "-"], &text).stdout), expected);
    }
}

#[test]
fn the_items_of_a_long_list_take_their_kind_from_it_and_count_as_facts() {
    let metadata = |number| json!({"name": format!("n{number}"), "labels": {"gpuveil.io/mode": "disabled"}});
    let items: Vec<_> = (0..2000).map(|number| json!({"metadata": metadata(number)})).collect();
    let list = json!({"apiVersion": "v1", "kind": "NamespaceList", "items": items});
    check(&["-n", "n1999", "-"], format!("{STRAY_POD}---\n{list}")).succeeded();
}

#[test]
fn a_fault_in_one_item_of_a_long_list_hides_no_other() {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": generated_items(&mut fastrand::Rng::with_seed(8))});
    let text = gpuveil::to_yaml(&list).unwrap().replace("name: o7\n", "name: o7: a\n");
    let report = check(&["-o", "json", "-"], &text).json();
    let line = text.lines().position(|line| line.ends_with("o7: a")).unwrap() + 1;
    assert_eq!((items(&report["results"]).len(), column(&report["errors"], "line")), (29, json!([line])));
}
