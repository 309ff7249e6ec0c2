//! Each scenario of `resilience` equals the plan that asks the same, on seeded clusters.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::sketch::*;
use crate::support::dice::Dice;
use crate::support::*;

pub fn cluster(dice: &mut Dice) -> Sketch {
    let names = &["a1", "b1", "a2", "b2", "c1"][..3 + dice.below(3)];
    let mut cluster = Sketch::of(&names.join(" ")).edit(
        names[2],
        "metadata: {labels: {karpenter.sh/capacity-type: spot}}",
    );
    for name in (0..3 + dice.below(3)).map(|it| format!("w{it}")) {
        let own = format!(
            "topologyKey: {}, labelSelector: {{matchLabels: {{app: {name}}}}}",
            dice.pick(&["HOST", "ZONE"])
        );
        let constraint = match dice.below(8) {
            0 => format!("affinity: {{podAntiAffinity: {{REQUIRED: [{{{own}}}]}}}}"),
            1 => format!(
                "topologySpreadConstraints: [{{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, {own}}}]"
            ),
            2 => "priority: 5, priorityClassName: high".to_owned(),
            _ => String::new(),
        };
        let spec = format!(
            "{}, {constraint}",
            asks(dice.pick(&["cpu: 250m", "cpu: 700m", "cpu: 1", "cpu: 1500m"]))
        );
        let (first, count) = (dice.below(names.len()), 1 + dice.below(3));
        let nodes = Vec::from_iter(names.iter().copied().cycle().skip(first).take(count)).join(" ");
        let kind = dice.pick(&["Deployment", "Deployment", "StatefulSet", "Job"]);
        cluster = cluster.owned(kind, &name, &nodes, &spec, "");
        if dice.one_in(4) {
            cluster = cluster.budget(&name, dice.pick(&["minAvailable: 1", "maxUnavailable: 1"]));
        }
        if kind == "Deployment" && dice.one_in(2) {
            let spec = format!(
                "spec: {{maxReplicas: 5, scaleTargetRef: {{apiVersion: apps/v1, kind: {kind}, name: {name}}}}}"
            );
            cluster = cluster.with(
                "autoscaling/v2",
                "HorizontalPodAutoscaler",
                &format!("of-{name}"),
                &spec,
            );
        }
    }
    cluster.with("scheduling.k8s.io/v1", "PriorityClass", "high", "value: 5")
}

/// Pods by the name of their workload.
fn sums(list: &Value, pods: impl Fn(&Value) -> u64) -> BTreeMap<&str, u64> {
    let mut sums = BTreeMap::new();
    for item in items(list).iter().filter(|it| pods(it) > 0) {
        *sums.entry(text(&item["name"])).or_default() += pods(item);
    }
    sums
}

#[test]
fn each_scenario_equals_its_plan() {
    let verdicts = concurrently(4, |part| {
        (part as u64..24)
            .step_by(4)
            .flat_map(compare)
            .collect::<Vec<_>>()
    });
    let verdicts: BTreeSet<String> = verdicts.concat().into_iter().collect();
    assert_eq!(
        Vec::from_iter(verdicts),
        ["atRisk", "blocked", "degraded", "down", "ok"]
    );
}

fn compare(seed: u64) -> Vec<String> {
    let cluster = cluster(&mut Dice(seed));
    let report = cluster.ask("resilience -ojson").json();
    let mut verdicts = Vec::new();
    for scenario in items(&report["scenarios"]) {
        let name = text(&scenario["name"]);
        let flags = match text(&scenario["kind"]) {
            "node" => format!("--lose {name}"),
            "zone" => format!("--lose {ZONE}={name}"),
            "spot" => "--lose karpenter.sh/capacity-type=spot".to_owned(),
            "drain" => format!("--drain {name}"),
            _ => "--scale hpa-max".to_owned(),
        };
        let output = cluster.ask(&format!("plan -ojson {flags}"));
        let (plan, about) = (output.json(), format!("seed {seed}, {flags}"));
        let count = |row: &Value, field: &str| row[field].as_u64().unwrap();
        let stranded = sums(&plan["workloads"], |row| {
            count(
                row,
                if ["denied", "noNode"].contains(&text(&row["outcome"])) {
                    "pods"
                } else {
                    "noRoom"
                },
            )
        });
        assert_eq!(
            sums(&scenario["stranded"], |it| count(it, "pods")),
            stranded,
            "{about}"
        );
        assert_eq!(
            items(&scenario["blocked"]),
            items(&plan["drain"]["blocked"]),
            "{about}"
        );
        for field in ["interrupted", "waits", "nodesNeeded", "runs"] {
            assert_eq!(scenario[field], plan[field], "{about}: {field}");
        }
        if plan["loss"].is_object() {
            assert_eq!(scenario["down"], plan["loss"]["down"], "{about}");
        }
        assert_eq!(
            scenario["verdict"] == "ok",
            output.code == Some(0),
            "{about}"
        );
        verdicts.push(text(&scenario["verdict"]).to_owned());
    }
    verdicts
}

#[test]
fn flags_choose_the_scenarios_and_the_gate() {
    let cluster = Sketch::of("a1 a2")
        .running("web", "a1 a2", "")
        .budget("web", "maxUnavailable: 0");
    let report = cluster.ask("resilience -ojson").exits(1).json();
    assert_eq!(words(&report["scenarios"]), "a1 a2 a1 a2");
    assert_eq!(report["pools"][0]["spare"], 1);
    cluster.ask("resilience --only node").exits(0);
    cluster.ask("resilience --fail-on down,degraded").exits(0);
    cluster.ask("resilience --fail-on blocked").exits(1);
    assert_has(
        cluster.ask("resilience --only zone").exits(2).stderr,
        "no scenario",
    );
    assert_has(
        cluster.ask("resilience --only nodes").exits(2).stderr,
        "node",
    );
}
