//! `pending` and `explain` on pods that are really stuck. Each piece of advice is followed, and has to work.

use serde_json::{Value, json};

use super::busy::HOSTNAME;
use crate::support::control_plane::{ControlPlane, runs_at_least, workload};
use crate::support::webhook::Webhook;
use crate::support::*;

/// A namespace with two nodes of 4 CPUs to itself, in which one workload is stuck.
struct Fault {
    /// Also the namespace's name.
    cause: &'static str,
    kind: &'static str,
    replicas: usize,
    /// The inside of the pod's spec.
    spec: &'static str,
    /// kubectl's arguments, for before the workload is made and for the cure.
    setup: &'static [&'static str],
    cure: &'static [&'static str],
    stuck: u64,
    reason: &'static str,
    advice: &'static str,
}

const PLAIN: Fault = Fault {
    cause: "",
    kind: "Deployment",
    replicas: 1,
    spec: "",
    setup: &[],
    cure: &[],
    stuck: 1,
    reason: "",
    advice: "",
};

const FAULTS: [Fault; 14] = [
    Fault {
        cause: "selector",
        spec: "nodeSelector: {disk: ssd}",
        reason: "nodeSelector needs disk=ssd",
        advice: "add a node with those labels",
        cure: &["label node selector-0 disk=ssd"],
        ..PLAIN
    },
    Fault {
        cause: "taint",
        setup: &["taint node taint-0 taint-1 gpu:NoSchedule"],
        reason: "taint gpu:NoSchedule",
        advice: "untaint",
        cure: &["taint node taint-0 gpu-"],
        ..PLAIN
    },
    Fault {
        cause: "size",
        spec: "containers: [{name: a, image: a, resources: {requests: {cpu: '5'}}}]",
        reason: "it asks for 5 of cpu; the largest of its nodes has 4",
        advice: "lower its requests",
        cure: &["set resources deploy w --requests cpu=1"],
        ..PLAIN
    },
    Fault {
        cause: "room",
        replicas: 4,
        stuck: 2,
        spec: "containers: [{name: a, image: a, resources: {requests: {cpu: 2600m}}}]",
        reason: "needs 2.6 CPUs; the emptiest of its 2 nodes has 1.4 free",
        advice: "add a node",
        cure: &["label node spare-0 spare-1 pool=room"],
        ..PLAIN
    },
    Fault {
        cause: "port",
        replicas: 3,
        spec: "containers: [{name: a, image: a, ports: [{containerPort: 80, hostPort: 80}]}]",
        reason: "host port 80 is taken",
        advice: "add a node",
        cure: &["label node spare-2 pool=port"],
        ..PLAIN
    },
    Fault {
        cause: "affinity",
        spec: "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: pool, labelSelector: {matchLabels: {run: cache}}}]}}",
        reason: "no matching pod",
        advice: "start or move the pods",
        cure: &["run cache --image a"],
        ..PLAIN
    },
    Fault {
        cause: "spread",
        replicas: 2,
        setup: &["taint node spread-1 gpu:NoSchedule"],
        spec: "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: w}}}]",
        reason: "spread-1 has none of its pods",
        advice: "nodeTaintsPolicy: Honor",
        cure: &[
            r#"patch deploy w --type json -p [{"op":"add","path":"/spec/template/spec/topologySpreadConstraints/0/nodeTaintsPolicy","value":"Honor"}]"#,
        ],
        ..PLAIN
    },
    Fault {
        cause: "volume",
        spec: "volumes: [{name: v, persistentVolumeClaim: {claimName: dtaa}}]",
        reason: "no PersistentVolumeClaim \"dtaa\"",
        advice: "the claim",
        cure: &[
            r#"patch deploy w --type json -p [{"op":"remove","path":"/spec/template/spec/volumes"}]"#,
        ],
        ..PLAIN
    },
    Fault {
        cause: "quota",
        replicas: 3,
        stuck: 2,
        setup: &["create quota team --hard pods=1"],
        reason: "has 0 of its 1 pods left",
        advice: "raise the quota",
        cure: &[
            r#"patch quota team -p {"spec":{"hard":{"pods":"9"}}}"#,
            "rollout restart deploy w",
        ],
        ..PLAIN
    },
    Fault {
        cause: "denied",
        kind: "StatefulSet",
        spec: "hostNetwork: true",
        reason: "no host network",
        advice: "change the pod template",
        cure: &[r#"patch sts w -p {"spec":{"template":{"spec":{"hostNetwork":false}}}}"#],
        ..PLAIN
    },
    Fault {
        cause: "gate",
        spec: "schedulingGates: [{name: example.com/queue}]",
        reason: "gate example.com/queue",
        advice: "has not lifted it",
        cure: &[
            r#"patch deploy w --type json -p [{"op":"remove","path":"/spec/template/spec/schedulingGates"}]"#,
        ],
        ..PLAIN
    },
    Fault {
        cause: "stale",
        kind: "StatefulSet",
        spec: "nodeSelector: {disk: sdd}",
        reason: "older template",
        advice: "delete the pod",
        cure: &["delete pod w-0"],
        ..PLAIN
    },
    Fault {
        cause: "scheduler",
        spec: "schedulerName: volcano",
        reason: "\"volcano\" has not acted",
        advice: "schedulerName",
        cure: &[
            r#"patch deploy w -p {"spec":{"template":{"spec":{"schedulerName":"default-scheduler"}}}}"#,
        ],
        ..PLAIN
    },
    Fault {
        cause: "unknown",
        spec: "resourceClaims: [{name: gpu, resourceClaimName: gpu}]",
        reason: "cannot judge its device claims",
        advice: "kubectl describe",
        cure: &[
            r#"patch deploy w --type json -p [{"op":"remove","path":"/spec/template/spec/resourceClaims"}]"#,
        ],
        ..PLAIN
    },
];

/// Faults whose first diagnosis would mislead: the cause that a filter meets first is not the one to mend.
#[test]
fn a_missing_toleration_a_missing_class_and_two_foreign_refusals_are_told_apart() {
    let Some(plane) = ControlPlane::start().map(ControlPlane::with_controllers) else {
        return;
    };
    plane.node("plain", &json!({}), &json!({}));
    plane.node(
        "gpu",
        &json!({}),
        &json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]}),
    );
    let gpus = json!({"nvidia.com/gpu": "1"});
    plane.must(
        "PATCH",
        "/api/v1/nodes/gpu/status",
        &json!({"status": {"capacity": gpus, "allocatable": gpus}}),
    );
    plane.apply("---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {storageClassName: gp4, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}");
    plane.namespace(
        "locked",
        json!({"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}),
    );
    let device =
        |name| format!("containers: [{{name: a, image: a, resources: {{limits: {{{name}: 1}}}}}}]");
    for (namespace, name, spec) in [
        ("default", "train", &*device("nvidia.com/gpu")),
        ("default", "fpga", &*device("example.com/fpga")),
        (
            "default",
            "db",
            "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]",
        ),
        ("locked", "pid-a", "hostPID: true"),
        ("locked", "pid-b", "hostPID: true"),
        (
            "locked",
            "path",
            "volumes: [{name: v, hostPath: {path: /}}]",
        ),
    ] {
        let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments");
        plane.must("POST", &path, &workload("Deployment", name, Some(1), spec));
    }
    let screen = eventually("the cluster has had its say", || {
        let screen = podberth(["pending", "-A", "--kubeconfig", &plane.kubeconfig], "").stdout;
        let count = |part| screen.matches(part).count();
        (count("scheduler: ") == 3 && count("has not said") == 0 && count("controller: ") > 1)
            .then_some(screen)
    });
    for part in [
        "default/train (1 pod)\n    why: taint gpu:NoSchedule is not tolerated",
        "see that its device plugin runs",
        "there is no StorageClass \"gp4\"",
        "  Deployment locked/pid-a (1 pod), Deployment locked/pid-b (1 pod)\n",
        "  Deployment locked/path (1 pod)\n",
        "hostPath volumes",
    ] {
        assert_has(&screen, part);
    }
    assert!(!screen.contains("preemption"), "{screen}");
}

#[test]
fn a_pod_whose_volume_is_in_a_cordoned_zone_is_told_of_the_cordon_and_the_volume() {
    let Some(plane) = ControlPlane::start().map(ControlPlane::with_controllers) else {
        return;
    };
    for zone in ["a", "b"] {
        plane.node(zone, &json!({"zone": zone}), &json!({}));
    }
    plane.kubectl("cordon a", "").success();
    let size = "storageClassName: '', accessModes: [ReadWriteOnce]";
    let in_zone = "{required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}";
    plane.apply(&format!(
        "---\n{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: v}}, spec: {{{size}, capacity: {{storage: 1Gi}}, local: {{path: /v}}, nodeAffinity: {in_zone}}}}}\n\
         ---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: c, annotations: {{pv.kubernetes.io/bind-completed: 'yes'}}}}, spec: {{{size}, volumeName: v, resources: {{requests: {{storage: 1Gi}}}}}}}}"
    ));
    let spec = "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]";
    plane.must(
        "POST",
        "/apis/apps/v1/namespaces/default/deployments",
        &workload("Deployment", "db", Some(1), spec),
    );
    let stuck = eventually("the scheduler has had its say", || {
        let arguments = ["pending", "-ojson", "--kubeconfig", &plane.kubeconfig];
        let stuck = podberth(arguments, "").json()["stuck"][0].take();
        stuck["said"].is_string().then_some(stuck)
    });
    assert_eq!(stuck["cause"], "taint", "{stuck}");
    assert_has(text(&stuck["reason"]), "cordoned");
    assert_has(text(&stuck["reason"]), "claim \"c\" needs zone=a");
    assert_has(text(&stuck["advice"]), "uncordon");

    plane.kubectl("uncordon a", "").success();
    until("the pod is bound", || {
        plane.list("/api/v1/namespaces/default/pods")[0]["spec"]["nodeName"] == "a"
    });
}

const RULES: &str = r#"[
  {name: no-host, when: {pod: {fields: {hostNetwork: true}}}, then: {deny: no host network}},
  {name: pool, then: {nodeSelector: {pool: "$(namespace.name)"}}}]"#;

#[test]
fn each_cause_is_named_and_its_advice_cures_it() {
    let Some(plane) = ControlPlane::start().map(ControlPlane::with_controllers) else {
        return;
    };
    let mut faults: Vec<&Fault> = FAULTS.iter().collect();
    // An older API server drops device claims.
    faults.retain(|it| it.cause != "unknown" || runs_at_least(34));
    let is_silent = |fault: &Fault| ["gate", "scheduler", "unknown"].contains(&fault.cause);
    let silent = faults.iter().filter(|it| is_silent(it)).count();
    let policy = plane.scratch.write("policy.yaml", policy(RULES));
    let webhook = Webhook::start(&["--policy", &policy]);
    plane.register(&webhook.client.address, &webhook.ca);
    let ask = |arguments: &str| {
        podberth(
            arguments
                .split(' ')
                .chain(["--policy", &policy, "--kubeconfig", &plane.kubeconfig]),
            "",
        )
    };
    assert_has(ask("pending -A").success(), "Nothing is stuck.");
    for number in 0..3 {
        add_node(&plane, &format!("spare-{number}"), None);
    }
    for fault in &faults {
        stage(&plane, fault);
    }
    let fix = r#"patch sts w -n stale -p {"spec":{"template":{"spec":{"nodeSelector":null}}}}"#;
    plane.scheduled("stale", 1);
    plane.kubectl(fix, "").success();

    let mut expected: Vec<Value> = faults
        .iter()
        .map(|it| json!([it.cause, it.kind, "w", it.cause, it.stuck]))
        .collect();
    expected.sort_by_key(Value::to_string);
    let summary = |report: &Value| {
        let entry = |it: &Value| {
            json!([
                it["namespace"],
                it["kind"],
                it["name"],
                it["cause"],
                it["pods"]
            ])
        };
        let mut entries: Vec<Value> = items(&report["stuck"]).iter().map(entry).collect();
        entries.sort_by_key(Value::to_string);
        entries
    };
    let started = std::time::Instant::now();
    let report = eventually("the cluster has had its say", || {
        play_kubelet(&plane);
        let report = ask("pending -A -ojson").exits(1).json();
        let unspoken = items(&report["stuck"])
            .iter()
            .filter(|it| it["said"].is_null())
            .count();
        ((summary(&report) == expected && unspoken == silent) || started.elapsed() > PATIENCE / 2)
            .then_some(report)
    });
    assert_eq!(summary(&report), expected, "{report:#}");
    for fault in &faults {
        let entry = items(&report["stuck"])
            .iter()
            .find(|it| it["cause"] == fault.cause)
            .unwrap();
        assert_has(text(&entry["reason"]), fault.reason);
        assert_has(text(&entry["advice"]), fault.advice);
        assert_eq!(entry["said"].is_null(), is_silent(fault), "{entry}");
        let explained = ask(&format!(
            "explain {} w -n {} -ojson",
            fault.kind, fault.cause
        ))
        .json();
        assert_eq!(explained["pods"][0]["stuck"][0]["reason"], entry["reason"]);
    }
    let rule_of = |cause: &str| {
        &items(&report["stuck"])
            .iter()
            .find(|it| it["cause"] == cause)
            .unwrap()["rule"]
    };
    assert_eq!(
        [rule_of("denied"), rule_of("taint"), rule_of("size")],
        [&json!("no-host"), &json!("pool"), &Value::Null]
    );
    assert_eq!(summary(&ask("pending -n room -ojson").json()).len(), 1);
    assert_has(
        ask("pending -A -l app=other").success(),
        "Nothing is stuck.",
    );
    assert_has(
        ask("explain -l app=w -n gate").exits(1).stdout,
        "Stuck: gate",
    );
    let screen = ask("pending -A").exits(1).stdout;
    assert!(
        screen.lines().all(|line| line.chars().count() <= 120),
        "{screen}"
    );

    for fault in &faults {
        for command in fault.cure {
            plane
                .kubectl(&format!("-n {} {command}", fault.cause), "")
                .success();
        }
    }
    until("every pod is bound", || {
        play_kubelet(&plane);
        let pods = plane.list("/api/v1/pods?labelSelector=app");
        pods.len() == faults.iter().map(|it| it.replicas).sum::<usize>()
            && pods.iter().all(|pod| pod["spec"]["nodeName"].is_string())
    });
    until("nothing is stuck", || {
        ask("pending -A").stdout.contains("Nothing is stuck.")
    });
}

fn stage(plane: &ControlPlane, fault: &Fault) {
    let namespace = fault.cause;
    plane.namespace(namespace, json!({}));
    for number in 0..2 {
        add_node(plane, &format!("{namespace}-{number}"), Some(namespace));
    }
    for command in fault.setup {
        plane
            .kubectl(&format!("-n {namespace} {command}"), "")
            .success();
    }
    let mut object = workload(fault.kind, "w", Some(fault.replicas), fault.spec);
    object["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 0.into();
    plane.must(
        "POST",
        &format!(
            "/apis/apps/v1/namespaces/{namespace}/{}s",
            fault.kind.to_lowercase()
        ),
        &object,
    );
}

fn add_node(plane: &ControlPlane, name: &str, pool: Option<&str>) {
    let mut labels = json!({HOSTNAME: name});
    if let Some(pool) = pool {
        labels["pool"] = pool.into();
    }
    let room = json!({"cpu": "4", "memory": "8Gi", "pods": "20"});
    let node = json!({"metadata": {"name": name, "labels": labels}, "status": {"capacity": room, "allocatable": room}});
    plane.must("POST", "/api/v1/nodes", &node);
}

fn play_kubelet(plane: &ControlPlane) {
    for pod in plane.list("/api/v1/pods") {
        plane.play_kubelet(&pod);
    }
}
