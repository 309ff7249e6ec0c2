//! The API server's rules for budgets, and kubectl's filters. Every case drains the node `a`.

use super::sketch::*;
use crate::support::*;

#[test]
#[rustfmt::skip]
fn budgets() {
    let web = |nodes: &str| Sketch::of("a b").running("web", nodes, "");
    let no_room = |nodes: &str| Sketch::of("a b").running("web", nodes, &asks("cpu: 2"));
    check([
        ("no budget", web("a a"), "ends"),
        ("one at a time", web("a a b").budget("web", "maxUnavailable: 1"), "ends"),
        ("none at all", web("a b").budget("web", "maxUnavailable: 0"), "blocked"),
        ("as many as there are", web("a b").budget("web", "minAvailable: 2"), "blocked"),
        ("a percentage rounds up", web("a b").budget("web", "minAvailable: 51%"), "blocked"),
        ("also for maxUnavailable", web("a b").budget("web", "maxUnavailable: 1%"), "ends"),
        ("on another node", web("b").budget("web", "maxUnavailable: 0"), "ends"),
        ("used up by an unready pod", web("a b").unready("web-1").budget("web", "maxUnavailable: 1"), "blocked"),
        ("an unready pod goes if the budget is met", web("a b").unready("web-0").budget("web", "minAvailable: 1"), "ends"),
        ("and stays if it is not", web("a b").unready("web-0").budget("web", "minAvailable: 2"), "blocked"),
        ("unless that is always allowed", web("a b").unready("web-0").budget("web", "minAvailable: 2, unhealthyPodEvictionPolicy: AlwaysAllow"), "ends"),
        ("a pod that is Pending always goes", web("a b").unready("web-0").edit("web-0", "status: {phase: Pending}").budget("web", "minAvailable: 2"), "ends"),
        ("a pod under two", web("a b").budget("web", "maxUnavailable: 1").budget("web", "maxUnavailable: 2"), "blocked"),
        ("the first does not come back, so the second stays", no_room("a a b b").budget("web", "maxUnavailable: 1"), "blocked"),
        ("the last need not come back", no_room("a a b").budget("web", "maxUnavailable: 2"), "ends"),
    ], |cluster| {
        let is_blocked = !items(&cluster.ask("plan -ojson --drain a").json()["drain"]["blocked"]).is_empty();
        (if is_blocked { "blocked" } else { "ends" }).to_owned()
    });
}

#[test]
#[rustfmt::skip]
fn kubectls_filters() {
    let web = |spec: &str| Sketch::of("a b").running("web", "a", spec);
    let bare = || web("").edit("web-0", "metadata: {ownerReferences: null}");
    check([
        ("a plain pod", web(""), "1 with "),
        ("a DaemonSet's stays", Sketch::of("a b").owned("DaemonSet", "agent", "a b", "", ""), "0 with --ignore-daemonsets"),
        ("a mirror pod stays", bare().edit("web-0", "metadata: {annotations: {kubernetes.io/config.mirror: x}}"), "0 with "),
        ("one with no controller", bare(), "1 with --force"),
        ("an emptyDir", web("volumes: [{name: v, emptyDir: {}}]"), "1 with --delete-emptydir-data"),
        ("one that has ended", bare().edit("web-0", "status: {phase: Succeeded}"), "0 with "),
    ], |cluster| {
        let report = cluster.ask("plan -ojson --drain a").json();
        format!("{} with {}", report["totals"]["pods"], words(&report["drain"]["flags"]))
    });
}
