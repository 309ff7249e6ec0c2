//! Losses, upgrades, scaling, and the advice on nodes.

use super::sketch::*;
use crate::support::*;

const BY_ZONE: &str = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]";

/// Its troubles, and then each of the scenario's lists that is not empty.
fn outcome((cluster, flags): (Sketch, &str)) -> String {
    let report = cluster.ask(&format!("plan -ojson {flags}")).json();
    let mut parts = Vec::from_iter(Some(troubles(&report)).filter(|it| !it.is_empty()));
    for path in ["/loss/down", "/interrupted", "/waits", "/upgrade/stuckAt"] {
        if let Some(list) = report.pointer(path).filter(|it| !items(it).is_empty()) {
            parts.push(format!(
                "{} {}",
                path.rsplit('/').next().unwrap(),
                words(list)
            ));
        }
    }
    for needed in items(&report["nodesNeeded"]) {
        parts.push(format!(
            "add {} like {}",
            needed["count"],
            text(&needed["like"])
        ));
    }
    parts.join("; ")
}

#[test]
#[rustfmt::skip]
fn a_loss_is_no_drain() {
    let nodes = || Sketch::of("a b");
    let spread = || nodes().running("web", "a b", BY_ZONE);
    let on_spot = |cluster: Sketch| cluster.edit("a", "metadata: {labels: {karpenter.sh/capacity-type: spot}}");
    let waits = "spec: {nodeName: null}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}";
    let with_two_waiting = || nodes().running("web", "a b a b", &asks("cpu: 3")).edit("web-2", waits).edit("web-3", waits);
    let patient = "spec: {podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}}";
    check([
        ("no budget applies", (nodes().running("web", "a b", "").budget("web", "maxUnavailable: 0"), "--lose a"), ""),
        ("its only pod", (nodes().running("web", "a", ""), "--lose a"), "interrupted web"),
        ("with no room for it", (nodes().running("web", "a", &asks("cpu: 3")).running("x", "b", &asks("cpu: 3")), "--lose a"), "web: 1 noRoom room; down web; add 1 like a"),
        ("the dead node's zone still counts", (spread(), "--lose a"), "web: 1 noRoom spread; add 1 like a"),
        ("and no node can be added to a dead zone", (spread(), "--lose topology.kubernetes.io/zone=a"), "web: 1 noRoom spread"),
        ("a spot node's Node goes", (on_spot(spread()), "--lose a"), ""),
        ("its pods that wait today take the first new nodes", (with_two_waiting(), "--lose a"), "web: 1 noRoom room; add 3 like a"),
        ("a StatefulSet waits for that", (nodes().owned("StatefulSet", "db", "a b", "", ""), "--lose a"), "waits db"),
        ("so does a Job with a failure policy", (nodes().owned("Job", "etl", "a", "", patient), "--lose a"), "waits etl"),
        ("a pod that tolerates it for ever", (nodes().running("web", "a b", "tolerations: [{operator: Exists}]"), "--lose a"), "web: 1 noNode controller"),
    ], outcome);
}

#[test]
#[rustfmt::skip]
fn an_upgrade_goes_a_step_at_a_time() {
    let full = || Sketch::of("a1 a2").running("web", "a1 a2", &asks("cpu: 3"));
    let scratch = Scratch::new();
    let smaller = scratch.write("node.json", stored::node("small", 2).to_string());
    let (all, to_smaller) = ("--upgrade kubernetes.io/hostname", format!("--upgrade topology.kubernetes.io/zone=a --to {smaller}"));
    let all = &format!("{all}!=none");
    let no_surge = &format!("{all} --surge 0 --unavailable 1");
    check([
        ("a surge node makes the room", (full().budget("web", "maxUnavailable: 1"), &**all), ""),
        ("with none, a pod waits for the new node", (full(), no_surge), ""),
        ("a budget that allows nothing", (full().budget("web", "minAvailable: 2"), all), "stuckAt a1 a2"),
        ("nodes that are too small", (full(), &to_smaller), "web: 2 noNode size; add 2 like a1"),
    ], outcome);
}

#[test]
#[rustfmt::skip]
fn scaling_and_adding() {
    let web = || Sketch::of("a1 a2").running("web", "a1 a2", &asks("cpu: 2"));
    let scaler = "spec: {minReplicas: 1, maxReplicas: 7, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}";
    let with_agent = || web().owned("DaemonSet", "agent", "a1 a2", &asks("cpu: 1"), "");
    check([
        ("to what fits", (web(), "--scale deploy/web=4"), ""),
        ("beyond it", (web(), "--scale deploy/web=8"), "web: 4 noRoom room; add 2 like a1"),
        ("with those nodes", (web(), "--scale deploy/web=8 --add a1=2"), ""),
        ("with one fewer", (web(), "--scale deploy/web=8 --add a1=1"), "web: 2 noRoom room; add 1 like a1"),
        ("a new node has its DaemonSet's pod", (with_agent(), "--scale deploy/web=5"), "web: 3 noRoom room; add 3 like a1"),
        ("one that is added too", (with_agent(), "--scale deploy/web=5 --add a1=2"), "web: 1 noRoom room; add 1 like a1"),
        ("every HPA at its most", (web().with("autoscaling/v2", "HorizontalPodAutoscaler", "h", scaler), "--scale hpa-max"), "web: 3 noRoom room; add 2 like a1"),
        ("and a loss besides", (web(), "--scale deploy/web=4 --lose a2"), "web: 2 noRoom room; add 1 like a1"),
    ], outcome);
}

#[test]
fn a_mix_that_fits_in_most_orders_is_at_risk_and_the_report_is_the_same_each_time() {
    let cluster = Sketch::of("a b c")
        .running("large", "c", &asks("cpu: 3"))
        .running("small", "c c", &asks("cpu: 500m"))
        .running("rest", "a", &asks("cpu: 1"))
        .running("more", "b", &asks("cpu: 3"));
    let output = cluster.ask("plan -ojson --drain c").exits(1);
    let report = output.json();
    let short_in = items(&report["workloads"])
        .iter()
        .filter_map(|it| it["shortIn"].as_u64())
        .max()
        .unwrap();
    assert!(
        report["runs"] == 100 && (1..100).contains(&short_in),
        "{report}"
    );
    assert_eq!(cluster.ask("plan -ojson --drain c").stdout, output.stdout);
}

#[test]
fn bad_flags_name_their_cause() {
    for (flags, cause) in [
        ("--lose c", "no node is named"),
        ("--scale deploy/api=2", "there is no Deployment"),
        ("--scale deploy/web=-1", "--scale"),
        ("--add a=many", "--add"),
        ("--upgrade a --surge 0", "--surge"),
        ("--surge 2", "--upgrade"),
    ] {
        assert_has(
            Sketch::of("a b")
                .running("web", "a", "")
                .ask(&format!("plan {flags}"))
                .exits(2)
                .stderr,
            cause,
        );
    }
}
