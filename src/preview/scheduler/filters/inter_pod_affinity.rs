//! InterPodAffinity: required affinity binds the new pod, and anti-affinity binds both ways.

use std::collections::BTreeSet;

use crate::document::Json;
use crate::kube::meta::selector::{Operator, Requirement, Selector, Tags};
use crate::kube::pod::accessors::Pod;
use crate::preview::scheduler::status::{Reason, Status};

/// One required term of a pod's affinity or anti-affinity.
#[derive(PartialEq, Eq, Hash)]
pub struct PodTerm {
    pub key: String,
    pub pods: PodSelector,
}

/// The pods that a term or a spread is about.
#[derive(PartialEq, Eq, Hash)]
pub struct PodSelector {
    /// `None` is every namespace.
    pub namespaces: Option<BTreeSet<String>>,
    /// `None` matches no pod.
    pub labels: Option<Selector>,
}

impl PodTerm {
    /// `selected` gives the namespaces that a selector matches.
    pub fn of(term: &Json, pod: Pod, selected: &mut impl FnMut(&Selector) -> Vec<String>) -> Self {
        let mut names: BTreeSet<String> = term
            .get("namespaces")
            .strings()
            .map(str::to_owned)
            .collect();
        let mut is_everywhere = false;
        let by_label = term.get("namespaceSelector");
        if by_label.is_null() {
            if names.is_empty() {
                names.insert(pod.0.get("metadata").text("namespace").to_owned());
            }
        } else if let Ok(selector) = Selector::from_json(by_label) {
            is_everywhere = selector.0.is_empty();
            if !is_everywhere {
                names.extend(selected(&selector));
            }
        }
        Self {
            key: term.text("topologyKey").to_owned(),
            pods: PodSelector {
                namespaces: (!is_everywhere).then_some(names),
                labels: label_selector(term, pod),
            },
        }
    }
}

impl PodSelector {
    pub fn matches<'v>(&self, namespace: &str, label: impl Fn(&str) -> Option<&'v str>) -> bool {
        self.namespaces
            .as_ref()
            .is_none_or(|names| names.contains(namespace))
            && self
                .labels
                .as_ref()
                .is_some_and(|selector| selector.matches(label))
    }
}

/// With `matchLabelKeys` and `mismatchLabelKeys` folded in, as the API server stores it.
pub fn label_selector(term: &Json, pod: Pod) -> Option<Selector> {
    let written = term.get("labelSelector");
    if written.is_null() {
        return None;
    }
    let mut selector = Selector::from_json(written).ok()?;
    let lists = [
        ("matchLabelKeys", Operator::In as fn(_) -> _),
        ("mismatchLabelKeys", Operator::NotIn),
    ];
    for (field, operator) in lists {
        for key in term.get(field).strings() {
            let Some(value) = pod.tag(Tags::Labels, key) else {
                continue;
            };
            let need = Requirement {
                key: key.to_owned(),
                operator: operator(vec![value.to_owned()]),
            };
            if !selector.0.contains(&need) {
                selector.0.push(need);
            }
        }
    }
    Some(selector)
}

/// `matching` counts the pods in the node's domain that the new pod's term matches. A node without the key passes.
pub fn filter_anti_affinity(key: &str, matching: Option<i64>) -> Status<'_> {
    match matching {
        Some(1..) => Status::No(Reason::AntiAffinity(key)),
        Some(_) | None => Status::Fits,
    }
}

/// `holders` counts the pods there that have a term which matches the new pod.
pub fn filter_others_anti_affinity(key: &str, holders: Option<i64>) -> Status<'_> {
    match holders {
        Some(1..) => Status::No(Reason::OthersAntiAffinity(key)),
        Some(_) | None => Status::Fits,
    }
}

/// `matching` counts the pods there that match all of the new pod's terms. The first pod of a group that
/// keeps together may go anywhere.
pub fn filter_affinity(
    key: &str,
    matching: Option<i64>,
    exists_anywhere: bool,
    matches_itself: bool,
) -> Status<'_> {
    let is_first = matches_itself && !exists_anywhere;
    // Only a node that is yet to be launched lacks the key here, and it can be launched in any domain.
    if is_first || matching.map_or(exists_anywhere, |count| count > 0) {
        Status::Fits
    } else {
        Status::No(Reason::PodAffinity(key))
    }
}
