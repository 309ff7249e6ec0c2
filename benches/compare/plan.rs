//! `plan` over a dump of the largest cluster that Kubernetes supports, beside jq on the same file.

use std::io::{BufWriter, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::report::*;
use crate::support::control_plane::{ControlPlane, tool};
use crate::support::*;

const PODS: usize = 150_000;
const PODS_ON_A_NODE: usize = 30;
const REPLICAS: usize = 5;
const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";

pub fn large_cluster() {
    let Some(jq) = tool("jq", "jq") else {
        return;
    };
    let scratch = Scratch::new();
    // Under the first policy every pod is replaced and finds room. Under the others none does.
    let cases = [
        (
            "every pod fits",
            "{tolerations: [{key: spot, operator: Exists}]}",
            "0 would have no node, 500 unchanged; 150000 running without placement\n",
        ),
        (
            "no pod has room",
            "{nodeSelector: {capacity: full}}",
            "150000 would have no room",
        ),
        (
            "no pod has a node",
            "{nodeSelector: {capacity: none}}",
            "150000 would have no node",
        ),
    ];
    let [small, large] = [PODS / 10, PODS].map(|pods| write_dump(&scratch, pods));
    println!(
        "{PODS} pods in {} MB",
        std::fs::metadata(&large).unwrap().len() / 1_000_000
    );
    let (jq_seconds, _) = measure(&scratch, Command::new(jq).args([".items | length", &large]));
    println!("  jq takes {jq_seconds:.1} s");
    for (name, then, summary) in cases {
        let policy = scratch.write(
            "policy.yaml",
            policy(&format!(
                "[{{name: r, when: {{pod: {{labels: app}}}}, then: {then}}}]"
            )),
        );
        let plan = |dump| {
            measure(
                &scratch,
                command().args(["plan", "--offline", "--policy", &policy, dump]),
            )
        };
        // A short run is the noisier, so it is the median of three.
        let small_seconds = Samples([(); 3].map(|()| plan(&small).0).to_vec()).quantile(0.5);
        let (seconds, mebibytes) = plan(&large);
        println!("{name}: {seconds:.1} s");
        assert_has(
            read(&scratch.path("report")).replace("\n    ", " "),
            summary,
        );
        verdict(
            "time, podberth / jq",
            seconds / jq_seconds,
            Target::AtMost(0.5),
        );
        verdict("peak MiB", mebibytes, Target::AtMost(250.0));
        verdict(
            "time, over that for a tenth of the pods and nodes",
            seconds / small_seconds,
            Target::AtMost(12.0),
        );
    }
}

/// A thousand Deployments with all of their 5,000 pods, beside kubectl's table of those pods.
pub fn pending_when_healthy() {
    let plane = ControlPlane::start().unwrap();
    let sample = sample_pod();
    concurrently(4, |part| {
        for number in (part..1000).step_by(4) {
            let name = format!("w{number}");
            let mut template = template(&sample, &name, number);
            let spec = json!({"replicas": REPLICAS, "selector": {"matchLabels": {"app": name}}, "template": template});
            let path = "/apis/apps/v1/namespaces/default/deployments";
            plane.must(
                "POST",
                path,
                &json!({"metadata": {"name": name}, "spec": spec}),
            );
            plane.must(
                "PATCH",
                &format!("{path}/{name}/status"),
                &json!({"status": {"replicas": REPLICAS}}),
            );
            template["metadata"]["generateName"] = format!("{name}-").into();
            template["spec"]["nodeName"] = "n".into();
            for _ in 0..REPLICAS {
                plane.must("POST", "/api/v1/namespaces/default/pods", &template);
            }
        }
    });
    let [ours, theirs] = interleaved(5, |which| {
        microseconds(|| match which {
            0 => assert_has(
                podberth(["pending", "-A", "--kubeconfig", &plane.kubeconfig], "").success(),
                "Nothing is stuck",
            ),
            _ => drop(plane.kubectl("get pods -A", "").success()),
        }) / 1000.0
    });
    let ratio = ours.show("podberth pending -A, ms") / theirs.show("kubectl get pods -A, ms");
    verdict("time, podberth / kubectl", ratio, Target::AtMost(1.0));
}

fn sample_pod() -> Value {
    serde_json::from_str::<Value>(&read("benches/data/review.json")).unwrap()["request"]["object"]
        .take()
}

/// Seconds, and the peak of memory in MiB.
fn measure(scratch: &Scratch, command: &mut Command) -> (f64, f64) {
    _ = std::fs::remove_file(scratch.path("report"));
    let started = Instant::now();
    let process = Process::logging_to(&scratch.path("report"), command);
    let mut peak = 0;
    while let Some(kib) = process.try_status("VmHWM") {
        assert!(started.elapsed() < 5 * PATIENCE);
        peak = kib;
        std::thread::sleep(Duration::from_millis(5));
    }
    (started.elapsed().as_secs_f64(), peak as f64 / 1024.0)
}

/// As `kubectl get nodes,deployments,pods -A -o json` prints it. Returns its path.
fn write_dump(scratch: &Scratch, pods: usize) -> String {
    let path = scratch.path(&format!("{pods}.json"));
    let mut file = BufWriter::new(std::fs::File::create(&path).unwrap());
    let mut separator = "{\"items\": [";
    let mut write = |object: &Value| {
        let text = format!("{object:#}")
            .replace("  ", "    ")
            .replace('\n', "\n        ");
        write!(file, "{separator}{text}").unwrap();
        separator = ",\n";
    };
    let nodes = pods / PODS_ON_A_NODE;
    for number in 0..nodes {
        write(&node(&format!("n{number}"), number, "main", "110"));
    }
    // A tenth as many again, each filled by a pod of its own.
    for number in 0..nodes / 10 {
        let name = format!("full{number}");
        write(&node(&name, number, "full", "1"));
        let spec = json!({"nodeName": name, "containers": [{"name": "a", "image": "a"}]});
        write(
            &json!({"kind": "Pod", "metadata": {"name": name, "namespace": "other", "uid": name}, "spec": spec}),
        );
    }
    let sample = sample_pod();
    for number in 0..pods / REPLICAS {
        let (name, namespace) = (format!("w{number}"), format!("ns{}", number / 30));
        let template = template(&sample, &name, number);
        let metadata = json!({"name": name, "namespace": namespace, "uid": name});
        let spec = json!({"replicas": REPLICAS, "selector": {"matchLabels": {"app": name}}, "template": template});
        write(
            &json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
        );
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"], "status": {"phase": "Running"}});
        pod["metadata"]["labels"]["pod-template-hash"] = "7d9c8b6f5".into();
        pod["metadata"]["namespace"] = namespace.into();
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-7d9c8b6f5"), "controller": true}]);
        for position in number * REPLICAS..(number + 1) * REPLICAS {
            pod["metadata"]["name"] = format!("{name}-{position}").into();
            pod["spec"]["nodeName"] = format!("n{}", position % nodes).into();
            write(&pod);
        }
    }
    file.write_all(b"], \"kind\": \"List\"}")
        .and_then(|()| file.flush())
        .unwrap();
    path
}

fn node(name: &str, number: usize, capacity: &str, slots: &str) -> Value {
    let labels = json!({HOSTNAME: name, ZONE: format!("z{}", number % 3), "agentpool": format!("{capacity}{}", number % 10), "capacity": capacity});
    let room =
        json!({"cpu": "96", "memory": format!("{}Ki", 390_000_000 + number % 7), "pods": slots});
    json!({"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": {"allocatable": room}})
}

/// One in ten has anti-affinity, and one in ten a hard spread.
fn template(sample: &Value, name: &str, number: usize) -> Value {
    let mut template =
        json!({"metadata": {"labels": sample["metadata"]["labels"]}, "spec": sample["spec"]});
    template["metadata"]["labels"]["app"] = name.into();
    template["spec"]["containers"][0]["image"] = format!("example.com/{name}:1").into();
    template["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": format!("{}m", 50 * (1 + number % 19)), "memory": format!("{}Mi", 128 * (1 + number % 13))}});
    let own = json!({"matchLabels": {"app": name}});
    match number % 10 {
        0 => {
            let terms = json!([{"topologyKey": HOSTNAME, "labelSelector": own}]);
            template["spec"]["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        }
        1 => {
            let spread = json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own});
            template["spec"]["topologySpreadConstraints"] = json!([spread]);
        }
        _ => {}
    }
    template
}
