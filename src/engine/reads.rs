//! What a policy reads and writes in the cluster, and so the RBAC that it needs. Only the commands ask.

use std::collections::{BTreeMap, BTreeSet};

use super::needs::subresources_of;
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::policy::action::Action;
use crate::policy::analysis::access::Read;
use crate::policy::condition::Test;
use crate::policy::{PolicySet, Rule};
use crate::split::FallbackMethod;

/// The sum of what its tests and actions declare.
#[derive(Default)]
pub struct Reads {
    /// Whether a decision can depend on a namespace's labels or annotations.
    pub namespaces: bool,
    /// The first rule whose edits only a receipt can take back, when a later change to the pod
    /// makes another match in its place.
    pub receipts: Option<String>,
    pub owners: bool,
    /// Verbs, by API group and resource.
    pub rights: BTreeMap<(&'static str, &'static str), BTreeSet<&'static str>>,
}

impl Reads {
    pub fn of<'p>(sets: impl IntoIterator<Item = &'p PolicySet>) -> Self {
        let mut reads = Self::default();
        reads.grant(Kind::Namespace, &["get", "list"]);
        for policy in sets.into_iter().flat_map(|set| &set.policies) {
            reads.namespaces |= !policy.scope.selector.0.is_empty();
            if reads.receipts.is_none() && can_switch_rules(&policy.rules, false) {
                let first = policy.rules.iter().find(|rule| edits_by_containers(rule));
                reads.receipts = first.map(|rule| rule.id.clone());
            }
            for rule in Rule::flatten(&policy.rules) {
                reads.add_rule(rule);
            }
        }
        reads
    }

    fn add_rule(&mut self, rule: &Rule) {
        for test in rule.tests() {
            let reads_owner = |owner: WorkloadKind| {
                let Test::OwnerKinds(kinds) = test else {
                    return true;
                };
                owner.could_be_under(kinds.bound.patterns())
            };
            self.add_reads(test.reads(), reads_owner);
        }
        if self.receipts.is_none() && can_switch_rules(rule.members(), rule.is_first_of()) {
            self.receipts = Some(rule.id.clone());
        }
        for (action, access) in rule.actions().iter().zip(rule.accesses()) {
            let mut owners = &WorkloadKind::ALL[..];
            if let Action::Keptn(settings) = action {
                let traits = settings.generation.traits();
                owners = traits.owner_kinds;
                self.grant(Kind::KeptnWorkload, &["get", "create", "update"]);
                self.grant(Kind::KeptnAppCreationRequest, &["get", "create"]);
                if traits.updates_request {
                    self.grant(Kind::KeptnAppCreationRequest, &["update"]);
                }
                self.grant(Kind::Event, &["create"]);
            }
            if let Action::Split(_) = action {
                self.grant(Kind::Pod, &["list", "patch"]);
                self.grant(Kind::Event, &["create"]);
            }
            if action.falls_back_by(FallbackMethod::Replacement) {
                self.grant(Kind::Pod, &["delete"]);
            }
            self.add_reads(access.reads, |owner| owners.contains(&owner));
        }
    }

    /// `reads_owner` says which kinds are read, if any owner is.
    fn add_reads(&mut self, reads: Vec<Read>, reads_owner: impl Fn(WorkloadKind) -> bool) {
        for read in reads {
            match read {
                Read::Request | Read::Pod(..) | Read::TagChanges(..) => {}
                Read::Namespace(_) => self.namespaces = true,
                Read::Owners => {
                    for owner in WorkloadKind::ALL.into_iter().filter(|it| reads_owner(*it)) {
                        self.owners = true;
                        self.grant(Kind::Workload(owner), &["get"]);
                    }
                }
            }
        }
    }

    fn grant(&mut self, kind: Kind, verbs: &[&'static str]) {
        let resource = (kind.group(), kind.api().plural);
        self.rights.entry(resource).or_default().extend(verbs);
    }
}

/// Whether a pod that a RuntimeClass or a later webhook changes can go from one of these rules to another.
fn can_switch_rules(rules: &[Rule], is_first_of: bool) -> bool {
    let mut editors = rules.iter().filter(|rule| rule.uses.edits() && !rule.audit);
    if is_first_of {
        let reads_pod = |rule: &Rule| rule.tests().any(|test| test.read().of_pod().is_some());
        return editors.any(reads_pod) && editors.next().is_some();
    }
    editors.filter(|rule| edits_by_containers(rule)).count() > 1
}

/// Whether it edits by what the containers are, or ask for.
fn edits_by_containers(rule: &Rule) -> bool {
    rule.uses.edits() && rule.tests().any(|test| !subresources_of(test).is_empty())
}
