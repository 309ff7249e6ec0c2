//! What `kubectl apply` keeps of a live workload: whatever neither the last manifest nor the new one mentions.

use crate::document::{Json, View};
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::metadata::LAST_APPLIED;

/// The fields of a template's spec that bear on its node.
const FIELDS: [&str; 7] = [
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "priorityClassName",
    "runtimeClassName",
    "containers",
];

/// The part of its template's spec that others have set since the last apply. Null if that is not known.
pub fn set_by_others(kind: WorkloadKind, live: &Json) -> Json<'static> {
    let Ok(applied) = View::Whole.read(live.at(&["metadata", "annotations"]).text(LAST_APPLIED))
    else {
        return Json::Null;
    };
    let [live, applied] = [live, &applied].map(|it| it.at(kind.template_path()).get("spec"));
    let mut kept = Json::Null;
    for field in FIELDS {
        let mut rest = Json::Null;
        if field == "containers" {
            for container in live.get(field).items() {
                let name = container.text("name");
                let written = applied
                    .get(field)
                    .items()
                    .iter()
                    .find(|it| it.text("name") == name);
                let resources = without(
                    container.get("resources"),
                    written.unwrap_or(container).get("resources"),
                );
                if !resources.is_null() {
                    rest.set(name.to_owned(), resources);
                }
            }
        } else {
            rest = without(live.get(field), applied.get(field));
        }
        if !rest.is_null() {
            kept.set(field, rest);
        }
    }
    kept
}

/// Puts what `set_by_others` found into a new template's spec, wherever that says nothing.
pub fn keep(kept: &Json<'static>, spec: &mut Json<'static>) {
    let mut kept = kept.clone();
    let resources = kept.take("containers");
    fill(spec, &kept);
    for container in spec
        .get_mut("containers")
        .map(Json::items_mut)
        .unwrap_or_default()
    {
        let own = resources.get(container.text("name"));
        if !own.is_null() {
            fill(container, &own.clone().under(&["resources"]));
        }
    }
}

fn without(live: &Json, applied: &Json) -> Json<'static> {
    if applied.is_null() && !matches!(live, Json::Object(_)) {
        return live.owned();
    }
    let mut rest = Json::Null;
    for (key, value) in live.entries() {
        let own = without(value, applied.get(key));
        if !own.is_null() {
            rest.set(key.to_string(), own);
        }
    }
    rest
}

fn fill(written: &mut Json<'static>, kept: &Json<'static>) {
    for (key, value) in kept.entries() {
        match written.get_mut(key).filter(|it| !it.is_null()) {
            Some(own) => fill(own, value),
            None => written.set(key.clone(), value.clone()),
        }
    }
}
