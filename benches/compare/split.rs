//! How long pods wait at the split's gate, and what the loop costs at rest. There are two replicas.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::report::{Samples, Target, verdict};
use crate::support::control_plane::{ControlPlane, call};
use crate::support::split::Splitter;
use crate::support::*;

pub fn at_the_gate() {
    let split = Splitter::on(ControlPlane::start().unwrap().with_controllers_at(20), "").unwrap();
    at_rest(&split);
    lone_pods(&split);
    crowd(&split, "at the default rate");
    drop(split);
    let split = Splitter::start("").unwrap();
    crowd(&split, "at ten times that");
}

/// The replicas' lists of namespaces and their reads of registrations are not the loop's.
fn at_rest(split: &Splitter) {
    const WATCHED: Duration = Duration::from_secs(120);
    let requests = || {
        let metrics = split.plane.call("GET", "/metrics", &Value::Null).body;
        let is_the_loops = |line: &&str| {
            line.starts_with("apiserver_request_total")
                && (line.contains("resource=\"selfsubject")
                    || (line.contains("resource=\"pods\"") && line.contains("verb=\"LIST\"")))
        };
        metrics
            .lines()
            .filter(is_the_loops)
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum::<f64>()
    };
    // The controllers and the scheduler list pods as they start.
    sleep(Duration::from_secs(10));
    let before = requests();
    sleep(WATCHED);
    verdict(
        "requests a minute from each replica, at rest",
        (requests() - before) / 2.0 / (WATCHED.as_secs_f64() / 60.0),
        Target::AtMost(2.0),
    );
}

fn lone_pods(split: &Splitter) {
    let (mut waits, mut wire) = (Samples::default(), split.plane.client.connect().unwrap());
    for number in 0..40 {
        let mut lone = pod(&format!("lone-{number}"), "");
        lone["metadata"]["ownerReferences"] = json!([{"apiVersion": "example.com/v1", "kind": "Set", "name": "a", "uid": "a", "controller": true}]);
        let mut stored = call(&mut wire, "POST", "/api/v1/namespaces/default/pods", &lone)
            .unwrap()
            .json();
        let started = Instant::now();
        assert!(stored["spec"]["schedulingGates"].is_array());
        while stored["spec"]["schedulingGates"].is_array() && started.elapsed() < PATIENCE {
            sleep(Duration::from_millis(5));
            stored = call(
                &mut wire,
                "GET",
                &format!("/api/v1/namespaces/default/pods/lone-{number}"),
                &Value::Null,
            )
            .unwrap()
            .json();
        }
        waits.0.push(started.elapsed().as_secs_f64() * 1e3);
        sleep(Duration::from_millis(400));
    }
    verdict(
        "median wait",
        waits.show("a lone pod: ms at the gate"),
        Target::AtMost(250.0),
    );
}

fn crowd(split: &Splitter, rate: &str) {
    println!("A ReplicaSet of 1,000, with its controller {rate}");
    let released = || {
        split
            .replicas
            .iter()
            .map(|it| it.metric("podberth_split_releases_total"))
            .sum::<f64>()
    };
    let count = || {
        split.plane.get("/api/v1/namespaces/default/pods?limit=1")["metadata"]["remainingItemCount"]
            .as_u64()
            .map_or(0, |rest| rest + 1)
    };
    let all = count() + 1000;
    let has_all = || count() >= all;
    let (before, started, mut created) = (released(), Instant::now(), None);
    split.deploy("crowd", 1000);
    while released() < before + 1000.0 {
        assert!(started.elapsed() < 5 * PATIENCE);
        created = created.or_else(|| has_all().then(|| started.elapsed().as_secs_f64()));
        sleep(Duration::from_millis(200));
    }
    let done = started.elapsed().as_secs_f64();
    let created = created.unwrap_or(done);
    verdict(
        &format!("released / created, {done:.1} / {created:.1} s"),
        done / created,
        Target::AtMost(1.05),
    );
}
