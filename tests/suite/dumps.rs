//! Clusters as other tools leave them on disk.

use serde_json::{Value, json};

use crate::support::stored::{self, asking, deployment, node, typed_list};
use crate::support::*;

fn cluster(search_node: &str) -> Vec<Value> {
    let mut objects = vec![node("a", 4), node("b", 4)];
    objects.extend(deployment("web", &asking(1), &["a", "b"]));
    objects.extend(deployment(
        "search",
        &asking(if search_node.is_empty() { 9 } else { 1 }),
        &[search_node],
    ));
    objects
}

/// Each layout of the cluster, by its path.
fn layouts(objects: &[Value], scratch: &Scratch) -> Vec<String> {
    let list = |kind| serde_json::to_string_pretty(&typed_list(kind, objects)).unwrap() + "\n";
    for (name, content) in [
        ("dump/nodes.json", list("Node")),
        ("dump/shop/deployments.json", list("Deployment")),
        ("dump/shop/pods.json", list("Pod")),
        ("dump/shop/services.json", list("Service")),
        ("dump/shop/web-h-0/logs.txt", "kind: {".to_owned()),
        ("gather/image/cluster-scoped-resources/core/nodes/all.yaml", list("Node")),
        ("gather/image/namespaces/shop/apps/deployments.yaml", list("Deployment")),
        ("gather/image/namespaces/shop/core/pods.yaml", list("Pod")),
        ("gather/image/namespaces/shop/pods/again/again.yaml", list("Pod")),
        ("gather/image/etcd_info/members.json", "{not JSON".to_owned()),
        ("gather/image/empty.yaml", String::new()),
        ("bundle/cluster-resources/groups.json", r#"[{"name": "apps"}]"#.to_owned()),
        ("bundle/cluster-resources/resources.json", r#"[{"kind": "APIResourceList", "resources": [{"kind": "Pod"}]}]"#.to_owned()),
        ("bundle/cluster-resources/nodes.json", typed_list("Node", objects)["items"].to_string()),
        ("bundle/cluster-resources/deployments/shop.json", typed_list("Deployment", objects)["items"].to_string()),
        ("bundle/cluster-resources/pods/shop.json", list("Pod")),
        ("bundle/cluster-resources/pods/other.json", "null".to_owned()),
        ("bundle/cluster-resources/custom-resources/p.json",
            json!({"apiVersion": "example.com/v1", "kind": "Database", "metadata": {"name": "d", "uid": "d"}}).to_string()),
    ] {
        scratch.write(name, content);
    }
    std::os::unix::fs::symlink("..", scratch.path("dump/shop/up")).unwrap();
    let mut paths = ["dump", "gather", "bundle"]
        .map(|name| scratch.path(name))
        .to_vec();
    let mark = |word| format!("==== {word} logs for container c of pod shop/web-h-0 ====\n");
    for (name, padding) in [("small.txt", 0), ("large.txt", 3 << 20)] {
        let log = [
            mark("START").as_bytes(),
            b"{\"kind\":\0\xff\nno newline",
            mark("END").as_bytes(),
        ]
        .concat();
        let padded = list("Node") + &" ".repeat(padding) + &list("Pod");
        paths.push(scratch.write(
            name,
            [padded.as_bytes(), &log, list("Deployment").as_bytes(), &log].concat(),
        ));
    }
    paths
}

#[test]
fn every_layout_gives_the_report_of_a_plain_list_and_asks_no_cluster() {
    for (search_node, status) in [("", 1), ("a", 0)] {
        let (objects, scratch) = (cluster(search_node), Scratch::new());
        let elsewhere = kubeconfig(
            &json!({"server": format!("http://{}", free_address())}),
            &json!({}),
        );
        let elsewhere = scratch.write("kubeconfig", elsewhere);
        let paths = layouts(&objects, &scratch);
        for question in [
            &["pending", "-A"][..],
            &["plan", "-A"],
            &["plan", "--drain=b"],
        ] {
            let plain = podberth(question.iter().chain(&["-"]), stored::list(&objects));
            let status = if question[1] == "-A" { status } else { 0 };
            let plain = plain.exits(status).stdout;
            for path in &paths {
                let output = run(
                    command()
                        .env("KUBECONFIG", &elsewhere)
                        .args(question)
                        .arg(path),
                    "",
                );
                assert_eq!(output.exits(status).stdout, plain, "{question:?} {path}");
            }
        }
    }
}

#[test]
fn what_a_dump_has_failed_to_get_is_not_judged_and_what_is_malformed_is_an_error() {
    for (name, content, status, words) in [
        (
            "bundle/cluster-resources/statefulsets-errors.json",
            r#"{"shop": "forbidden"}"#,
            1,
            "statefulsets-errors.json says why",
        ),
        (
            "bundle/cluster-resources/jobs/shop.json",
            "",
            1,
            "shop.json is empty",
        ),
        (
            "bundle/cluster-resources/pods/cut.json",
            "{\"ki",
            2,
            "cut.json:1:",
        ),
        (
            "bundle/app.yaml",
            "{apiVersion: apps/v1, metadata: {name: a}}",
            2,
            "it has no kind",
        ),
    ] {
        let scratch = Scratch::new();
        layouts(&cluster("a"), &scratch);
        scratch.write(name, content);
        let output = podberth(["pending", "-ojson", &scratch.path("bundle")], "").exits(status);
        assert_has(output.stdout + &output.stderr, words);
    }
}
