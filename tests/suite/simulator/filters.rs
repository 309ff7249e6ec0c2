//! Each filter, by how many copies of a pod fit. A pod asks for 1 CPU unless its case says otherwise, so a node takes 4.

use super::sketch::*;

fn headroom((cluster, spec): (Sketch, impl AsRef<str>)) -> String {
    let pod = new_pod(&format!("spec: {{{}}}", asks("cpu: 1")));
    cluster.explain(&merged(pod, &format!("spec: {{{}}}", spec.as_ref())))["headroom"].to_string()
}

#[test]
#[rustfmt::skip]
fn node_resources_fit() {
    let one = || Sketch::of("a");
    let init = |more: &str| format!("initContainers: [{{name: i, image: i, resources: {{requests: {{cpu: 3}}}}{more}}}]");
    let has = |resource: &str| one().edit("a", &format!("status: {{allocatable: {{{resource}}}}}"));
    check([
        ("exactly what is left", (one().running("x", "a", &asks("cpu: 3")), String::new()), "1"),
        ("a thousandth too much", (one().running("x", "a", &asks("cpu: 3001m")), String::new()), "0"),
        ("memory is the scarcer", (one(), asks("cpu: 1, memory: 3Gi")), "2"),
        ("the largest init container counts alone", (has("cpu: 7"), init("")), "2"),
        ("a sidecar adds to the containers", (has("cpu: 7"), init(", restartPolicy: Always")), "1"),
        ("overhead adds", (one(), "overhead: {cpu: 1}".to_owned()), "2"),
        ("the pod's own request stands for its containers'", (one(), "resources: {requests: {cpu: 2}}".to_owned()), "2"),
        ("a limit with no request is one", (one(), "containers: [{name: a, resources: {limits: {cpu: 2}}}]".to_owned()), "2"),
        ("a pod with no request needs a slot", (has("pods: 3").running("x", "a", ""), asks("")), "2"),
        ("an overcommitted resource that it does not ask for", (one().running("x", "a", &asks("memory: 9Gi")), String::new()), "4"),
        ("an extended resource", (has("example.com/a: 5"), asks("example.com/a: 2")), "2"),
        ("one that the node lacks", (one(), asks("example.com/a: 1")), "0"),
        ("a pod that has ended holds nothing", (one().running("x", "a", &asks("cpu: 3")).edit("x-0", "status: {phase: Succeeded}"), String::new()), "4"),
        ("one that is stopping still does", (one().running("x", "a", &asks("cpu: 3")).edit("x-0", "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}"), String::new()), "1"),
    ], headroom);
}

#[test]
#[rustfmt::skip]
fn taints_cordons_and_names() {
    let tainted = |effect: &str| Sketch::of("a b").edit("a", &format!("spec: {{taints: [{{key: k, value: v, effect: {effect}}}]}}"));
    let cordoned = || Sketch::of("a b").edit("a", "spec: {unschedulable: true}");
    check([
        ("no toleration", (tainted("NoSchedule"), ""), "4"),
        ("NoExecute keeps new pods off too", (tainted("NoExecute"), ""), "4"),
        ("PreferNoSchedule is only a score", (tainted("PreferNoSchedule"), ""), "8"),
        ("another value", (tainted("NoSchedule"), "tolerations: [{key: k, value: w}]"), "4"),
        ("another effect", (tainted("NoSchedule"), "tolerations: [{key: k, value: v, effect: NoExecute}]"), "4"),
        ("no effect is every effect", (tainted("NoSchedule"), "tolerations: [{key: k, value: v}]"), "8"),
        ("no key is every key", (tainted("NoSchedule"), "tolerations: [{operator: Exists}]"), "8"),
        ("a cordon", (cordoned(), ""), "4"),
        ("a cordon that is tolerated", (cordoned(), "tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists}]"), "8"),
        ("a node by name", (Sketch::of("a b"), "nodeName: b"), "4"),
        ("a name that no node has", (Sketch::of("a b"), "nodeName: c"), "0"),
    ], headroom);
}

#[test]
#[rustfmt::skip]
fn node_affinity() {
    let nodes = || Sketch::of("a b c").edit("a", "metadata: {labels: {rank: '5'}}").edit("b", "metadata: {labels: {rank: high}}");
    let terms = |terms: &str| format!("affinity: {{nodeAffinity: {{REQUIRED: {{nodeSelectorTerms: [{terms}]}}}}}}");
    let needs = |need: &str| terms(&format!("{{matchExpressions: [{need}]}}"));
    let (in_a, in_b) = ("{key: ZONE, operator: In, values: [a]}", "{key: ZONE, operator: In, values: [b]}");
    check([
        ("a selector", (nodes(), "nodeSelector: {rank: high}".to_owned()), "4"),
        ("NotIn takes a node without the label", (nodes(), needs("{key: rank, operator: NotIn, values: [high]}")), "8"),
        ("Gt passes over what is no number", (nodes(), needs("{key: rank, operator: Gt, values: ['4']}")), "4"),
        ("Lt is strict", (nodes(), needs("{key: rank, operator: Lt, values: ['5']}")), "0"),
        ("one term needs all of its parts", (nodes(), needs(&format!("{in_a}, {in_b}"))), "0"),
        ("any term will do", (nodes(), terms(&format!("{{matchExpressions: [{in_a}]}}, {{matchExpressions: [{in_b}]}}"))), "8"),
        ("an empty term matches nothing", (nodes(), terms("{}")), "0"),
        ("a field", (nodes(), terms("{matchFields: [{key: metadata.name, operator: NotIn, values: [a]}]}")), "8"),
        ("a selector and a term must both hold", (nodes(), needs(in_a) + ", nodeSelector: {rank: high}"), "0"),
    ], headroom);
}

#[test]
#[rustfmt::skip]
fn node_ports() {
    let port = |port: &str| format!("containers: [{{name: a, resources: {{requests: {{cpu: 1}}}}, ports: [{{containerPort: 80, {port}}}]}}]");
    let beside = |own: &str| Sketch::of("a b").running("x", "a", &port(own));
    check([
        ("the same port", (beside("hostPort: 80"), port("hostPort: 80")), "1"),
        ("another port", (beside("hostPort: 81"), port("hostPort: 80")), "2"),
        ("another protocol", (beside("hostPort: 80, protocol: UDP"), port("hostPort: 80")), "2"),
        ("another address", (beside("hostPort: 80, hostIP: 10.0.0.1"), port("hostPort: 80, hostIP: 10.0.0.2")), "2"),
        ("one address and all", (beside("hostPort: 80, hostIP: 10.0.0.1"), port("hostPort: 80, hostIP: 0.0.0.0")), "1"),
        ("the host's network makes every port a host port", (beside("hostPort: 80"), port("name: p") + ", hostNetwork: true"), "1"),
    ], headroom);
}

#[test]
#[rustfmt::skip]
fn inter_pod_affinity() {
    let term = |kind: &str, key: &str, app: &str, more: &str| format!("affinity: {{{kind}: {{REQUIRED: [{{topologyKey: {key}, labelSelector: {{matchLabels: {{app: {app}}}}}, {more}}}]}}}}");
    let (near, apart) = (|key, app| term("podAffinity", key, app, ""), |key, app| term("podAntiAffinity", key, app, ""));
    let nodes = || Sketch::of("a1 a2 b1");
    let with_db = || nodes().running("db", "a1", "");
    check([
        ("beside another, by node", (with_db(), near("HOST", "db")), "4"),
        ("beside another, by zone", (with_db(), near("ZONE", "db")), "8"),
        ("beside one that is nowhere", (nodes(), near("ZONE", "db")), "0"),
        ("beside one in another namespace", (with_db(), term("podAffinity", "ZONE", "db", "namespaces: [other]")), "0"),
        ("the first of its own sort may go anywhere", (nodes(), near("ZONE", "web")), "8"),
        ("but not to a node without the key", (nodes(), near("rack", "web")), "0"),
        ("apart from its own sort, by node", (nodes(), apart("HOST", "web")), "3"),
        ("apart from its own sort, by zone", (nodes(), apart("ZONE", "web")), "2"),
        ("apart by a key that no node has", (nodes(), apart("rack", "web")), "12"),
        ("another keeps apart from it", (nodes().running("db", "a1", &apart("ZONE", "web")), String::new()), "4"),
    ], headroom);
}

#[test]
#[rustfmt::skip]
fn pod_topology_spread() {
    let spread = |more: &str| format!("topologySpreadConstraints: [{{topologyKey: ZONE, whenUnsatisfiable: DoNotSchedule, labelSelector: {{matchLabels: {{app: web}}}}, {more}}}]");
    let nodes = || Sketch::of("a1 a2 b1");
    let tainted = || nodes().edit("b1", "spec: {taints: [{key: k, effect: NoSchedule}]}");
    let in_a = ", nodeSelector: {ZONE: a}";
    check([
        ("the smallest zone sets the pace", (nodes(), spread("maxSkew: 1")), "9"),
        ("a wider skew", (nodes(), spread("maxSkew: 3")), "11"),
        ("its pods that run count", (nodes().running("web", "a1 a1 a2", ""), spread("maxSkew: 1")), "6"),
        ("a tainted zone counts", (tainted(), spread("maxSkew: 1")), "1"),
        ("unless taints are honoured", (tainted(), spread("maxSkew: 1, nodeTaintsPolicy: Honor")), "8"),
        ("a zone that its selector rules out does not", (nodes(), spread("maxSkew: 1") + in_a), "8"),
        ("unless that is ignored", (nodes(), spread("maxSkew: 1, nodeAffinityPolicy: Ignore") + in_a), "1"),
        ("too few domains", (nodes(), spread("maxSkew: 2, minDomains: 3")), "4"),
        ("a node without the key is out", (nodes().edit("b1", "metadata: {labels: {ZONE: null}}"), spread("maxSkew: 1")), "8"),
    ], headroom);
}

#[test]
#[rustfmt::skip]
fn volumes() {
    let uses = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]";
    let claim = |cluster: Sketch, patch: &str| cluster.with("v1", "PersistentVolumeClaim", "data", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}").edit("data", patch);
    let bound = |mode: &str, volume: &str| {
        let patch = format!("metadata: {{annotations: {{pv.kubernetes.io/bind-completed: 'yes'}}}}, spec: {{volumeName: pv, accessModes: [{mode}]}}, status: {{phase: Bound}}");
        claim(Sketch::of("a b"), &patch).with("v1", "PersistentVolume", "pv", volume)
    };
    let on_a = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: HOST, operator: In, values: [a]}]}]}}";
    let class = |more: &str| claim(Sketch::of("a b"), "spec: {storageClassName: fast}, status: {phase: Pending}").with("storage.k8s.io/v1", "StorageClass", "fast", &format!("volumeBindingMode: WaitForFirstConsumer, {more}"));
    let local = |size: &str| class("provisioner: kubernetes.io/no-provisioner").with("v1", "PersistentVolume", "pv", &format!("spec: {{storageClassName: fast, accessModes: [ReadWriteOnce], capacity: {{storage: {size}}}, {on_a}}}"));
    let capacity = |size: &str| class("provisioner: d").with("storage.k8s.io/v1", "CSIDriver", "d", "spec: {storageCapacity: true}")
        .with("storage.k8s.io/v1", "CSIStorageCapacity", "c", &format!("storageClassName: fast, capacity: {size}, nodeTopology: {{matchLabels: {{HOST: a}}}}"));
    let limited = bound("ReadWriteOnce", "spec: {csi: {driver: d, volumeHandle: h}}").with("storage.k8s.io/v1", "CSINode", "a", "spec: {drivers: [{name: d, allocatable: {count: 0}}]}");
    check([
        ("a volume's affinity", (bound("ReadWriteOnce", &format!("spec: {{{on_a}}}")), uses), "4"),
        ("a volume's zone", (bound("ReadWriteOnce", "metadata: {labels: {ZONE: b}}"), uses), "4"),
        ("a volume in two zones", (bound("ReadWriteOnce", "metadata: {labels: {ZONE: a__b}}"), uses), "8"),
        ("a claim for one pod", (bound("ReadWriteOncePod", ""), uses), "1"),
        ("that another has", (bound("ReadWriteOncePod", "").running("x", "a", uses), uses), "0"),
        ("a node that can attach no more", (limited, uses), "4"),
        ("a class for one zone", (class("provisioner: d, allowedTopologies: [{matchLabelExpressions: [{key: ZONE, values: [b]}]}]"), uses), "4"),
        ("a free local volume", (local("5Gi"), uses), "1"),
        ("one that is too small", (local("4Gi"), uses), "0"),
        ("capacity for it", (capacity("6Gi"), uses), "1"),
        ("too little capacity", (capacity("4Gi"), uses), "0"),
    ], headroom);
}
