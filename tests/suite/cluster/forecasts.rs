//! `plan` against the real controllers and scheduler: before any pod exists, and across a change of policy.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::scenery::{self, Play};
use crate::support::control_plane::ControlPlane;
use crate::support::dice::Dice;
use crate::support::webhook::Webhook;
use crate::support::*;

/// What became, or will become, of a workload.
#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Denied,
    /// With the number of pods that have no node.
    Waiting(u64),
    Running,
}

impl End {
    fn waiting(self) -> Option<u64> {
        match self {
            Self::Denied => None,
            Self::Waiting(pods) => Some(pods),
            Self::Running => Some(0),
        }
    }
}

type Ends = BTreeMap<String, End>;

#[test]
fn two_hundred_workloads_end_as_plan_says() {
    compare(1, 200);
}

pub fn compare(seed: u64, count: usize) {
    let Some(plane) = ControlPlane::start().map(ControlPlane::with_controllers) else {
        return;
    };
    let mut dice = Dice(seed);
    scenery::build_cluster(&plane, &mut dice);
    let plays: Vec<Play> = (0..count)
        .map(|number| scenery::stage(&plane, &mut dice, number))
        .collect();
    let served = plane
        .scratch
        .write("served.yaml", scenery::rules(&mut dice, &plays));
    let plan = |policy: &str, input: &[&str], stdin: String| {
        podberth(
            [
                "plan",
                "-ojson",
                "--policy",
                policy,
                "--kubeconfig",
                &plane.kubeconfig,
            ]
            .iter()
            .chain(input),
            stdin,
        )
        .json()
    };
    let report = plan(
        &served,
        &["-"],
        json!(plays.iter().map(|play| &play.object).collect::<Vec<_>>()).to_string(),
    );
    let webhook = Webhook::start(&["--receipts", "--policy", &served]);
    plane.register(&webhook.client.address, &webhook.ca);
    let all: Vec<&Play> = plays.iter().collect();
    let ends = create_and_compare(&plane, &all, &report);
    let number_of =
        |is_counted: fn(&End) -> bool| ends.values().filter(|end| is_counted(end)).count();
    let (denied, running) = (
        number_of(|end| *end == End::Denied),
        number_of(|end| *end == End::Running),
    );
    assert!(
        denied > count / 30 && running > count / 4 && running < count * 3 / 4,
        "{denied} {running}"
    );

    // Now the policy changes under running pods. Bare pods and Jobs are not restarted.
    let next = scenery::rules(&mut dice, &plays);
    let report = plan(
        &plane.scratch.write("next.yaml", &next),
        &["-A"],
        String::new(),
    );
    let before = pods_by_namespace(&plane);
    plane.scratch.write("served.yaml", next);
    webhook.await_log("reloaded the policy");
    let restarted: Vec<&Play> = plays
        .iter()
        .filter(|play| play.object["apiVersion"] == "apps/v1")
        .collect();
    for resource in [
        "apis/apps/v1/deployments",
        "apis/apps/v1/replicasets",
        "apis/apps/v1/statefulsets",
        "apis/apps/v1/daemonsets",
        "apis/apps/v1/controllerrevisions",
        "api/v1/pods",
    ] {
        let (group, plural) = resource.rsplit_once('/').unwrap();
        for Play { namespace, .. } in &restarted {
            plane.must(
                "DELETE",
                &format!("/{group}/namespaces/{namespace}/{plural}?gracePeriodSeconds=0"),
                &Value::Null,
            );
        }
    }
    let ends = create_and_compare(&plane, &restarted, &report);
    let moved = compare_moves(&plane, &ends, &before, &report);
    assert!(moved > 10, "{moved}");
    println!(
        "seed {seed}: {count} workloads, of which {denied} were denied and {running} ran; {} restarted, and {moved} pods had to move",
        ends.len()
    );
}

fn rows<'r>(report: &'r Value, namespace: &'r str) -> impl Iterator<Item = &'r Value> {
    items(&report["workloads"])
        .iter()
        .filter(move |row| row["namespace"] == namespace)
}

fn pods_by_namespace(plane: &ControlPlane) -> BTreeMap<String, Vec<Value>> {
    let mut pods: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    for pod in plane.list("/api/v1/pods") {
        pods.entry(text(&pod["metadata"]["namespace"]).to_owned())
            .or_default()
            .push(pod);
    }
    pods
}

fn predicted(report: &Value, namespace: &str) -> End {
    if rows(report, namespace).any(|row| row["outcome"] == "denied") {
        return End::Denied;
    }
    let waiting = |row: &Value| {
        row[if row["outcome"] == "noNode" {
            "pods"
        } else {
            "noRoom"
        }]
        .as_u64()
        .unwrap()
    };
    match rows(report, namespace).map(waiting).sum() {
        0 => End::Running,
        pods => End::Waiting(pods),
    }
}

fn create_and_compare(plane: &ControlPlane, plays: &[&Play], report: &Value) -> Ends {
    let since = plane.get("/api/v1/namespaces?limit=1")["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    for Play { namespace, object } in plays {
        let root = if object["kind"] == "Pod" {
            "api"
        } else {
            "apis"
        };
        plane.call(
            "POST",
            &format!(
                "/{root}/{}/namespaces/{namespace}/{}s",
                text(&object["apiVersion"]),
                text(&object["kind"]).to_lowercase()
            ),
            object,
        );
    }
    // The same twice over, since the scheduler tries a pod again.
    let (deadline, mut last) = (Instant::now() + 3 * PATIENCE, None);
    let ends = loop {
        std::thread::sleep(Duration::from_secs(3));
        let ends = observe(plane, plays, since);
        if ends.len() == plays.len() && last.as_ref() == Some(&ends) || Instant::now() > deadline {
            break ends;
        }
        last = Some(ends);
    };
    let mut wrong = Vec::new();
    for Play { namespace, object } in plays {
        let (said, real) = (predicted(report, namespace), ends.get(namespace).copied());
        let total = |field: &str| -> u64 {
            rows(report, namespace)
                .map(|row| row[field].as_u64().unwrap())
                .sum()
        };
        let at_risk = total("atRisk");
        // Pods that are placed unlike can take each other's room. `noRoom` is then what one order leaves over.
        let placements: BTreeSet<String> = rows(report, namespace)
            .map(|row| row["details"].to_string())
            .collect();
        let agrees = match (said.waiting(), real.and_then(End::waiting)) {
            (Some(said), Some(real)) if at_risk > 0 => real <= said + at_risk,
            (Some(said), Some(real)) if placements.len() > 1 => {
                (said - total("noRoom")..=said).contains(&real)
            }
            _ => Some(said) == real,
        };
        if !agrees {
            let pods = plane.list(&format!("/api/v1/namespaces/{namespace}/pods"));
            let conditions: Vec<_> = pods
                .iter()
                .map(|pod| &pod["status"]["conditions"][0]["message"])
                .collect();
            wrong.push(format!(
                "{namespace}: said {said:?}, got {real:?}\n{object}\n{}\n{conditions:?}",
                json!(rows(report, namespace).collect::<Vec<_>>())
            ));
        }
    }
    assert!(
        wrong.is_empty(),
        "{} are wrong\n{}",
        wrong.len(),
        wrong.join("\n\n")
    );
    ends
}

/// Of those that have come to rest. Events up to the version `since` are of earlier workloads.
fn observe(plane: &ControlPlane, plays: &[&Play], since: u64) -> Ends {
    let (pods, claims) = (
        pods_by_namespace(plane),
        plane.list("/api/v1/persistentvolumeclaims"),
    );
    let mut refusals = plane.list("/api/v1/events?fieldSelector=reason%3DFailedCreate");
    refusals.retain(|event| {
        text(&event["message"]).contains("forbidden") || text(&event["message"]).contains("denied")
    });
    refusals.retain(|event| {
        text(&event["metadata"]["resourceVersion"])
            .parse::<u64>()
            .unwrap()
            > since
    });
    let daemons = plane.list("/apis/apps/v1/daemonsets");
    let mut ends = Ends::new();
    for Play { namespace, object } in plays {
        let is_its = |other: &&Value| other["metadata"]["namespace"] == **namespace;
        let own = pods.get(namespace).map_or(&[][..], Vec::as_slice);
        let wanted = match daemons.iter().find(is_its) {
            Some(set) => set["status"]["desiredNumberScheduled"]
                .as_u64()
                .filter(|_| set["status"]["observedGeneration"] == 1),
            None => object["spec"]["replicas"]
                .as_u64()
                .or(object["spec"]["completions"].as_u64())
                .or(Some(1)),
        };
        // Nobody makes the volume here, so the scheduler gets no further than choosing a node for it.
        let awaits_volume = claims.iter().filter(is_its).any(|claim| {
            claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string()
        });
        if wanted == Some(0) && would_be_refused(plane, namespace, object) {
            ends.insert(namespace.clone(), End::Denied);
        } else if Some(own.len() as u64) != wanted {
            if object["kind"] == "Pod" || refusals.iter().any(|event| is_its(&event)) {
                ends.insert(namespace.clone(), End::Denied);
            }
        } else if awaits_volume || own.iter().all(|pod| pod["spec"]["nodeName"].is_string()) {
            ends.insert(namespace.clone(), End::Running);
        } else if own
            .iter()
            .all(|pod| !items(&pod["status"]["conditions"]).is_empty())
        {
            ends.insert(
                namespace.clone(),
                End::Waiting(
                    own.iter()
                        .filter(|pod| pod["spec"]["nodeName"].is_null())
                        .count() as u64,
                ),
            );
        }
    }
    ends
}

/// A DaemonSet that selects no node yet sends no pod, so the API server is asked about one.
fn would_be_refused(plane: &ControlPlane, namespace: &str, set: &Value) -> bool {
    let mut pod = set["spec"]["template"].clone();
    pod["metadata"]["generateName"] = "w-".into();
    pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "w", "uid": "u", "controller": true}]);
    plane.dry_run(namespace, &pod).is_err()
}

/// Holds a copy of each new pod to the node of the pod that it replaced. Returns how many do not fit.
fn compare_moves(
    plane: &ControlPlane,
    ends: &Ends,
    before: &BTreeMap<String, Vec<Value>>,
    report: &Value,
) -> u64 {
    let (after, mut moved) = (pods_by_namespace(plane), 0);
    let daemon_node = |pod: &Value| {
        pod.pointer("/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields").cloned()
    };
    let mut totals = BTreeMap::new();
    for namespace in ends
        .keys()
        .filter(|namespace| ends[*namespace] != End::Denied)
    {
        let (old, new) = (
            before.get(namespace).map_or(&[][..], Vec::as_slice),
            after.get(namespace).map_or(&[][..], Vec::as_slice),
        );
        totals.insert(namespace, new.len());
        for (number, old) in old
            .iter()
            .filter(|pod| pod["spec"]["nodeName"].is_string())
            .enumerate()
        {
            let ordinal =
                |pod: &Value| pod["metadata"]["labels"]["apps.kubernetes.io/pod-index"].clone();
            let successor = new
                .iter()
                .find(|pod| (ordinal(pod), daemon_node(pod)) == (ordinal(old), daemon_node(old)))
                .unwrap();
            // By a label of its own, it keeps apart from no other pod.
            let mut spec: Value = serde_json::from_str(
                &successor["spec"]
                    .to_string()
                    .replace("\"app\":\"w\"", &format!("\"probe\":\"{number}\"")),
            )
            .unwrap();
            (
                spec["nodeName"],
                spec["nodeSelector"]["kubernetes.io/hostname"],
            ) = (Value::Null, old["spec"]["nodeName"].clone());
            let probe = json!({"metadata": {"name": format!("probe-{number}"), "labels": {"probe": number.to_string()}}, "spec": spec});
            plane.must(
                "POST",
                &format!("/api/v1/namespaces/{namespace}/pods"),
                &probe,
            );
            *totals.get_mut(namespace).unwrap() += 1;
        }
    }
    for (namespace, total) in totals {
        let pods = plane.scheduled(namespace, total);
        let real = pods
            .iter()
            .filter(|pod| {
                pod["metadata"]["labels"]["probe"].is_string() && pod["spec"]["nodeName"].is_null()
            })
            .count() as u64;
        let said: u64 = rows(report, namespace)
            .map(|row| row["mustMove"].as_u64().unwrap())
            .sum();
        assert_eq!(
            said,
            real,
            "{namespace}: {}",
            json!(rows(report, namespace).collect::<Vec<_>>())
        );
        moved += real;
    }
    moved
}
