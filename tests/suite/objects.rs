//! The one reader of cluster objects.

use serde_json::{Value, json};

use crate::support::*;

/// The nodes that `explain` knows of, given this file.
fn nodes_in(objects: &str) -> usize {
    let scratch = Scratch::new();
    let path = scratch.write("objects.yaml", objects);
    let pods = scratch.write("pods.yaml", "{kind: PodList, items: []}");
    let arguments = [
        "explain",
        "-ojson",
        "--preset=lifespan",
        "--objects",
        &path,
        "--objects",
        &pods,
    ];
    let report = podberth(arguments, pod("p", "").to_string())
        .exits(0)
        .json();
    let pools = items(&report["pods"][0]["pools"]);
    pools.iter().map(|pool| items(&pool["nodes"]).len()).sum()
}

#[test]
fn a_large_list_gives_its_items_their_kind_wherever_it_names_it() {
    let node = |number| json!({"metadata": {"name": format!("n{number}"), "annotations": {"a": "x".repeat(8000)}}});
    let nodes: Vec<Value> = (0..300).map(node).collect();
    let as_yaml: String = nodes.iter().map(|node| format!("- {node}\n")).collect();
    let nodes = json!(nodes);
    for list in [
        format!(r#"{{"kind":"NodeList","items":{nodes}}}"#),
        format!(r#"{{"items":{nodes},"kind":"NodeList"}}"#),
        format!("kind: NodeList\nitems:\n{as_yaml}"),
        format!("items:\n{as_yaml}kind: NodeList\n"),
    ] {
        assert!(list.len() > 2 << 20);
        assert_eq!(nodes_in(&list), 300);
    }
}

#[test]
fn another_groups_node_is_no_node() {
    let node = |version| {
        format!("---\n{{apiVersion: {version}, kind: Node, metadata: {{name: '{version}'}}}}\n")
    };
    assert_eq!(nodes_in(&(node("v1") + &node("longhorn.io/v1beta2"))), 1);
}
