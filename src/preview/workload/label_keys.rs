//! The API server folds `matchLabelKeys` into a pod's selectors. This takes them out again.

use crate::document::Json;
use crate::kube::pod::field::PodField;
use crate::kube::scheduling::affinity::{PREFERRED, REQUIRED};

/// When it stores a pod, the API server adds an expression for each of a term's label keys. Without
/// them the term is as the webhooks left it.
pub fn unfold_label_keys(pod: &mut Json) {
    for constraint in pod
        .at_mut(PodField::Spread.path())
        .map(Json::items_mut)
        .unwrap_or_default()
    {
        unfold_term(constraint);
    }
    for kind in ["podAffinity", "podAntiAffinity"] {
        for (list, inner) in [(REQUIRED, &[][..]), (PREFERRED, &["podAffinityTerm"])] {
            let Some(items) = pod.at_mut(&["spec", "affinity", kind, list]) else {
                continue;
            };
            for term in items
                .items_mut()
                .iter_mut()
                .filter_map(|item| item.at_mut(inner))
            {
                unfold_term(term);
            }
        }
    }
}

fn unfold_term(term: &mut Json) {
    let lists = ["matchLabelKeys", "mismatchLabelKeys"].map(|field| term.get(field).clone());
    let keys: Vec<&str> = lists.iter().flat_map(Json::strings).collect();
    let Some(selector) = term.get_mut("labelSelector") else {
        return;
    };
    let mut expressions = selector.take("matchExpressions").into_items();
    expressions.retain(|expression| !keys.contains(&expression.text("key")));
    if !expressions.is_empty() {
        selector.set("matchExpressions", Json::Array(expressions));
    }
}
