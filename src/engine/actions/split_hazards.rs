//! Pods that a split must not divide, and those that it may harm.

use crate::document::{Json, quoted};
use crate::engine::context::RuleContext;
use crate::engine::fact::Pending;
use crate::kube::meta::selector::{Selector, Tags};
use crate::kube::pod::accessors::Pod;
use crate::kube::scheduling::affinity::REQUIRED_TERMS;
use crate::kube::scheduling::volume;
use crate::split::{self, POOL_LABEL, RULE_LABEL, ResolvedSplit};

/// Each takes two calls to the API server.
const MAX_CLAIMS: usize = 16;

/// `open` are the pools that the pod can use.
pub fn why_indivisible(context: RuleContext, open: &[usize]) -> Result<Option<String>, Pending> {
    let pod = context.pod();
    let mut terms = pod.required_terms("podAffinity").iter();
    if open.len() > 1 && terms.any(|term| selects_itself(term, pod, context.review.namespace())) {
        let why = "its required pod affinity keeps it with its siblings, and pools would part them";
        return Ok(Some(why.to_owned()));
    }
    // A controller disowns a pod whose labels no longer match, and makes another, without end.
    match context.controller() {
        Ok(controller) => {
            let mut keys = controller.into_iter().flat_map(|it| &it.selected_keys);
            let ours = keys.find(|key| [RULE_LABEL, POOL_LABEL].contains(&&***key));
            Ok(ours.map(|key| {
                format!("its controller selects pods by the label {key}, which a split sets; take that out of the selector")
            }))
        }
        Err(need @ Pending::Need(_)) => Err(need),
        Err(Pending::Unavailable(_)) => {
            let has_our_labels = split::pool_of(pod.0).is_some()
                || (pod.tag(Tags::Labels, RULE_LABEL).is_some() && !split::is_gated(pod.0));
            Ok(has_our_labels.then(|| {
                "it comes with a split's labels, and its controller's selector cannot be read; take them out of the template".to_owned()
            }))
        }
    }
}

/// Marks the pools from which one of the pod's volumes cannot be used. If that cannot be told, it says why.
pub fn rule_out_by_volumes(
    context: RuleContext,
    split: &mut ResolvedSplit,
) -> Result<Option<String>, Pending> {
    for (number, claim) in volume::claims_of(context.pod()).enumerate() {
        if number == MAX_CLAIMS {
            return Ok(Some(format!("it has over {MAX_CLAIMS} claims")));
        }
        let terms = match context.facts.volume_terms(claim) {
            Ok(Some(terms)) => terms.clone().under(&REQUIRED_TERMS),
            Ok(None) => continue,
            Err(need @ Pending::Need(_)) => return Err(need),
            Err(Pending::Unavailable(_)) => {
                return Ok(Some(format!(
                    "the volume of its claim {} cannot be read, and may be out of a pool's reach",
                    quoted(claim)
                )));
            }
        };
        for pool in &mut split.pools {
            pool.is_out_of_reach |= !pool.is_preferred && !pool.can_take(&terms);
        }
    }
    Ok(None)
}

/// A hard spread counts the nodes that the pod has affinity for, and does not tolerate yet.
pub fn warning_for_toleration(pod: &Json) -> Option<String> {
    let mut spreads = Pod(pod).hard_spreads();
    let spread = spreads.find(|it| it.text("nodeTaintsPolicy") != "Honor")?;
    Some(format!(
        "its hard spread by {} also counts the nodes that it may fall back to; set nodeTaintsPolicy: Honor",
        quoted(spread.text("topologyKey"))
    ))
}

/// Warnings for a pod that can use several pools, and that a split may harm.
pub fn warnings(pod: &Json) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(spread) = Pod(pod).hard_spreads().next() {
        let key = quoted(spread.text("topologyKey"));
        let harm = if spread.text("nodeAffinityPolicy") == "Ignore" {
            "can leave pods Pending under a split"
        } else {
            "holds only within each pool of a split"
        };
        warnings.push(format!(
            "its hard spread by {key} {harm}; give every pool nodes in each domain, or use ScheduleAnyway"
        ));
    }
    if let Some(term) = Pod(pod).required_terms("podAffinity").first() {
        warnings.push(format!(
            "it will wait in any pool that has no node in the same {} as the pods that it needs; give every pool one, or leave it out of the split",
            quoted(term.text("topologyKey"))
        ));
    }
    warnings
}

/// A namespace selector is taken to match, since leaving a pod whole is the safe mistake.
fn selects_itself(term: &Json, pod: Pod, namespace: &str) -> bool {
    let namespaces = term.get("namespaces");
    let is_at_home = !term.get("namespaceSelector").is_null()
        || namespaces.items().is_empty()
        || namespaces.strings().any(|name| name == namespace);
    let selector = term.get("labelSelector");
    is_at_home
        && !selector.is_null()
        && Selector::from_json(selector)
            .is_ok_and(|it| it.matches(|key| pod.tag(Tags::Labels, key)))
}
