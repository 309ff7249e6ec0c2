//! `plan` and `explain` on busy nodes, against the real controllers and scheduler.

use serde_json::{Value, json};

use super::busy::{Busy, Census, Said, path_of, pods_of, rows_of};
use crate::support::dice::Dice;
use crate::support::*;

/// How a run went.
#[derive(Debug, Default)]
pub struct Score {
    pub workloads: usize,
    pub fell_short: usize,
    /// Alone in their pool with nothing at risk, so that the counts had to be equal.
    pub exact: usize,
    pub at_risk: usize,
    /// Of those at risk, how many then had fewer pods than the plan's own order gave them.
    pub rightly_at_risk: usize,
}

#[test]
fn two_hundred_workloads_on_busy_nodes_run_as_plan_says() {
    let mut score = Score::default();
    create(1, 200, &mut score);
    println!("{score:?}");
}

#[test]
fn workloads_scale_drain_and_roll_out_as_foretold() {
    operate(1, 40);
}

pub fn create(seed: u64, count: usize, score: &mut Score) {
    let Some(busy) = Busy::start() else {
        return;
    };
    let dice = &mut Dice(seed);
    let mut objects = Vec::new();
    while objects.len() < count {
        let pool = format!("p{}", objects.len());
        busy.add_pool(dice, &pool);
        let rivals = dice.pick(&[1, 1, 1, 2, 3]).min(count - objects.len());
        for number in 0..rivals {
            let kind = dice.pick(&["Deployment", "Deployment", "StatefulSet"]);
            let mut object = busy.workload(dice, &pool, &format!("w{number}"), kind);
            if dice.one_in(6) {
                object["spec"]["template"]["spec"]["priorityClassName"] = "high".into();
            }
            objects.push((object, rivals == 1));
        }
    }
    let report = busy.podberth(
        &["plan", "-"],
        json!(objects.iter().map(|it| &it.0).collect::<Vec<_>>()).to_string(),
    );
    for (object, _) in &objects {
        busy.create(object);
    }
    let agrees = |census: &Census, (object, is_alone): &(Value, bool)| {
        let (said, real) = (Said::of(&report, object), pods_of(census, object));
        if *is_alone && said.is_certain() {
            return (real.bound, real.waiting) == (said.runs, said.waits);
        }
        real.bound + said.at_risk >= said.runs
    };
    let census = busy.settle(|census| objects.iter().all(|it| agrees(census, it)));
    let wrong: Vec<&Value> = objects
        .iter()
        .filter(|it| !agrees(&census, it))
        .map(|it| &it.0)
        .filter(|it| pods_of(&census, it).bound == 0 || !is_over_its_quota(&busy, it))
        .collect();
    assert_none_wrong(&busy, &report, &wrong);
    let before = (score.fell_short, score.exact, score.at_risk);
    for (object, is_alone) in &objects {
        let (said, real) = (Said::of(&report, object), pods_of(&census, object));
        assert_eq!(
            json!(said.runs + said.waits + said.denied),
            object["spec"]["replicas"]
        );
        score.workloads += 1;
        score.fell_short += usize::from(json!(real.bound) != object["spec"]["replicas"]);
        score.exact += usize::from(*is_alone && said.is_certain());
        score.at_risk += usize::from(said.at_risk > 0);
        score.rightly_at_risk += usize::from(real.bound < said.runs);
    }
    // The pools are full enough to matter, and "at risk" is not the answer to everything.
    assert!(
        score.fell_short - before.0 > count / 4 && score.exact - before.1 > count / 5,
        "{score:?}"
    );
    assert!(score.at_risk - before.2 < count / 2, "{score:?}");
}

/// Each workload is alone in its pool, so that every count has to be equal.
pub fn operate(seed: u64, count: usize) {
    let Some(busy) = Busy::start() else {
        return;
    };
    let dice = &mut Dice(seed);
    let mut objects = Vec::new();
    for number in 0..count {
        let pool = format!("p{number}");
        busy.add_pool(dice, &pool);
        let mut object = busy.workload(dice, &pool, "w", "Deployment");
        object["spec"]["replicas"] = 1.into();
        busy.create(&object);
        objects.push(object);
    }
    let census = busy.settle(|_| true);
    objects.retain(|object| pods_of(&census, object).bound == 1);
    scale(&busy, dice, &mut objects);
    drain(&busy, &objects);
    let census = busy.settle(|census| objects.iter().all(|it| is_whole(census, it)));
    objects.retain(|object| is_whole(&census, object));
    roll_out(&busy, dice, &mut objects);
}

fn is_whole(census: &Census, object: &Value) -> bool {
    let pods = pods_of(census, object);
    json!(pods.bound) == object["spec"]["replicas"] && pods.waiting == 0
}

/// Scales each past its headroom, and then back to fill its pool, or all but.
fn scale(busy: &Busy, dice: &mut Dice, objects: &mut [Value]) {
    let set_replicas = |object: &mut Value, replicas: u64| {
        object["spec"]["replicas"] = replicas.into();
        busy.plane.must(
            "PATCH",
            &path_of(object),
            &json!({"spec": {"replicas": replicas}}),
        );
    };
    let mut most = Vec::new();
    for object in &mut *objects {
        let report = busy.podberth(
            &[
                "explain",
                "deploy",
                "w",
                "-n",
                text(&object["metadata"]["namespace"]),
            ],
            String::new(),
        );
        let fit = 1 + report["pods"][0]["headroom"].as_u64().unwrap();
        most.push(fit.min(12));
        set_replicas(object, (fit + 2).min(12));
    }
    let bound = |census: &Census| {
        objects
            .iter()
            .map(|it| pods_of(census, it).bound)
            .collect::<Vec<_>>()
    };
    assert_eq!(bound(&busy.settle(|census| bound(census) == most)), most);
    assert!(
        most.iter().filter(|it| (2..12).contains(*it)).count() > most.len() / 3,
        "{most:?}"
    );
    for (object, most) in objects.iter_mut().zip(most) {
        set_replicas(object, (most - dice.pick(&[0, 0, 1])).clamp(1, 6));
    }
    busy.settle(|census| objects.iter().all(|it| is_whole(census, it)));
}

fn drain(busy: &Busy, objects: &[Value]) {
    let nodes: Vec<String> = objects
        .iter()
        .map(|it| format!("{}-0", text(&it["metadata"]["namespace"])))
        .collect();
    let flags: Vec<&str> = nodes.iter().flat_map(|node| ["--drain", node]).collect();
    let report = busy.podberth(&[&["plan"], &*flags].concat(), String::new());
    busy.cordon(&Vec::from_iter(nodes.iter().map(String::as_str)));
    busy.plane
        .kubectl(
            &format!(
                "drain --force --skip-wait-for-delete-timeout 1 {}",
                nodes.join(" ")
            ),
            "",
        )
        .success();
    let agrees = |census: &Census, object: &Value| {
        let said = Said::of(&report, object);
        let lost = object["spec"]["replicas"].as_u64().unwrap() - pods_of(census, object).bound;
        (said.waits + said.denied..=said.waits + said.denied + said.at_risk).contains(&lost)
    };
    let census = busy.settle(|census| objects.iter().all(|it| agrees(census, it)));
    assert_none_wrong(
        busy,
        &report,
        &objects
            .iter()
            .filter(|it| !agrees(&census, it))
            .collect::<Vec<_>>(),
    );
    let stranded = objects.iter().filter(|it| !is_whole(&census, it)).count();
    assert!((3..objects.len() - 3).contains(&stranded), "{stranded}");
    busy.plane
        .kubectl(&format!("uncordon {}", nodes.join(" ")), "")
        .success();
}

/// Where a rollout is said to stall, its cure is then applied, and has to end it.
fn roll_out(busy: &Busy, dice: &mut Dice, objects: &mut [Value]) {
    for object in &mut *objects {
        let container = &mut object["spec"]["template"]["spec"]["containers"][0];
        container["image"] = "b".into();
        if dice.one_in(4) {
            container["resources"] = json!({"requests": {"cpu": "2"}});
        }
        let bounds = dice.pick(&[
            json!({}),
            json!({"maxUnavailable": 0}),
            json!({"maxSurge": 0, "maxUnavailable": 1}),
        ]);
        object["spec"]["strategy"] = json!({"rollingUpdate": bounds});
    }
    let report = busy.podberth(&["plan", "-"], json!(objects).to_string());
    for object in &*objects {
        busy.plane.must("PUT", &path_of(object), object);
    }
    let has_ended = |object: &Value| {
        let live = busy.plane.get(&path_of(object));
        let counts = ["replicas", "updatedReplicas", "availableReplicas"]
            .map(|field| &live["status"][field]);
        live["status"]["observedGeneration"] == live["metadata"]["generation"]
            && counts.iter().all(|it| **it == object["spec"]["replicas"])
    };
    let stalls = |object: &Value| {
        rows_of(&report, object)
            .into_iter()
            .find_map(|row| row["stalls"].as_str())
            .unwrap_or_default()
    };
    let agrees = |object: &Value| {
        let said = Said::of(&report, object);
        let is_open = said.at_risk > 0 || stalls(object).contains(" may ");
        is_open || has_ended(object) == (stalls(object).is_empty() && said.waits + said.denied == 0)
    };
    busy.settle(|_| objects.iter().all(agrees));
    assert_none_wrong(
        busy,
        &report,
        &objects.iter().filter(|it| !agrees(it)).collect::<Vec<_>>(),
    );
    let ended = objects.iter().filter(|it| has_ended(it)).count();
    let mut cured = Vec::new();
    for object in &*objects {
        if let Some((_, count)) = stalls(object).split_once("set maxUnavailable: ") {
            let bounds = json!({"maxUnavailable": count.parse::<u64>().unwrap()});
            busy.plane.must(
                "PATCH",
                &path_of(object),
                &json!({"spec": {"strategy": {"rollingUpdate": bounds}}}),
            );
            cured.push(object);
        }
    }
    assert!(ended > 3 && cured.len() > 1, "{ended} {}", cured.len());
    busy.settle(|_| cured.iter().all(|it| has_ended(it)));
    assert_none_wrong(
        busy,
        &report,
        &cured
            .into_iter()
            .filter(|it| !has_ended(it))
            .collect::<Vec<_>>(),
    );
}

#[track_caller]
fn assert_none_wrong(busy: &Busy, report: &Value, wrong: &[&Value]) {
    let mut texts = Vec::new();
    for object in wrong {
        let pool = text(&object["metadata"]["namespace"]);
        texts.push(format!(
            "{object}\n{}\n{}",
            json!(rows_of(report, object)),
            busy.describe(pool)
        ));
    }
    assert!(
        wrong.is_empty(),
        "{} are wrong\n{}",
        wrong.len(),
        texts.join("\n")
    );
}

/// On a starved machine the quota controller can write a stale sum, and Kubernetes then admits more than the quota allows.
fn is_over_its_quota(busy: &Busy, object: &Value) -> bool {
    let namespace = text(&object["metadata"]["namespace"]);
    let millis = |amount: &Value| match text(amount).strip_suffix('m') {
        Some(millis) => millis.parse::<u64>().ok(),
        None => Some(1000 * text(amount).parse::<u64>().ok()?),
    };
    let quotas = busy
        .plane
        .list(&format!("/api/v1/namespaces/{namespace}/resourcequotas"));
    quotas.iter().any(|quota| {
        let status = &quota["status"];
        let mut hard = status["hard"].as_object().unwrap().iter();
        hard.any(|(name, most)| {
            millis(most).is_some() && millis(&status["used"][name]) > millis(most)
        })
    })
}
