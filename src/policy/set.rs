//! All the policies that are in force together.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::action::{Action, Dedicate};
use super::analysis::access::{Read, TagKeys};
use super::condition::{Clause, Test};
use super::rule::{Body, Location, Rule, Uses};
use super::templates::glob::Globs;
use crate::document::View;
use crate::kube::admission::review;
use crate::kube::meta::selector::Selector;
use crate::kube::pod::field::{POD, PodField};
use crate::kube::scheduling::toleration::DEFAULT_SECONDS;
use crate::kube::scheduling::volume;

/// Policies in the order they are applied.
pub struct PolicySet {
    pub policies: Vec<Policy>,
    /// Of what they say, however it is laid out and whatever the files are called.
    pub digest: String,
    /// The cluster's default eviction delay.
    pub default_toleration_seconds: i64,
    /// Globs for the keys that rules may set, by field.
    pub written_keys: HashMap<PodField, Globs>,
    pub reservations: Vec<Reservation>,
    /// Whether any label or annotation of a namespace is read.
    pub reads_namespaces: bool,
    /// What is parsed of a pod for these policies.
    pub pod_view: View,
    /// What is parsed of a review, with `pod_view` for each pod in it.
    pub review_view: View,
}

/// One document of `kind: Policy`.
pub struct Policy {
    pub location: Location,
    /// Whether it has the key `rules`, even with an empty list.
    #[cfg_attr(not(feature = "commands"), expect(dead_code))]
    pub lists_rules: bool,
    pub default_toleration_seconds: Option<i64>,
    pub scope: Scope,
    pub rules: Vec<Rule>,
    pub uses: Uses,
}

/// The namespaces that a policy is for.
#[derive(Default)]
pub struct Scope {
    pub excluded: Globs,
    pub selector: Selector,
    /// The exclusions and the selector as one clause, for reasoning about conditions.
    pub as_clause: Clause,
}

/// A taint and label key that `dedicate` keeps for its owners. Rules that share a key share one.
pub struct Reservation {
    pub key: String,
    pub audit: bool,
    pub exempt: Globs,
    pub guards_anti_affinity: bool,
    /// The policies whose scopes it covers, by index.
    pub policies: Vec<usize>,
}

impl PolicySet {
    pub(super) fn new(mut policies: Vec<Policy>, digest: String) -> Self {
        let mut next = 0;
        for policy in &mut policies {
            number(&mut policy.rules, &mut next);
        }
        let rules: Vec<&Rule> = policies
            .iter()
            .flat_map(|it| Rule::flatten(&it.rules))
            .collect();
        let pod_view = pod_view(&rules);
        let seconds = policies.iter().find_map(|it| it.default_toleration_seconds);
        let mut set = Self {
            digest,
            reads_namespaces: false,
            default_toleration_seconds: seconds.unwrap_or(DEFAULT_SECONDS),
            written_keys: written_keys(&rules),
            reservations: reservations(&policies),
            review_view: review::view(pod_view.clone()),
            pod_view,
            policies,
        };
        set.reads_namespaces = !set.namespace_keys().is_empty();
        set
    }

    /// Every rule in order, each group before its members.
    pub fn rules(&self) -> Vec<&Rule> {
        self.policies
            .iter()
            .flat_map(|policy| Rule::flatten(&policy.rules))
            .collect()
    }

    /// The keys of all the labels and annotations that are read of a namespace.
    pub fn namespace_keys(&self) -> BTreeSet<String> {
        let mut reads = Vec::new();
        for policy in &self.policies {
            reads.push(Read::Namespace(TagKeys::Selected(&policy.scope.selector)));
        }
        for rule in self.rules() {
            reads.extend(rule.tests().flat_map(Test::reads));
            reads.extend(rule.accesses().into_iter().flat_map(|access| access.reads));
        }
        let mut keys = BTreeSet::new();
        for read in reads {
            match read {
                Read::Namespace(TagKeys::One(key)) => keys.extend([key.to_owned()]),
                Read::Namespace(TagKeys::Selected(selector)) => {
                    keys.extend(selector.0.iter().map(|it| it.key.clone()))
                }
                Read::Request | Read::Owners | Read::Pod(..) | Read::TagChanges(..) => {}
            }
        }
        keys
    }

    pub fn reservation(&self, key: &str, audit: bool) -> Option<&Reservation> {
        self.reservations
            .iter()
            .find(|reservation| reservation.key == key && reservation.audit == audit)
    }
}

fn number(rules: &mut [Rule], next: &mut usize) {
    for rule in rules {
        rule.number = *next;
        *next += 1;
        match &mut rule.body {
            Body::Rules(members) | Body::FirstOf(members) => number(members, next),
            Body::Then(_) => {}
        }
    }
}

/// The reserved keys, in the order in which they first appear.
fn reservations(policies: &[Policy]) -> Vec<Reservation> {
    // For each key and mode: the rules' numbers, their policies and their actions.
    let mut by_key: BTreeMap<_, Vec<(usize, usize, &Dedicate)>> = BTreeMap::new();
    for (index, policy) in policies.iter().enumerate() {
        for rule in Rule::flatten(&policy.rules) {
            for dedicate in rule.actions().iter().filter_map(Action::as_dedicate) {
                let sharing = by_key.entry((&*dedicate.key, rule.audit)).or_default();
                sharing.push((rule.number, index, dedicate));
            }
        }
    }
    let mut groups: Vec<_> = by_key.into_iter().collect();
    groups.sort_unstable_by_key(|(_, sharing)| sharing.first().map(|(number, ..)| *number));
    let mut reservations = Vec::new();
    for ((key, audit), sharing) in groups {
        let mut policies: Vec<usize> = sharing.iter().map(|(_, policy, _)| *policy).collect();
        policies.dedup();
        reservations.push(Reservation {
            key: key.to_owned(),
            audit,
            exempt: Globs::union(sharing.iter().map(|(.., it)| &it.exempt)),
            guards_anti_affinity: sharing.iter().any(|(.., it)| it.guards_anti_affinity),
            policies,
        });
    }
    reservations
}

fn written_keys(rules: &[&Rule]) -> HashMap<PodField, Globs> {
    let mut keys: HashMap<PodField, Vec<String>> = HashMap::new();
    for access in rules
        .iter()
        .filter(|rule| !rule.audit)
        .flat_map(|rule| rule.accesses())
    {
        for write in access.writes.into_iter().filter(|write| !write.removes) {
            keys.entry(write.field).or_default().push(write.key);
        }
    }
    let as_globs = |(field, keys): (PodField, Vec<String>)| {
        (field, Globs::new(keys.iter().map(String::as_str)))
    };
    keys.into_iter().map(as_globs).collect()
}

/// What is always parsed, and all else that these rules read.
fn pod_view(rules: &[&Rule]) -> View {
    let mut view = POD.clone();
    if rules.iter().any(|rule| rule.uses.splits()) {
        view.widen(volume::claims_view());
    }
    for test in rules.iter().flat_map(|rule| rule.tests()) {
        if let Test::Field(path, _) = test {
            view.widen(path.view());
        }
    }
    view
}
