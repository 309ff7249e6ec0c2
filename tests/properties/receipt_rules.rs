//! Whatever a receipt says: the policy holds, only what podberth could have given yields, nothing goes
//! without a successor, and no rule sees it. It is compiled into the library, for its test and its fuzzer.
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use std::time::Instant;

use serde_json::{Value, json};

use crate::admit::Admission;
use crate::cluster::Cluster;
use crate::dice::{self, Dice};
use crate::document::{Json, View};
use crate::engine::{Endpoint, Receipts};
use crate::kube::admission::review::Review;
use crate::kube::meta::kind::Kind;
use crate::kube::meta::metadata::RECEIPT;
use crate::policy::PolicySet;
use crate::policy::load::{PolicyFile, Source, load};

/// Rules that fire only if they can see a receipt.
const SPIES: &str = r#"{"apiVersion": "podberth/v1", "kind": "Policy", "name": "spies", "rules": [
    {"when": {"pod": {"annotations": "podberth/receipt"}}, "then": {"warn": "SEEN"}},
    {"when": {"pod": {"fields": {"annotations.*": "{*"}}}, "then": {"deny": "SEEN"}}]}"#;
const NAMES: [&str; 3] = ["schedulerName", "priorityClassName", "runtimeClassName"];
/// A value that no generated rule spells out. It stands for another webhook's.
const FOREIGN: &str = "9";

struct Webhook {
    policies: PolicySet,
    text: String,
    cluster: Cluster,
}

impl Webhook {
    fn random(dice: &mut Dice) -> Option<Self> {
        let text = dice.policy();
        let files = [
            format!("apiVersion: podberth/v1\nkind: Policy\n{text}"),
            SPIES.to_owned(),
        ];
        let sources = files.map(|file| {
            Source::Policy(PolicyFile {
                name: "p.yaml".into(),
                bytes: file.into_bytes(),
            })
        });
        let mut cluster = Cluster::default();
        cluster
            .objects
            .add(Kind::Namespace, tree(&dice::objects()[0]));
        Some(Self {
            policies: load(&sources).ok()?.set,
            text,
            cluster,
        })
    }

    /// The pod as patched, or why it is denied.
    fn call(&self, endpoint: Endpoint, receipts: Receipts, pod: &Value) -> Result<Value, String> {
        let review = Review::of_new_pod(tree(pod), Json::Null);
        let admission = Admission::new(&self.policies, &self.cluster, Instant::now());
        let decision = Admission {
            endpoint,
            receipts,
            ..admission
        }
        .decide(&review)
        .unwrap();
        assert!(
            !decision.reply(&review).contains("SEEN"),
            "a rule saw the receipt"
        );
        if let Some(denial) = decision.denial() {
            return Err(denial.message.clone());
        }
        let patch: Vec<_> = decision.patch().iter().map(|it| it.owned()).collect();
        Ok(serde_json::from_str(&review.into_patched(&patch).to_string()).unwrap())
    }

    fn receipt_for(&self, pod: &Value) -> Value {
        let placed = self
            .call(Endpoint::Mutate, Receipts::On, pod)
            .unwrap_or_default();
        placed["metadata"]["annotations"][RECEIPT].clone()
    }
}

fn tree(value: &Value) -> Json<'static> {
    View::Whole.read(&value.to_string()).unwrap().owned()
}

fn random_pod(dice: &mut Dice) -> Value {
    let mut pod = dice.pod();
    pod["metadata"]["namespace"] = "ns".into();
    pod
}

fn without_receipt(pod: &Value) -> Value {
    let mut pod = pod.clone();
    let annotations = pod["metadata"]["annotations"].take();
    let mut annotations = annotations.as_object().cloned().unwrap_or_default();
    annotations.remove(RECEIPT);
    pod["metadata"]["annotations"] = annotations.into();
    pod
}

/// What an earlier webhook, or one between two passes, might do.
fn meddle(dice: &mut Dice, pod: &mut Value) {
    match dice.below(5) {
        0 => pod["spec"]["nodeSelector"][dice.key()] = FOREIGN.into(),
        1 => pod["metadata"]["labels"][dice.key()] = dice.pick(&[FOREIGN, "1", "2"]).into(),
        2 => pod["spec"][dice.pick(&NAMES)] = FOREIGN.into(),
        3 => pod["spec"]["overhead"] = json!({"cpu": "2"}),
        _ => pod["spec"]["priority"] = 1.into(),
    }
}

/// Claims most of what the pod has, and that it replaced what another pod has.
fn edited_receipt(dice: &mut Dice, pod: &Value, digest: &str) -> Value {
    let other = random_pod(dice);
    let [added, replaced] = [pod, &other].map(|pod| {
        let mut all = pod["spec"].clone();
        all["requiredNodeAffinity"] = requirements(pod).into();
        all["labels"] = pod["metadata"]["labels"].clone();
        all.as_object_mut()
            .unwrap()
            .retain(|key, _| key != "containers" && !dice.one_in(4));
        all
    });
    let container = pod["spec"]["containers"][0]["name"].as_str().unwrap_or("c");
    let entry =
        json!({"name": "r", "added": added, "replaced": replaced, "env": {container: ["A"]}});
    json!({"v": 1, "policy": digest, "rules": [entry]})
        .to_string()
        .into()
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

fn requirements(pod: &Value) -> Vec<Value> {
    let required =
        &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let terms = list(&required["nodeSelectorTerms"]);
    let parts = terms
        .iter()
        .flat_map(|term| [&term["matchExpressions"], &term["matchFields"]]);
    parts.flat_map(list).collect()
}

/// JSON pointers to the single values that a rule or another webhook can set.
fn single_values() -> Vec<String> {
    let mut pointers = Vec::from(NAMES.map(|name| format!("/spec/{name}")));
    for map in ["/spec/nodeSelector", "/metadata/labels"] {
        pointers.extend(["a", "x.io~1b"].map(|key| format!("{map}/{key}")));
    }
    pointers
}

/// Returns whether the receipt made a difference. `text` is one to try in place of a generated one,
/// with `DIGEST` for the policy's.
pub fn check(seed: u64, text: Option<&str>) -> bool {
    let dice = &mut Dice(seed);
    let Some(webhook) = Webhook::random(dice) else {
        return false;
    };
    let digest = &*webhook.policies.digest;
    let mut pod = random_pod(dice);
    let other = if dice.one_in(3) {
        Webhook::random(dice)
    } else {
        None
    };
    let placed_by = other.as_ref().unwrap_or(&webhook);
    if dice.one_in(2) {
        pod = placed_by
            .call(Endpoint::Mutate, Receipts::On, &pod)
            .unwrap_or(pod);
    }
    meddle(dice, &mut pod);
    meddle(dice, &mut pod);
    let receipt = match (text, dice.below(4)) {
        (Some(text), _) => text.replace("DIGEST", digest).into(),
        (None, 0) => pod["metadata"]["annotations"][RECEIPT].clone(),
        (None, 1) => placed_by.receipt_for(&random_pod(dice)),
        (None, _) => edited_receipt(dice, &pod, &placed_by.policies.digest),
    };
    if receipt.is_null() {
        return false;
    }
    let bare = without_receipt(&pod);
    let claims: Value = serde_json::from_str(receipt.as_str().unwrap()).unwrap_or_default();
    pod["metadata"]["annotations"][RECEIPT] = receipt;
    let about = format!("seed {seed}\n{}{pod}", webhook.text);

    let plain = webhook.call(Endpoint::Mutate, Receipts::Off, &bare);
    let placed = webhook.call(Endpoint::Mutate, Receipts::On, &pod);
    let is_own = claims["policy"] == digest;
    let without = |result: &Result<Value, String>| {
        result.as_ref().map(without_receipt).map_err(String::clone)
    };
    if !is_own {
        assert_eq!(
            without(&placed),
            without(&plain),
            "another policy's was heeded: {about}"
        );
    }
    let result = match &placed {
        Ok(result) => without_receipt(result),
        Err(why) => {
            assert!(
                plain.is_err() || why.contains("has applied"),
                "{why}: {about}"
            );
            return false;
        }
    };

    // A new runtime class takes the overhead off, and the API server puts one back.
    let mut stored = result.clone();
    stored["spec"]["overhead"] = pod["spec"]["overhead"].clone();
    let again = webhook.call(Endpoint::Mutate, Receipts::Off, &stored);
    assert!(
        without(&placed) == without(&plain) || again == Ok(stored),
        "the policy does not hold: {about}"
    );
    let verdicts = [placed.as_ref().unwrap(), &result]
        .map(|pod| webhook.call(Endpoint::Validate, Receipts::On, pod).err());
    assert_eq!(verdicts[0], verdicts[1], "{about}");

    // Whatever else differs from the pod that was sent is the receipt's doing.
    let has_own_say = ["override", "remove", "treatAsUnset", "keptn"]
        .iter()
        .any(|word| webhook.text.contains(word));
    let can_give_anything = webhook.text.contains("$(v)") || webhook.text.contains("inTree");
    for pointer in single_values() {
        let (sent, got) = (bare.pointer(&pointer), result.pointer(&pointer));
        if has_own_say || sent.is_none_or(|it| it.is_null() || it == "") || sent == got {
            continue;
        }
        assert!(
            can_give_anything || sent.unwrap() != FOREIGN,
            "{pointer} yielded: {about}"
        );
        let key = pointer.rsplit('/').next().unwrap().replace("~1", "/");
        let is_constrained = requirements(&result).iter().any(|it| it["key"] == key);
        assert!(
            got.is_some() || (pointer.contains("nodeSelector") && is_constrained),
            "{pointer} is gone: {about}"
        );
    }
    let lost = |field: &str| {
        let kept = list(&result["spec"][field]);
        list(&bare["spec"][field])
            .iter()
            .any(|item| !kept.contains(item))
    };
    assert!(!lost("schedulingGates"), "{about}");
    let has_gained = |field: &str| {
        let sent = list(&bare["spec"][field]);
        list(&result["spec"][field])
            .iter()
            .any(|item| !sent.contains(item))
    };
    assert!(
        !lost("topologySpreadConstraints") || has_gained("topologySpreadConstraints"),
        "{about}"
    );
    let has_moved = ["nodeSelector", "affinity"]
        .iter()
        .any(|it| result["spec"][it] != bare["spec"][it]);
    assert!(
        has_own_say || !lost("tolerations") || has_gained("tolerations") || has_moved,
        "{about}"
    );
    without(&placed) != without(&plain)
}

#[test]
fn whatever_a_receipt_says_the_four_rules_hold() {
    let heeded = (0..8000).filter(|seed| check(*seed, None)).count();
    assert!(heeded > 60, "only {heeded} receipts made a difference");
}
