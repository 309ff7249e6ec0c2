//! `plan` over the largest cluster that Kubernetes supports.

use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::report::*;
use crate::support::*;

const PODS: usize = 150_000;
const NODES: usize = 5000;
const VOLUMES: usize = 30_000;

pub fn large_cluster() {
    let scratch = Scratch::new();
    let mut pod =
        serde_json::from_str::<Value>(&read("benches/data/review.json")).unwrap()["request"]["object"].take();
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "OWNER-7d9c8b6f5", "controller": true});
    pod["metadata"] = json!({"name": "NAME", "namespace": "SPACE", "labels": pod["metadata"]["labels"], "ownerReferences": [owner]});
    (pod["spec"]["nodeName"], pod["status"]) = ("NODE".into(), json!({"phase": "Running"}));
    let spec = pod["spec"].clone();
    pod["spec"]["volumes"] =
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": "CLAIM"}}]);
    // As kubectl indents it.
    let template = format!("{pod:#}")
        .replace("  ", "    ")
        .replace('\n', "\n        ");
    let mut file = BufWriter::new(std::fs::File::create(scratch.path("pods.json")).unwrap());
    for n in 0..PODS {
        let names = [
            ("\"NAME", "p", n),
            ("\"OWNER", "w", n / 5),
            ("\"SPACE", "ns", n / 150),
            ("\"NODE", "n", n % NODES),
            ("\"CLAIM", "c", n / 5),
        ];
        let pod = names
            .iter()
            .fold(template.clone(), |pod, (mark, prefix, n)| {
                pod.replace(mark, &format!("\"{prefix}{n}"))
            });
        write!(
            file,
            "{}{pod}",
            if n == 0 { "{\"items\": [" } else { ",\n" }
        )
        .unwrap();
    }
    file.write_all(b"], \"kind\": \"List\"}")
        .and_then(|()| file.flush())
        .unwrap();
    let megabytes = std::fs::metadata(scratch.path("pods.json")).unwrap().len() / 1_000_000;
    // A pod with no node is tried on every sort of node, twice.
    for (gpus, changed, stranded) in [(8, PODS, 0), (0, 0, PODS)] {
        let (objects, workloads) = cluster(spec.clone(), gpus);
        scratch.write("nodes.json", objects);
        scratch.write("workloads.json", workloads);
        println!("{PODS} pods in {megabytes} MB, {stranded} of them with no node");
        assert_has(
            measure(&scratch),
            &format!(
                "{PODS} pods: {changed} would change, 0 would be denied, {stranded} would have no node"
            ),
        );
    }
}

/// Returns the report.
fn measure(scratch: &Scratch) -> String {
    let files = ["nodes.json", "workloads.json", "pods.json"].map(|name| scratch.path(name));
    let started = Instant::now();
    let mut process = Process::logging_to(
        &scratch.path("report"),
        command()
            .args(["plan", "--preset=statcan", "--objects"])
            .args(files),
    );
    let mut peak = 0;
    while let Some(kib) = process.try_status("VmHWM") {
        assert!(started.elapsed() < PATIENCE);
        peak = kib;
        std::thread::sleep(Duration::from_millis(10));
    }
    verdict(
        "seconds",
        started.elapsed().as_secs_f64(),
        Target::AtMost(15.0),
    );
    verdict("peak MiB", peak as f64 / 1024.0, Target::AtMost(200.0));
    assert_eq!(process.exit_code(), Some(1));
    read(&scratch.path("report"))
}

/// The nodes, volumes and claims; and a Deployment for each five pods.
fn cluster(mut spec: Value, gpus: usize) -> (String, String) {
    const ZONE: &str = "topology.kubernetes.io/zone";
    let (mut objects, mut workloads) = (Vec::new(), Vec::new());
    for n in 0..NODES {
        let labels = json!({"kubernetes.io/hostname": format!("n{n}"), ZONE: format!("z{}", n % 3), "agentpool": format!("p{}", n % 20)});
        let room = json!({"cpu": "64", "memory": format!("{}Ki", 260_000_000 + n % 7), "pods": "110", "nvidia.com/gpu": gpus.to_string()});
        objects.push(json!({"kind": "Node", "metadata": {"name": format!("n{n}"), "labels": labels}, "status": {"allocatable": room}}).to_string());
    }
    for n in 0..VOLUMES {
        let (key, value) = if n % 10 == 0 {
            ("kubernetes.io/hostname", format!("n{}", n % NODES))
        } else {
            (ZONE, format!("z{}", n % 3))
        };
        let terms =
            json!([{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]);
        let named = |name: String| json!({"name": name, "namespace": format!("ns{}", n / 30), "uid": "u", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
        objects.push(json!({"kind": "PersistentVolume", "metadata": {"name": format!("v{n}")}, "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}}).to_string());
        objects.push(json!({"kind": "PersistentVolumeClaim", "metadata": named(format!("c{n}")), "spec": {"volumeName": format!("v{n}")}}).to_string());
        (spec["nodeName"], spec["volumes"]) = (
            Value::Null,
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": format!("c{n}")}}]),
        );
        workloads.push(json!({"kind": "Deployment", "metadata": named(format!("w{n}")), "spec": {"replicas": 5, "template": {"spec": spec}}}).to_string());
    }
    (objects.join("\n"), workloads.join("\n"))
}
