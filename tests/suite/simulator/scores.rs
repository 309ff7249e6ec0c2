//! Each score, by the nodes that come out best, and the choice of victims.

use super::sketch::*;

fn best((cluster, spec): (Sketch, impl AsRef<str>)) -> String {
    words(&cluster.explain(&new_pod(&format!("spec: {{{}}}", spec.as_ref())))["bestNodes"])
}

#[test]
#[rustfmt::skip]
fn resources_taints_node_affinity_and_images() {
    let nodes = || Sketch::of("a b c");
    let soft = |keys: &[&str]| format!("spec: {{taints: [{}]}}", Vec::from_iter(keys.iter().map(|it| format!("{{key: {it}, effect: PreferNoSchedule}}"))).join(", "));
    let tainted = || nodes().edit("a", &soft(&["x", "y"])).edit("b", &soft(&["x"])).edit("c", &soft(&["y"]));
    let prefers = |zones: &str, weight: usize| format!("{{weight: {weight}, preference: {{matchExpressions: [{{key: ZONE, operator: In, values: [{zones}]}}]}}}}");
    let affinity = |terms: [String; 2]| format!("affinity: {{nodeAffinity: {{PREFERRED: [{}]}}}}", terms.join(", "));
    let image = |name: &str, bytes: usize| nodes().edit("b", &format!("status: {{images: [{{names: ['{name}'], sizeBytes: {bytes}}}]}}"));
    check([
        ("equal nodes tie", (nodes(), asks("cpu: 1")), "a b c"),
        ("the emptiest", (nodes().running("x", "a b", &asks("cpu: 1, memory: 2Gi")), asks("cpu: 1")), "c"),
        ("the largest", (nodes().edit("b", "status: {allocatable: {cpu: 8, memory: 16Gi}}"), asks("cpu: 1, memory: 2Gi")), "b"),
        ("a pod with no request still weighs", (nodes().running("x", "a a c", ""), String::new()), "b"),
        ("the better balance", (Sketch::of("a b").running("x", "a", &asks("cpu: 2, memory: 0")).running("y", "b", &asks("cpu: 0, memory: 4Gi")), asks("cpu: 1, memory: 0")), "b"),
        ("the fewest soft taints", (tainted(), String::new()), "b c"),
        ("that it does not tolerate", (tainted(), "tolerations: [{key: y, operator: Exists}]".to_owned()), "c"),
        ("the heavier preference", (nodes(), affinity([prefers("a", 5), prefers("b", 6)])), "b"),
        ("preferences add up", (nodes(), affinity([prefers("a, b", 5), prefers("b, c", 5)])), "b"),
        ("a soft taint outweighs any preference", (nodes().edit("b", &soft(&["x"])), affinity([prefers("b", 100), prefers("x", 1)])), "a c"),
        ("a large image, with the tag that is implied", (image("a:latest", 900_000_000), String::new()), "b"),
        ("a small one counts for nothing", (image("a:latest", 20_000_000), String::new()), "a b c"),
        ("nor does another tag", (image("a:1", 900_000_000), String::new()), "a b c"),
    ], best);
}

#[test]
#[rustfmt::skip]
fn spreads_and_pod_affinity() {
    // Residents that weigh nothing leave these scores alone to decide.
    let light = asks("cpu: 0, memory: 0");
    let with = |app: &str, nodes: &str, spec: &str| Sketch::of("a1 a2 b1").running(app, nodes, &format!("{light}, {spec}"));
    let spread = |key: &str| format!("topologySpreadConstraints: [{{maxSkew: 1, topologyKey: {key}, whenUnsatisfiable: ScheduleAnyway, labelSelector: {{matchLabels: {{app: web}}}}}}]");
    let term = |key: &str, app: &str| format!("{{topologyKey: {key}, labelSelector: {{matchLabels: {{app: {app}}}}}}}");
    let prefers = |kind: &str, key: &str, app: &str| format!("affinity: {{{kind}: {{PREFERRED: [{{weight: 5, podAffinityTerm: {}}}]}}}}", term(key, app));
    let served = |app: &str| with("web", "a1", "").with("v1", "Service", "s", &format!("spec: {{selector: {{app: {app}}}}}"));
    check([
        ("the emptier zone", (with("web", "a1", ""), spread("ZONE")), "b1"),
        ("the emptier nodes", (with("web", "a1", ""), spread("HOST")), "a2 b1"),
        ("a node without the key is the worst", (with("web", "a1", "").edit("b1", "metadata: {labels: {ZONE: null}}"), spread("ZONE")), "a1 a2"),
        ("a Service gives the default spread", (served("web"), String::new()), "b1"),
        ("another's Service does not", (served("db"), String::new()), "a1 a2 b1"),
        ("near the most", (with("db", "a1 a2 b1", ""), prefers("podAffinity", "ZONE", "db")), "a1 a2"),
        ("away from them", (with("db", "a1 b1", ""), prefers("podAntiAffinity", "HOST", "db")), "a2"),
        ("another's preference counts too", (with("db", "a1", &prefers("podAntiAffinity", "ZONE", "web")), String::new()), "b1"),
        ("and so does its requirement", (with("db", "a2", &format!("affinity: {{podAffinity: {{REQUIRED: [{}]}}}}", term("HOST", "web"))), String::new()), "a2"),
    ], best);
}

#[test]
#[rustfmt::skip]
fn preemption() {
    let sized = |cpus: usize, priority: i64| format!("{}, priority: {priority}", asks(&format!("cpu: {cpus}")));
    let full = |a: i64, b: i64| Sketch::of("a b").running("x", "a", &sized(4, a)).running("y", "b", &sized(4, b));
    let halves = Sketch::of("a").running("x", "a", &sized(2, 1)).running("y", "a", &sized(2, 2));
    check([
        ("the lowest victim", (full(2, 1), ""), "new: preempts Deployment shop/y; y: 1 noRoom room"),
        ("none of its own priority", (full(10, 10), ""), "new: 1 noRoom room"),
        ("a class that never does", (full(1, 1), "preemptionPolicy: Never"), "new: 1 noRoom room"),
        ("no more than it needs", (halves, ""), "new: preempts Deployment shop/x; x: 1 noRoom room"),
        ("a budget steers it", (full(1, 1).budget("x", "minAvailable: 1"), ""), "new: preempts Deployment shop/y; y: 1 noRoom room"),
        ("and does not stop it", (full(10, 1).budget("y", "minAvailable: 1"), ""), "new: preempts Deployment shop/y; y: 1 noRoom room"),
        ("a victim that finds room", (full(10, 10).with("v1", "Node", "c", "status: {allocatable: {cpu: 2, pods: 9}}").running("z", "c", &sized(1, 0)).edit("a", "status: {allocatable: {cpu: 5}}"), ""), "new: preempts Deployment shop/z"),
    ], |(cluster, class)| {
        let cluster = cluster.with("scheduling.k8s.io/v1", "PriorityClass", "high", &format!("value: 10, {class}"));
        let new = manifest("Deployment", "new", 1, &(asks("cpu: 2") + ", priorityClassName: high"), "");
        troubles(&cluster.ask_about("plan -ojson", &new).json())
    });
}
