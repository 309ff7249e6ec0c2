//! Required node affinity. Terms are ORed, so a further constraint has to go into each of them.

use std::collections::HashSet;

use crate::document::View::{self, Text};
use crate::document::{Invalid, Json, require};
use crate::kube::pod::canonical::canonical;

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// The path from a pod's root to the terms of its required node affinity.
pub const REQUIRED_TERMS: [&str; 5] = [
    "spec",
    "affinity",
    "nodeAffinity",
    REQUIRED,
    "nodeSelectorTerms",
];

/// Terms multiply from rule to rule, and the scheduler tries each on every node.
pub const MAX_TERMS: usize = 256;
/// Each of a pod's terms is copied once per term of the rule. etcd would refuse a pod much larger than this.
const MAX_TERM_BYTES: usize = 1 << 20;

pub const TERM_PARTS: [&str; 2] = ["matchExpressions", "matchFields"];

/// A pod's `affinity`. All of it is kept, since a patch may carry a term back.
pub fn view() -> View {
    let expressions = View::list(View::open([
        ("key", Text),
        ("operator", Text),
        ("values", View::list(Text)),
    ]));
    let term = View::open(TERM_PARTS.map(|part| (part, expressions.clone())));
    let required = View::open([("nodeSelectorTerms", View::list(term.clone()))]);
    let preferred = View::list(View::open([("preference", term)]));
    let of_nodes = View::open([(REQUIRED, required), (PREFERRED, preferred)]);
    let selector = View::open([
        ("matchLabels", View::map(Text)),
        ("matchExpressions", expressions),
    ]);
    let pod_term = View::open([("labelSelector", selector)]);
    let preferred = View::list(View::open([("podAffinityTerm", pod_term.clone())]));
    let of_pods = View::open([(REQUIRED, View::list(pod_term)), (PREFERRED, preferred)]);
    View::open([
        ("nodeAffinity", of_nodes),
        ("podAffinity", of_pods.clone()),
        ("podAntiAffinity", of_pods),
    ])
}

/// Terms that a node fits exactly when it fits both `own` and `wanted`, or `None` if `own` are such already.
pub fn narrow<'a>(own: &[Json<'a>], wanted: &[Json<'a>]) -> Result<Option<Vec<Json<'a>>>, Invalid> {
    // An empty term matches no node. Filling it in would widen it.
    let wanted: Vec<&Json> = wanted.iter().filter(|term| !is_empty(term)).collect();
    let is_settled =
        |term: &Json| is_empty(term) || wanted.iter().any(|wanted| implies(term, wanted));
    if own.iter().all(is_settled) {
        return Ok(None);
    }
    if wanted.is_empty() {
        return Ok(Some(vec![Json::Object(Vec::new())]));
    }
    let copies = |term| if is_settled(term) { 1 } else { wanted.len() };
    let count: usize = own.iter().map(copies).sum();
    require(count <= MAX_TERMS, || {
        format!("required node affinity would have {count} terms, and the limit is {MAX_TERMS}")
    })?;
    let bytes: usize = own.iter().map(|it| copies(it) * it.text_length()).sum();
    require(bytes <= MAX_TERM_BYTES, || {
        let limit = MAX_TERM_BYTES >> 20;
        format!("required node affinity would be larger than {limit} MiB")
    })?;
    let mut terms = Vec::with_capacity(count);
    for term in own {
        if is_settled(term) {
            terms.push(term.clone());
        } else {
            terms.extend(wanted.iter().map(|wanted| both(term, wanted)));
        }
    }
    Ok(Some(terms))
}

pub fn is_empty(term: &Json) -> bool {
    requirements(term).next().is_none()
}

fn requirements<'t>(term: &'t Json) -> impl Iterator<Item = &'t Json<'t>> {
    TERM_PARTS.iter().flat_map(|part| term.get(part).items())
}

/// The requirements of each term that can match a node, in their one spelling.
pub fn canonical_terms(pod: &Json) -> Vec<HashSet<String>> {
    let mut terms = Vec::new();
    for term in pod.at(&REQUIRED_TERMS).items() {
        if !is_empty(term) {
            terms.push(requirements(term).map(canonical).collect());
        }
    }
    if pod.at(&REQUIRED_TERMS).is_null() {
        terms.push(HashSet::new());
    }
    terms
}

/// Whether two pods' terms differ only in those that ask for more than another, and so add no node.
pub fn are_equivalent(a: &Json, b: &Json) -> bool {
    if a.at(&REQUIRED_TERMS) == b.at(&REQUIRED_TERMS) {
        return true;
    }
    let a = canonical_terms(a);
    let b = canonical_terms(b);
    let implies = |these: &[HashSet<String>], those: &[HashSet<String>]| {
        these
            .iter()
            .all(|term| those.iter().any(|other| other.is_subset(term)))
    };
    a.len().max(b.len()) <= MAX_TERMS && implies(&a, &b) && implies(&b, &a)
}

/// Whether `term` has every requirement of `wanted`.
fn implies(term: &Json, wanted: &Json) -> bool {
    TERM_PARTS.iter().all(|part| {
        let own = term.get(part).items();
        wanted.get(part).items().iter().all(|need| has(own, need))
    })
}

/// One term with the requirements of two.
fn both<'a>(term: &Json<'a>, wanted: &Json<'a>) -> Json<'a> {
    let mut result = term.clone();
    for part in TERM_PARTS {
        let own = term.get(part).items();
        for need in wanted.get(part).items() {
            if !has(own, need) {
                result.push_at(&[part], need.clone());
            }
        }
    }
    result
}

/// Whether an item of the list says the same as `wanted`.
pub fn has(list: &[Json], wanted: &Json) -> bool {
    let spelt = canonical(wanted);
    list.iter()
        .any(|item| item.text("key") == wanted.text("key") && canonical(item) == spelt)
}

/// The requirement that a node's label has one of these values.
pub fn is_in<'v>(key: &str, values: impl IntoIterator<Item = &'v str>) -> Json<'static> {
    let mut requirement = Json::texts([("key", key), ("operator", "In")]).owned();
    requirement.set("values", Json::array(values).owned());
    requirement
}
