//! Splits among tenants and other webhooks. Each case has a namespace of its own, and all share one
//! cluster, with PodTolerationRestriction and the shipped account, registrations and admission policy.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, workload};
use crate::support::neighbour::{Verdict, is_ours, neighbour};
use crate::support::split::Splitter;
use crate::support::*;

const COST: &str = "controller.kubernetes.io/pod-deletion-cost";
const TEAM_RULE: &str = "{name: team, when: {namespace: {names: covered}}, then: {tolerations: [{key: team, value: a, effect: NoSchedule}]}}";

/// One namespace.
struct Tenant<'t> {
    plane: &'t ControlPlane,
    name: &'t str,
}

impl<'t> Tenant<'t> {
    fn new(split: &'t Splitter, name: &'t str) -> Self {
        split.plane.namespace(name, json!({}));
        Self {
            plane: &split.plane,
            name,
        }
    }

    fn deploy(&self, app: &str, replicas: usize, change: impl FnOnce(&mut Value)) {
        let mut deployment = workload(
            "Deployment",
            app,
            Some(replicas),
            "terminationGracePeriodSeconds: 0",
        );
        change(&mut deployment["spec"]);
        self.plane.must(
            "POST",
            &format!("/apis/apps/v1/namespaces/{}/deployments", self.name),
            &deployment,
        );
    }

    fn scale(&self, app: &str, replicas: usize) {
        let path = format!("/apis/apps/v1/namespaces/{}/deployments/{app}", self.name);
        self.plane
            .must("PATCH", &path, &json!({"spec": {"replicas": replicas}}));
    }

    fn path(&self, pod: &str) -> String {
        format!("/api/v1/namespaces/{}/pods/{pod}", self.name)
    }

    fn pods(&self, app: &str) -> Vec<Value> {
        self.plane.list(&format!(
            "/api/v1/namespaces/{}/pods?labelSelector=app%3D{app}",
            self.name
        ))
    }

    /// How many are on demand, on spot and gated, once that is all `count` of them.
    #[track_caller]
    fn counts(&self, app: &str, count: usize, gated: usize) -> [usize; 2] {
        eventually(
            &format!(
                "{count} pods of {}/{app}, with {gated} gated and the rest bound",
                self.name
            ),
            || {
                let pods = self.pods(app);
                let on = |pool: &str| {
                    pods.iter()
                        .filter(|it| {
                            it["spec"]["nodeName"]
                                .as_str()
                                .is_some_and(|node| node.starts_with(pool))
                        })
                        .count()
                };
                let waiting = pods
                    .iter()
                    .filter(|it| it["spec"]["schedulingGates"].is_array())
                    .count();
                (pods.len() == count && waiting == gated && on("") + gated == count)
                    .then(|| [on("on-demand"), on("spot")])
            },
        )
    }

    fn delete_first_on_spot(&self, app: &str) {
        let mut pods = self.pods(app);
        pods.retain(|pod| pod["metadata"]["labels"]["podberth/pool"] == "spot");
        let first = pods
            .iter()
            .max_by_key(|pod| text(&pod["metadata"]["annotations"][COST]))
            .unwrap();
        self.plane.must(
            "DELETE",
            &self.path(text(&first["metadata"]["name"])),
            &Value::Null,
        );
    }

    fn await_event(&self, part: &str) {
        until(&format!("an Event says {part}"), || {
            self.plane
                .get(&format!("/api/v1/namespaces/{}/events", self.name))
                .to_string()
                .contains(part)
        });
    }
}

#[test]
fn each_tenant_is_split_exactly_whatever_the_others_and_their_webhooks_do() {
    let Some(split) = Splitter::start(TEAM_RULE) else {
        return;
    };
    let cases: [fn(&Splitter); 9] = [
        hung_and_slow_namespaces_hold_up_nobody,
        where_every_patch_fails_later_pods_go_to_the_first_pool,
        a_stamped_release_passes_the_admission_policy,
        one_denied_pod_waits_alone,
        covered_tolerations_are_never_stored,
        copied_gates_are_lifted,
        a_pod_with_no_room_for_a_cost_goes_without,
        replacing_a_pod_moves_no_other,
        pods_that_must_not_be_divided_are_left_whole,
    ];
    concurrently(cases.len(), |number| cases[number](&split));
}

fn hung_and_slow_namespaces_hold_up_nobody(split: &Splitter) {
    // More of them than there are workers.
    let names: Vec<String> = (0..10).map(|number| format!("hung-{number}")).collect();
    let mut hooks = Vec::new();
    for name in &names {
        let tenant = Tenant::new(split, name);
        hooks.push(neighbour(&split.plane, name, |it| {
            if is_ours(it) {
                Verdict::Hang
            } else {
                Verdict::Allow
            }
        }));
        tenant.deploy("web", 2, |_| ());
    }
    let other = Tenant::new(split, "beside-hung");
    other.deploy("web", 10, |_| ());
    assert_eq!(other.counts("web", 10, 0), [3, 7]);
    Tenant {
        plane: &split.plane,
        name: "hung-0",
    }
    .counts("web", 2, 2);
    for name in &names {
        split.plane.must(
            "DELETE",
            &format!(
                "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/z-{name}"
            ),
            &Value::Null,
        );
    }
    drop(hooks);

    let slow = Tenant::new(split, "slow");
    let _hook = neighbour(&split.plane, "slow", |it| {
        std::thread::sleep(Duration::from_secs(if is_ours(it) { 2 } else { 0 }));
        Verdict::Allow
    });
    slow.deploy("web", 3, |_| ());
    assert_eq!(slow.counts("web", 3, 0), [2, 1]);
}

fn where_every_patch_fails_later_pods_go_to_the_first_pool(split: &Splitter) {
    static IS_BROKEN: AtomicBool = AtomicBool::new(true);
    let tenant = Tenant::new(split, "broken");
    let _hook = neighbour(&split.plane, "broken", |it| {
        if is_ours(it) && IS_BROKEN.load(Ordering::SeqCst) {
            Verdict::Fail
        } else {
            Verdict::Allow
        }
    });
    tenant.deploy("web", 3, |_| ());
    tenant.counts("web", 3, 3);
    let mut later = pod("later", "");
    later["metadata"]["ownerReferences"] =
        tenant.pods("web")[0]["metadata"]["ownerReferences"].clone();
    let pool_in = |namespace| {
        split.plane.dry_run(namespace, &later).unwrap()["metadata"]["labels"]["podberth/pool"]
            .take()
    };
    until("a later pod goes to the first pool", || {
        pool_in("broken") == "on-demand"
    });
    assert_eq!(pool_in("default"), Value::Null);
    assert!(
        split
            .replicas
            .iter()
            .any(|it| it.metric("podberth_split_failing_namespaces") > 0.0)
    );
    IS_BROKEN.store(false, Ordering::SeqCst);
    assert_eq!(tenant.counts("web", 3, 0), [2, 1]);
}

fn a_stamped_release_passes_the_admission_policy(split: &Splitter) {
    let tenant = Tenant::new(split, "stamped");
    let _hook = neighbour(&split.plane, "stamped", |it| {
        let user = text(&it["userInfo"]["username"]);
        Verdict::Patch(json!([
            {"op": "add", "path": "/metadata/annotations/editor", "value": user},
            {"op": "add", "path": "/metadata/labels/editor", "value": user.rsplit(':').next()},
        ]))
    });
    tenant.deploy("web", 4, |_| ());
    assert_eq!(tenant.counts("web", 4, 0), [2, 2]);
    assert_eq!(
        tenant.pods("web")[0]["metadata"]["labels"]["editor"],
        "podberth"
    );
}

fn one_denied_pod_waits_alone(split: &Splitter) {
    for code in [404, 409, 429] {
        let name = format!("denied-{code}");
        let tenant = Tenant::new(split, &name);
        let first = Mutex::new(None);
        let _hook = neighbour(&split.plane, &name, move |it| {
            if is_ours(it) && *first.lock().unwrap().get_or_insert(it["name"].clone()) == it["name"]
            {
                Verdict::Deny(code)
            } else {
                Verdict::Allow
            }
        });
        tenant.deploy("web", 6, |_| ());
        tenant.counts("web", 6, 1);
        tenant.await_event("the neighbour says no");
    }
}

fn covered_tolerations_are_never_stored(split: &Splitter) {
    let tenant = Tenant::new(split, "covered");
    for (app, own) in [
        ("wide", "{key: team, operator: Exists}"),
        (
            "narrow",
            "{key: spot, operator: Equal, value: 'yes', effect: NoSchedule}",
        ),
    ] {
        tenant.deploy(app, 10, |spec| {
            spec["template"]["spec"]["tolerations"] = json!([yaml(own)]);
            spec["template"]["spec"]["containers"][0]["resources"] =
                json!({"requests": {"cpu": "10m"}});
        });
        assert_eq!(tenant.counts(app, 10, 0), [3, 7]);
    }
    let mut bare = pod("bare", "tolerations: [{key: team, operator: Exists}]");
    bare["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "10m"}});
    bare["metadata"]["finalizers"] = json!(["example.com/hold"]);
    split.plane.must("POST", &tenant.path(""), &bare);
    split.plane.must(
        "PATCH",
        &tenant.path("bare"),
        &json!({"metadata": {"finalizers": null}}),
    );
}

fn copied_gates_are_lifted(split: &Splitter) {
    let tenant = Tenant::new(split, "copied");
    for (name, labels) in [
        ("bare", json!({})),
        (
            "labelled",
            json!({"podberth/split": "cheap", "podberth/pool": "spot"}),
        ),
    ] {
        let mut copy = pod(name, "schedulingGates: [{name: podberth/split}]");
        copy["metadata"]["labels"] = labels;
        split.plane.must("POST", &tenant.path(""), &copy);
        until("the copy is released", || {
            split.plane.get(&tenant.path(name))["spec"]["schedulingGates"].is_null()
        });
    }
}

fn a_pod_with_no_room_for_a_cost_goes_without(split: &Splitter) {
    let tenant = Tenant::new(split, "fat");
    tenant.deploy("web", 3, |spec| {
        spec["template"]["metadata"]["annotations"] = json!({"a": "x".repeat((256 << 10) - 30)});
    });
    assert_eq!(tenant.counts("web", 3, 0), [2, 1]);
}

fn replacing_a_pod_moves_no_other(split: &Splitter) {
    static RENUMBERINGS: AtomicUsize = AtomicUsize::new(0);
    let tenant = Tenant::new(split, "replaced");
    let _hook = neighbour(&split.plane, "replaced", |it| {
        // The other replica's late release names an older version, and will end in a conflict.
        let version = |object: &str| it[object]["metadata"]["resourceVersion"].clone();
        let is_current = version("object") == version("oldObject");
        if is_ours(it) && is_current && it["oldObject"]["spec"]["schedulingGates"].is_null() {
            RENUMBERINGS.fetch_add(1, Ordering::SeqCst);
            return Verdict::Deny(403);
        }
        Verdict::Allow
    });
    tenant.deploy("web", 10, |_| ());
    tenant.counts("web", 10, 0);
    tenant.delete_first_on_spot("web");
    assert_eq!(tenant.counts("web", 10, 0), [3, 7]);
    assert_eq!(RENUMBERINGS.load(Ordering::SeqCst), 0);

    // A cost that is wrong calls for a renumbering. The pod counts though that is refused.
    let name = tenant.pods("web")[0]["metadata"]["name"].take();
    split.plane.must(
        "PATCH",
        &tenant.path(text(&name)),
        &json!({"metadata": {"annotations": {COST: "1"}}}),
    );
    tenant.scale("web", 11);
    tenant.await_event("the neighbour says no");
    tenant.scale("web", 20);
    assert_eq!(tenant.counts("web", 20, 0), [6, 14]);
}

fn pods_that_must_not_be_divided_are_left_whole(split: &Splitter) {
    let tenant = Tenant::new(split, "whole");
    let copied = |app| json!({"app": app, "podberth/split": "cheap", "podberth/pool": "spot"});
    tenant.deploy("selected", 2, |spec| {
        spec["selector"]["matchLabels"] = copied("selected");
        spec["template"]["metadata"]["labels"] = copied("selected");
    });
    tenant.deploy("labelled", 10, |spec| {
        spec["template"]["metadata"]["labels"] = copied("labelled")
    });
    tenant.deploy("together", 6, |spec| {
        let term = json!({"topologyKey": "capacity", "labelSelector": {"matchLabels": {"app": "together"}}});
        spec["template"]["spec"]["affinity"] = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    });
    assert_eq!(tenant.counts("labelled", 10, 0), [3, 7]);
    assert_eq!(tenant.counts("together", 6, 0), [6, 0]);
    assert_eq!(tenant.counts("selected", 2, 0), [2, 0]);
}

#[test]
fn pods_count_through_a_renaming_and_a_controller_that_releases_nothing_says_so() {
    let Some(mut split) = Splitter::start("") else {
        return;
    };
    split.deploy("web", 2);
    split.settled("web", 2);
    let renamed = read(&split.policy)
        .replace("cheap", "cheaper")
        .replace("name: on-demand", "name: firm");
    std::fs::write(&split.policy, renamed).unwrap();
    split.replace_a_replica();
    split.replace_a_replica();
    split.scale("web", 4);
    split.settled("web", 4);

    let _hook = neighbour(&split.plane, "default", |it| {
        if is_ours(it) {
            Verdict::Fail
        } else {
            Verdict::Allow
        }
    });
    split.scale("web", 8);
    until("a replica is not ready", || {
        split
            .replicas
            .iter()
            .any(|it| it.metric("podberth_split_ready") == 0.0)
    });
}
