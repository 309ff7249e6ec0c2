//! Applies, scales, drains, loses and upgrades for real, and holds each plan's exit status to what happens.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::busy::{Busy, Census, path_of, pods_of};
use crate::support::control_plane::workload;
use crate::support::dice::Dice;
use crate::support::*;

/// What is done to one pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    Apply,
    Scale,
    Drain,
    Lose,
    Upgrade,
}

/// A namespace with nodes of its own.
struct Pool {
    name: String,
    action: Action,
    nodes: Vec<String>,
    workloads: Vec<Value>,
    /// The workload to apply, or the one to scale with its new size.
    change: Value,
}

/// What its plan said.
struct Forecast {
    is_all_clear: bool,
    /// It said that some pod would not run, and not only that it might not.
    is_sure_of_failure: bool,
    report: Value,
}

/// How the pools of one action went.
#[derive(Debug, Default)]
pub struct Score {
    pub workloads: usize,
    pub pools: usize,
    pub all_clear: usize,
    pub fell_short: usize,
    /// The plan was sure of a failure, and there was none.
    pub false_alarms: usize,
    pub followed_advice: usize,
}

#[test]
fn no_plan_that_exits_0_falls_short() {
    disrupt(1, 200);
}

pub fn disrupt(seed: u64, workloads: usize) {
    let Some(busy) = Busy::start() else {
        return;
    };
    let dice = &mut Dice(seed);
    let mut pools: Vec<Pool> = Vec::new();
    while pools.iter().map(|it| it.workloads.len()).sum::<usize>() < workloads {
        pools.push(Pool::add(&busy, dice, pools.len()));
    }
    busy.settle(|_| true);
    for pool in &pools {
        pool.break_something(&busy, dice);
    }
    busy.settle(|_| true);
    let mut scores: BTreeMap<Action, Score> = BTreeMap::new();
    let mut forecasts = forecast(&busy, &pools);
    let mut advised = Vec::new();
    for (pool, forecast) in pools.iter().zip(&forecasts) {
        advised.push(pool.follow_advice(&busy, dice, &forecast.report));
    }
    let before = busy.settle(|_| true);
    for ((pool, forecast), _) in pools
        .iter()
        .zip(&mut forecasts)
        .zip(&advised)
        .filter(|it| *it.1)
    {
        // The advice is a promise of its own.
        (forecast.is_all_clear, forecast.is_sure_of_failure) = (true, false);
        scores.entry(pool.action).or_default().followed_advice += 1;
    }
    let resilience = busy
        .ask(&["resilience", "--only=node,drain"], String::new())
        .json();
    let is_cleared = |pool: &Pool, forecast: &Forecast| {
        forecast.is_all_clear || pool.verdict_in(&resilience) == "ok"
    };
    let cleared: Vec<bool> = pools
        .iter()
        .zip(&forecasts)
        .map(|(a, b)| is_cleared(a, b))
        .collect();
    let neighbours = neighbours_of(&busy);
    let mut stuck = act(&busy, &pools, &cleared, &before);
    let census = busy.settle(|census| {
        pools
            .iter()
            .zip(&cleared)
            .all(|(pool, is_clear)| !is_clear || !pool.lacks_pods(&before, census))
    });
    let gone = &neighbours - &neighbours_of(&busy);
    stuck.extend(gone.into_iter().map(|(pool, _)| pool));
    let mut misses = Vec::new();
    for ((pool, forecast), is_clear) in pools.iter().zip(&forecasts).zip(cleared) {
        let (is_short, score) = (
            stuck.contains(&pool.name) || pool.lacks_pods(&before, &census),
            scores.entry(pool.action).or_default(),
        );
        score.workloads += pool.workloads.len();
        score.pools += 1;
        score.all_clear += usize::from(is_clear);
        score.fell_short += usize::from(is_short);
        score.false_alarms += usize::from(forecast.is_sure_of_failure && !is_short);
        if is_clear && is_short {
            let was: Vec<_> = pool
                .workloads
                .iter()
                .map(|it| pods_of(&before, it))
                .collect();
            misses.push(format!(
                "{} {:?} {is_clear} {was:?}\n{}\n{}\n{}",
                pool.name,
                pool.action,
                json!([&pool.change, &pool.workloads]),
                forecast.report,
                busy.describe(&pool.name)
            ));
        }
    }
    println!("seed {seed}: {scores:?}");
    assert!(
        misses.is_empty(),
        "{} are wrong\n{}",
        misses.len(),
        misses.join("\n")
    );
    let sum = |count: fn(&Score) -> usize| scores.values().map(count).sum::<usize>();
    assert!(
        scores
            .values()
            .all(|it| it.all_clear > 0 && it.fell_short > 0),
        "{scores:?}"
    );
    assert!(sum(|it| it.followed_advice) > 0, "{scores:?}");
    assert!(sum(|it| it.false_alarms) <= pools.len() / 20, "{scores:?}");
}

/// The bare pods that run, by pool and name.
fn neighbours_of(busy: &Busy) -> BTreeSet<(String, String)> {
    let mut pods = busy
        .plane
        .list("/api/v1/pods?labelSelector=role&fieldSelector=status.phase!=Succeeded");
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let field = |pod: &Value, field| text(&pod["metadata"][field]).to_owned();
    pods.iter()
        .map(|pod| (field(pod, "namespace"), field(pod, "name")))
        .collect()
}

fn forecast(busy: &Busy, pools: &[Pool]) -> Vec<Forecast> {
    let halves = concurrently(2, |half| {
        let own = pools.chunks(pools.len().div_ceil(2)).nth(half).unwrap();
        own.iter()
            .map(|pool| pool.forecast(busy))
            .collect::<Vec<_>>()
    });
    halves.into_iter().flatten().collect()
}

/// Returns the pools in which a drain did not end.
fn act(busy: &Busy, pools: &[Pool], cleared: &[bool], before: &Census) -> Vec<String> {
    let mut stuck = Vec::new();
    for step in 0..pools.iter().map(|it| it.nodes.len()).max().unwrap() {
        let mut drained = Vec::new();
        for (pool, is_clear) in pools.iter().zip(cleared) {
            let node = pool.nodes.get(step);
            match (pool.action, node) {
                (Action::Apply, _) if step == 0 => _ = busy.try_to_create(&pool.change),
                (Action::Scale, _) if step == 0 => {
                    let replicas = json!({"spec": {"replicas": pool.change["spec"]["replicas"]}});
                    busy.plane.must("PATCH", &path_of(&pool.change), &replicas);
                }
                (Action::Lose, Some(node)) if step == 0 => busy.lose(node),
                (Action::Drain, Some(node)) if step == 0 => drained.push((pool, node, *is_clear)),
                (Action::Upgrade, Some(node)) if !stuck.contains(&pool.name) => {
                    busy.add_node_like(node, &format!("{node}-new"));
                    drained.push((pool, node, *is_clear));
                }
                _ => {}
            }
        }
        busy.settle(|_| true);
        let nodes: Vec<&str> = drained.iter().map(|(_, node, _)| node.as_str()).collect();
        let not_empty = busy.drain(&nodes, |not_empty, census| {
            drained.iter().all(|(pool, node, is_clear)| {
                !is_clear || !(not_empty.contains(node) || pool.lacks_pods(before, census))
            })
        });
        for (pool, node, _) in drained {
            if not_empty.contains(node) {
                stuck.push(pool.name.clone());
            } else if pool.action == Action::Upgrade {
                busy.delete_node(node);
            }
        }
    }
    stuck
}

impl Pool {
    fn add(busy: &Busy, dice: &mut Dice, number: usize) -> Self {
        let name = format!("p{number}");
        let action = [
            Action::Apply,
            Action::Scale,
            Action::Drain,
            Action::Lose,
            Action::Upgrade,
        ][number % 5];
        let nodes = busy.add_pool(dice, &name);
        // Nothing makes a neighbour again, so every plan that takes one off its node has a finding.
        if action > Action::Scale && !dice.one_in(8) {
            busy.plane.must(
                "DELETE",
                &format!("/api/v1/namespaces/{name}/pods"),
                &Value::Null,
            );
        }
        if dice.one_in(3) {
            let mut daemons = workload(
                "DaemonSet",
                "agent",
                None,
                "containers: [{name: a, image: a, resources: {requests: {cpu: 500m}}}]",
            );
            daemons["metadata"]["namespace"] = name.clone().into();
            daemons["spec"]["template"]["spec"]["nodeSelector"] = json!({"pool": name});
            busy.create(&daemons);
        }
        let mut workloads = Vec::new();
        for own in (0..1 + dice.below(3)).map(|it| format!("w{it}")) {
            let object = draw_workload(busy, dice, &name, &own, workloads.is_empty());
            busy.create(&object);
            if object["kind"] != "Job" && dice.one_in(3) {
                add_budget(busy, dice, &name, &own);
            }
            workloads.push(object);
        }
        let mut change = workloads[0].clone();
        change["spec"]["replicas"] =
            (change["spec"]["replicas"].as_u64().unwrap() + 1 + dice.below(3) as u64).into();
        if action == Action::Apply {
            change = draw_workload(busy, dice, &name, "new", false);
            // Or else it is a finding that the policy would change the pods.
            change["spec"]["template"]["spec"]["nodeSelector"] = json!({"pool": name});
            if dice.one_in(4) {
                change["spec"]["template"]["spec"]["serviceAccountName"] =
                    dice.pick(&["default", "missing"]).into();
            }
        }
        Self {
            name,
            action,
            nodes,
            workloads,
            change,
        }
    }

    /// What goes wrong in a cluster after its pods were made.
    fn break_something(&self, busy: &Busy, dice: &mut Dice) {
        let (plane, name) = (&busy.plane, &self.name);
        let pods = plane.list(&format!(
            "/api/v1/namespaces/{name}/pods?labelSelector=app&fieldSelector=spec.nodeName!="
        ));
        let label = |key: &str, value: &str| {
            plane.must(
                "PATCH",
                &format!("/api/v1/namespaces/{name}"),
                &json!({"metadata": {"labels": {key: value}}}),
            );
        };
        let some_pod = |dice: &mut Dice| {
            format!(
                "/api/v1/namespaces/{name}/pods/{}",
                text(&dice.pick(&pods)["metadata"]["name"])
            )
        };
        match dice.below(12) {
            0 => label(
                "pod-security.kubernetes.io/enforce",
                dice.pick(&["baseline", "baseline", "restricted"]),
            ),
            1 => label("watched", "true"),
            2 | 3 if !pods.is_empty() => {
                let status =
                    json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
                plane.must("PATCH", &(some_pod(dice) + "/status"), &status);
            }
            4 if self.action <= Action::Scale => {
                let spec = format!(
                    "nodeName: {}, containers: [{{name: a, image: a, resources: {{requests: {{cpu: 1}}}}}}]",
                    self.nodes[0]
                );
                let path = format!("/api/v1/namespaces/{name}/pods");
                // Only pods that have the label `app` are ever seen to their end.
                plane.call("POST", &path, &pod("stopping", &spec));
                plane.call("DELETE", &format!("{path}/stopping"), &Value::Null);
            }
            _ => {}
        }
    }

    fn forecast(&self, busy: &Busy) -> Forecast {
        let change = &self.change;
        let flags = match self.action {
            Action::Apply => "-".to_owned(),
            Action::Scale => format!(
                "-n {} --scale {}/w0={}",
                self.name,
                text(&change["kind"]),
                change["spec"]["replicas"]
            ),
            Action::Drain => format!("--drain {}", self.nodes[0]),
            Action::Lose => format!("--lose {}", self.nodes[0]),
            Action::Upgrade => format!("--upgrade pool={}", self.name),
        };
        let arguments: Vec<&str> = ["plan"].into_iter().chain(flags.split(' ')).collect();
        let input = if self.action == Action::Apply {
            change.to_string()
        } else {
            String::new()
        };
        let output = busy.ask(&arguments, input);
        let mut report = output.json();
        report["pools"].take();
        let is_any = |field: &str| report["totals"][field].as_u64() > Some(0);
        Forecast {
            is_all_clear: output.code == Some(0),
            is_sure_of_failure: ["denied", "noNode", "noRoom"].into_iter().any(is_any)
                || !items(&report["drain"]["blocked"]).is_empty(),
            report,
        }
    }

    /// In half of the pools whose only trouble the advised nodes would cure. An upgrade would replace those too.
    fn follow_advice(&self, busy: &Busy, dice: &mut Dice, report: &Value) -> bool {
        let is_cured = |row: &Value| {
            let is_short = row["noRoom"] != 0
                || row["atRisk"] != 0
                || ["denied", "noNode"].contains(&text(&row["outcome"]));
            row["preempts"] == 0
                && (!is_short
                    || row["advice"]
                        .as_str()
                        .is_some_and(|it| it.contains(" like ")))
        };
        let needed = items(&report["nodesNeeded"]);
        let is_all = items(&report["workloads"]).iter().all(is_cured)
            && items(&report["drain"]["blocked"]).is_empty()
            && items(&report["notJudged"]).is_empty();
        if needed.is_empty() || !is_all || self.action == Action::Upgrade || dice.one_in(2) {
            return false;
        }
        for nodes in needed {
            let like = text(&nodes["like"]);
            for number in 0..nodes["count"].as_u64().unwrap() {
                busy.add_node_like(like, &format!("{like}-more-{number}"));
            }
        }
        true
    }

    fn verdict_in<'r>(&self, resilience: &'r Value) -> &'r str {
        let kind = match self.action {
            Action::Drain => "drain",
            Action::Lose => "node",
            Action::Apply | Action::Scale | Action::Upgrade => return "",
        };
        let mut scenarios = items(&resilience["scenarios"]).iter();
        text(
            &scenarios
                .find(|it| it["kind"] == kind && it["name"] == self.nodes[0])
                .unwrap()["verdict"],
        )
    }

    /// Whether a workload has fewer pods than it had, or than it was told to have.
    fn lacks_pods(&self, before: &Census, now: &Census) -> bool {
        let spec = &self.change["spec"];
        let size = spec["replicas"]
            .as_u64()
            .or(spec["parallelism"].as_u64())
            .unwrap();
        let mut wanted: Vec<_> = self
            .workloads
            .iter()
            .map(|it| (it, pods_of(before, it).bound))
            .collect();
        if self.action <= Action::Scale {
            wanted.push((&self.change, size));
        }
        wanted
            .iter()
            .any(|(object, pods)| pods_of(now, object).bound < *pods)
    }
}

fn draw_workload(busy: &Busy, dice: &mut Dice, pool: &str, name: &str, must_scale: bool) -> Value {
    let kind = dice.pick(&["Deployment", "Deployment", "StatefulSet"]);
    let mut object = busy.workload(dice, pool, name, kind);
    let spec = &mut object["spec"];
    spec["replicas"] = spec["replicas"]
        .as_u64()
        .unwrap()
        .min(1 + dice.below(4) as u64)
        .into();
    spec["template"]["spec"]["terminationGracePeriodSeconds"] = 2.into();
    if dice.one_in(8) {
        spec["template"]["spec"]["priorityClassName"] = "high".into();
    }
    if kind == "StatefulSet" {
        spec["podManagementPolicy"] = dice.pick(&["Parallel", "OrderedReady"]).into();
    } else if !must_scale && dice.one_in(4) {
        spec["template"]["spec"]["restartPolicy"] = "Never".into();
        let mut job = json!({"parallelism": spec["replicas"], "backoffLimit": dice.pick(&[0, 6, 6]), "template": spec["template"]});
        if dice.one_in(2) {
            job["podFailurePolicy"] = json!({"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]});
        }
        (object["apiVersion"], object["kind"], object["spec"]) =
            ("batch/v1".into(), "Job".into(), job);
    }
    object
}

fn add_budget(busy: &Busy, dice: &mut Dice, pool: &str, name: &str) {
    let mut spec = dice.pick(&[
        json!({"maxUnavailable": 1}),
        json!({"maxUnavailable": "50%"}),
        json!({"minAvailable": 1}),
        json!({"minAvailable": "60%"}),
    ]);
    spec["selector"] = json!({"matchLabels": dice.pick(&[json!({"app": name}), json!({"app": name}), json!({"tier": "web"})])});
    spec["unhealthyPodEvictionPolicy"] = dice.pick(&["AlwaysAllow", "IfHealthyBudget"]).into();
    let path = format!("/apis/policy/v1/namespaces/{pool}/poddisruptionbudgets");
    busy.plane.must(
        "POST",
        &path,
        &json!({"metadata": {"name": name}, "spec": spec}),
    );
}
