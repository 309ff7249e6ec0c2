//! Plans, drains and diagnoses that have a finding, with their reading damaged. None may ever exit 0.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::control_plane::workload;
use crate::support::dice::Dice;
use crate::support::mock_api::{MockApi, reply};
use crate::support::stored::{self, asking, deployment, node};
use crate::support::*;

const SEEDS: u64 = 12;

/// A cluster and a question, whose one finding rests on as few objects as it can.
struct Question {
    objects: Vec<Value>,
    arguments: Vec<&'static str>,
    manifest: Option<Value>,
    /// The kinds that the docs let an export leave out, and on which this finding rests.
    optional: &'static [&'static str],
}

#[derive(Clone, Copy, Debug)]
enum Damage {
    Status(u16),
    Cut,
    Closed,
    Silence,
}

const DAMAGES: [Damage; 7] = [
    Damage::Status(403),
    Damage::Status(410),
    Damage::Status(429),
    Damage::Status(500),
    Damage::Cut,
    Damage::Closed,
    Damage::Silence,
];

fn question(seed: u64) -> Question {
    let dice = &mut Dice(seed);
    let names: Vec<String> = (0..3 + dice.below(4)).map(|it| format!("n{it}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let mut objects = vec![stored::namespace("shop")];
    objects.extend(names.iter().map(|name| node(name, 4)));
    objects.extend(deployment("web", &asking(3), &names));
    let last = names[names.len() - 1];
    let in_shop = |kind: &str, api_version: &str, spec: Value| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "namespace": "shop", "uid": "a"}, "spec": spec});
    let mut question = Question {
        objects: Vec::new(),
        arguments: vec!["plan", "--drain=n0"],
        manifest: None,
        optional: &[],
    };
    let new = |cpus| Some(workload("Deployment", "new", Some(1), &asking(cpus)));
    match seed % 6 {
        0 => question
            .arguments
            .extend(dice.one_in(2).then_some("--fail-on=denied")),
        1 => {
            objects.push(node("spare", 4));
            let spec = json!({"maxUnavailable": 0, "selector": {"matchLabels": {"app": "web"}}});
            objects.push(in_shop("PodDisruptionBudget", "policy/v1", spec));
            question
                .arguments
                .extend(dice.one_in(2).then_some("--fail-on=denied"));
            question.optional = &["PodDisruptionBudget"];
        }
        2 => (question.arguments, question.manifest) = (vec!["plan", "-nshop"], new(2)),
        3 => {
            objects.push(in_shop(
                "ResourceQuota",
                "v1",
                json!({"hard": {"pods": names.len().to_string()}}),
            ));
            (question.arguments, question.manifest) = (vec!["plan", "-nshop"], new(1));
            question.optional = &["ResourceQuota"];
        }
        4 => {
            objects.extend(deployment("waits", &asking(2), &[""]));
            question.arguments = vec!["pending", "-A"];
        }
        _ => {
            let mut lacking = deployment("lacking", &asking(0), &[last]);
            lacking[0]["spec"]["replicas"] = 2.into();
            objects.extend(lacking);
            question.arguments = vec!["pending", "-A"];
        }
    }
    Question {
        objects,
        ..question
    }
}

/// Answers as an API server with pages of two would. Selectors only narrow, so it may pass over them.
fn answer(objects: &[Value], target: &str) -> Option<String> {
    let Some((path, query)) = target.split_once('?') else {
        return reply(404, &json!({}));
    };
    let plural = path.rsplit('/').next().unwrap();
    let mut all = objects.to_vec();
    all.retain(|it| text(&it["kind"]).to_lowercase() + "s" == plural);
    all.sort_by_key(|it| it["metadata"]["name"].to_string());
    let start = query
        .split_once("continue=")
        .map_or(0, |(_, token)| token.parse().unwrap());
    let next = if start + 2 < all.len() {
        (start + 2).to_string()
    } else {
        String::new()
    };
    let page: Vec<&Value> = all.iter().skip(start).take(2).collect();
    reply(
        200,
        &json!({"kind": "List", "metadata": {"continue": next}, "items": page}),
    )
}

fn damaged(whole: Option<String>, damage: Damage) -> Option<String> {
    match damage {
        Damage::Status(status) => {
            reply(status, &json!({})).map(|it| it.replace("After: 1", "After: 0"))
        }
        Damage::Cut => {
            let whole = whole?.replacen("\r\n", "\r\nConnection: close\r\n", 1);
            Some(whole[..whole.len() - 1].to_owned())
        }
        Damage::Closed => Some(String::new()),
        Damage::Silence => None,
    }
}

impl Question {
    fn ask(&self, source: &[&str]) -> Output {
        let input = self.manifest.as_ref().map(|_| "-");
        let arguments = self.arguments.iter().chain(source).chain(&input);
        podberth(
            arguments,
            self.manifest
                .as_ref()
                .map(Value::to_string)
                .unwrap_or_default(),
        )
    }

    /// From files, each as `--objects` if there is a manifest, and otherwise as the input.
    fn ask_of(&self, paths: &[String]) -> Output {
        let prefix = if self.manifest.is_some() {
            "--objects="
        } else {
            ""
        };
        let source: Vec<String> = paths.iter().map(|path| format!("{prefix}{path}")).collect();
        self.ask(&source.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// With a record of what it is asked for.
    fn cluster(&self) -> (MockApi, Arc<Mutex<Vec<String>>>) {
        let targets = Arc::new(Mutex::new(Vec::new()));
        let (objects, record) = (self.objects.clone(), Arc::clone(&targets));
        let api = MockApi::start(move |request| {
            record.lock().unwrap().push(request.target().to_owned());
            answer(&objects, request.target())
        });
        (api, targets)
    }
}

#[test]
fn no_damaged_page_gives_an_all_clear_and_a_passing_fault_changes_nothing() {
    concurrently(SEEDS as usize, |seed| {
        let (question, dice) = (question(seed as u64), &mut Dice(seed as u64 + 100));
        let (api, targets) = question.cluster();
        let whole = question.ask(&["--kubeconfig", &api.kubeconfig]).exits(1);
        assert!(!whole.stdout.contains("Not judged"), "{}", whole.stdout);
        let targets = targets.lock().unwrap().clone();
        for target in targets {
            let damage = dice.pick(&DAMAGES);
            let is_lasting =
                matches!(damage, Damage::Status(403 | 410) | Damage::Silence) || dice.one_in(2);
            let about = format!("seed {seed}: {damage:?} for {target}");
            let (objects, has_struck) = (question.objects.clone(), AtomicBool::new(false));
            api.answer(move |request| {
                let whole = answer(&objects, request.target());
                let strikes = request.target() == target
                    && (is_lasting || !has_struck.swap(true, Ordering::SeqCst));
                if strikes {
                    damaged(whole, damage)
                } else {
                    whole
                }
            });
            let timeout = if matches!(damage, Damage::Silence) {
                "300ms"
            } else {
                "1m"
            };
            let output = question.ask(&[
                "--kubeconfig",
                &api.kubeconfig,
                "--request-timeout",
                timeout,
            ]);
            match (damage, is_lasting) {
                (_, false) => assert_eq!(
                    (output.code, &output.stdout),
                    (Some(1), &whole.stdout),
                    "{about}"
                ),
                (Damage::Status(403), _) => {
                    assert!(matches!(output.code, Some(1 | 2)), "{about}: {output:?}")
                }
                (_, true) => assert_eq!((output.code, &*output.stdout), (Some(2), ""), "{about}"),
            }
        }
    });
}

#[test]
fn no_missing_or_empty_file_gives_an_all_clear() {
    for seed in 0..SEEDS {
        let (question, scratch) = (question(seed), Scratch::new());
        let mut kinds: Vec<&str> = question
            .objects
            .iter()
            .map(|it| text(&it["kind"]))
            .collect();
        kinds.sort_unstable();
        kinds.dedup();
        let write = |kind: &str| {
            let name = format!("dump/{}s.json", kind.to_lowercase());
            scratch.write(
                &name,
                stored::typed_list(kind, &question.objects).to_string(),
            )
        };
        let (paths, directory): (Vec<String>, _) = (
            kinds.iter().map(|kind| write(kind)).collect(),
            [scratch.path("dump")],
        );
        question.ask_of(&paths).exits(1);
        question.ask_of(&directory).exits(1);
        for (kind, path) in kinds.iter().zip(&paths) {
            let about = format!("seed {seed}, {kind}");
            std::fs::write(path, "").unwrap();
            question.ask_of(&paths).exits(2);
            assert_ne!(question.ask_of(&directory).code, Some(0), "empty: {about}");
            std::fs::remove_file(path).unwrap();
            question.ask_of(&paths).exits(2);
            if !question.optional.contains(kind) {
                assert_ne!(
                    question.ask_of(&directory).code,
                    Some(0),
                    "missing: {about}"
                );
            }
            write(kind);
        }
    }
}

#[test]
fn no_part_of_a_snapshot_can_go_missing_unnoticed() {
    for seed in 0..SEEDS / 2 {
        let (question, scratch) = (question(seed), Scratch::new());
        let (api, _) = question.cluster();
        let whole = podberth(["snapshot", "--kubeconfig", &api.kubeconfig], "").exits(0);
        let ask = |text: &str| question.ask_of(&[scratch.write("snapshot.json", text)]);
        assert_eq!(
            ask(&whole.stdout).exits(1).stdout,
            question.ask(&["--kubeconfig", &api.kubeconfig]).stdout
        );
        ask(&whole.stdout[..Dice(seed).below(whole.stdout.len() - 2)]).exits(2);
        let all = items(&whole.json()["items"]).to_vec();
        let mut kinds: Vec<&str> = all.iter().map(|it| text(&it["kind"])).collect();
        kinds.sort_unstable();
        kinds.dedup();
        for kind in kinds {
            let mut rest = all.clone();
            let listing = kind.to_lowercase() + "s";
            rest.retain(|it| it["kind"] != kind);
            assert_ne!(
                ask(&stored::list(&rest)).code,
                Some(0),
                "seed {seed}, {kind}"
            );
            rest.retain(|it| it["metadata"]["name"] != listing);
            assert_ne!(
                ask(&stored::list(&rest)).code,
                Some(0),
                "seed {seed}, {kind} and its listing"
            );
        }
    }
}
