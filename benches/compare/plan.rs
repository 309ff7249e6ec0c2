//! `plan` over a dump of the largest cluster that Kubernetes supports, beside jq on the same file.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::dump::*;
use crate::report::*;
use crate::support::control_plane::{ControlPlane, tool};
use crate::support::*;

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
            "150000 running without placement, 150000 would change",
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
    let [small, large] = [PODS / 10, PODS].map(|pods| write_dump(&scratch, pods, Own::Mixed, "96"));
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
        verdict("peak MiB", mebibytes, Target::AtMost(300.0));
        verdict(
            "time, over that for a tenth of the pods and nodes",
            seconds / small_seconds,
            Target::AtMost(15.0),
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
            let mut template = template(&sample, &name, number, Own::Mixed);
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

/// Seconds, and the peak of memory in MiB.
pub fn measure(scratch: &Scratch, command: &mut Command) -> (f64, f64) {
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
