//! Refuses a change to podberth's own ConfigMap with which a replica could not start, or that loses the rules by a slip.

use crate::cluster::Cluster;
use crate::config::origins::{self, Origin};
use crate::document::{Json, View};
use crate::engine::Decision;
use crate::kube::admission::reply::Denial;
use crate::kube::admission::review::Review;
use crate::kube::meta::metadata::{self, OBJECT};
use crate::kube::meta::selector::Tags;
use crate::policy::POLICY_CONFIG_MAP;
use crate::policy::load::{self, Loaded};

/// The release whose manifests the ConfigMap came with.
const VERSION_ANNOTATION: &str = "podberth/version";
/// What the base and the chart install until they are given a policy.
const PLACEHOLDER: &str = include_str!("../../manifests/policy.yaml");
/// The API server stores at most 1 MiB, and refuses more after we have answered.
const MAX_BYTES: usize = 2 << 20;

pub fn is_changed_by(review: &Review, cluster: &Cluster) -> bool {
    let home = cluster.pod_namespace();
    review.resource.name == "configmaps"
        && review.operation.stores_object()
        && review.name() == POLICY_CONFIG_MAP
        && home.is_none_or(|home| home == review.namespace())
}

/// `body` is the review, whose ConfigMap has not been parsed yet.
pub fn judge(body: &[u8], origins: &[Origin]) -> Decision<'static> {
    let mut view = OBJECT.clone();
    view.widen(View::only(
        ["data", "binaryData"].map(|it| (it, View::Whole)),
    ));
    let view = View::only([("object", view.clone()), ("oldObject", view)]).under(&["request"]);
    let text = str::from_utf8(body).unwrap_or_default();
    let review = view.read(text).unwrap_or_default();
    let object = review.at(&["request", "object"]);
    let mut decision = Decision::default();
    if object.text_length() > MAX_BYTES {
        return decision;
    }
    let load = |config_map: &Json| {
        let sources = origins::read_with(origins, &origins::files_of(config_map));
        load::load(&sources.map_err(|error| error.to_string())?).map_err(|error| error.to_string())
    };
    let old = review.at(&["request", "oldObject"]);
    let has_more_rules = |old: Loaded, new: &Loaded| old.set.rules().len() > new.set.rules().len();
    match load(object) {
        Ok(new)
            if object.get("data").text("policy.yaml") == PLACEHOLDER
                && old.get("data").text("policy.yaml") != PLACEHOLDER
                && old.text_length() <= MAX_BYTES
                && load(old).is_ok_and(|old| has_more_rules(old, &new)) =>
        {
            decision.deny(Denial {
                code: 400,
                message: "this would replace the installed rules with the empty policy that podberth ships; \
                          apply your site or your values instead, or give a policy of your own with no rules"
                    .to_owned(),
            });
        }
        Ok(new) => decision.warnings = new.warnings.iter().map(ToString::to_string).collect(),
        Err(why) if is_from_a_later_release(object) => decision.warnings.push(format!(
            "this policy is for a later podberth, and the running one keeps its own: {why}"
        )),
        Err(why) => decision.deny(Denial {
            code: 400,
            message: format!("podberth could not start with this policy:\n{why}"),
        }),
    }
    decision
}

fn is_from_a_later_release(object: &Json) -> bool {
    let numbers = |version: &str| -> Vec<u64> {
        let parts = version.split(['.', '-']);
        parts.map_while(|part| part.parse().ok()).collect()
    };
    metadata::tag(object, Tags::Annotations, VERSION_ANNOTATION)
        .is_some_and(|version| numbers(version) > numbers(env!("CARGO_PKG_VERSION")))
}
