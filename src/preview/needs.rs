//! What a policy reads and writes in the cluster, and so the RBAC and registrations that it needs.

use std::collections::{BTreeMap, BTreeSet};

use crate::keptn::Generation;
use crate::kube::owner::{WORKLOADS, Workload};
use crate::kube::review::OPERATIONS;
use crate::policy::action::{Action, Field};
use crate::policy::condition::{Names, Test};
use crate::policy::glob::Globs;
use crate::policy::template::{Holder, Reference, Template};
use crate::policy::{PolicySet, Rule};

#[derive(Default)]
pub struct Needs {
    /// Whether a decision can depend on a namespace's labels or annotations.
    pub namespaces: bool,
    /// Whether a rule sets labels, annotations or variables.
    pub writes_tags: bool,
    pub owners: bool,
    /// Verbs, by API group and resource.
    pub rights: BTreeMap<(&'static str, &'static str), BTreeSet<&'static str>>,
    /// Operations, by endpoint and resource.
    pub registrations: BTreeMap<(&'static str, String), BTreeSet<&'static str>>,
    pub has_side_effects: bool,
    pub must_fail_closed: bool,
}

/// What the groups around a rule have narrowed its requests to.
#[derive(Clone, Default)]
struct Requests<'p> {
    resources: Vec<&'p str>,
    operations: Vec<&'static str>,
}

impl Needs {
    pub fn of<'p>(sets: impl IntoIterator<Item = &'p PolicySet>) -> Self {
        let mut needs = Self::default();
        needs.grant("", "namespaces", &["get", "list"]);
        for policy in sets.into_iter().flat_map(|set| &set.policies) {
            needs.namespaces |= !policy.scope.selector.0.is_empty();
            policy
                .rules
                .iter()
                .for_each(|rule| needs.add_rule(rule, &Requests::default()));
        }
        needs
    }

    fn add_rule(&mut self, rule: &Rule, outer: &Requests) {
        for test in rule
            .when
            .iter()
            .chain(&rule.unless)
            .flat_map(|clause| &clause.tests)
        {
            match test {
                Test::Tags(holder, ..) => self.read(*holder),
                Test::OwnerKinds(kinds) => {
                    self.read_owners(|workload| workload.could_be_under(kinds.patterns()))
                }
                _ => {}
            }
        }
        let named = |kind| {
            rule.when
                .iter()
                .filter_map(move |clause| clause.names(kind))
        };
        let is_named =
            |operation: &&str| named(Names::Operation).any(|globs| globs.matches(operation));
        let mut requests = Requests {
            resources: named(Names::Resource).flat_map(Globs::patterns).collect(),
            operations: OPERATIONS.into_iter().filter(is_named).collect(),
        };
        let some_clause_lacks = |kind| named(kind).count() < rule.when.len();
        if some_clause_lacks(Names::Resource) {
            let is_mixed = !requests.resources.is_empty() && outer.resources.is_empty();
            requests.resources.extend(
                outer
                    .resources
                    .iter()
                    .copied()
                    .chain(is_mixed.then_some("pods")),
            );
        }
        if some_clause_lacks(Names::Operation) {
            let is_mixed = !requests.operations.is_empty() && outer.operations.is_empty();
            requests.operations.extend(if is_mixed {
                &["CREATE", "UPDATE"][..]
            } else {
                &outer.operations
            });
        }
        rule.actions()
            .iter()
            .for_each(|action| self.add_action(action, &requests));
        rule.members()
            .iter()
            .for_each(|member| self.add_rule(member, &requests));
    }

    fn add_action(&mut self, action: &Action, requests: &Requests) {
        for source in action
            .templates()
            .into_iter()
            .flat_map(Template::variables)
            .flat_map(|variable| &variable.sources)
        {
            match source {
                Reference::NamespaceName => {}
                Reference::OwnerKind | Reference::OwnerName => self.read(Holder::Owner),
                Reference::Tag(holder, ..) => self.read(*holder),
            }
        }
        let uses = action.uses();
        let is_plain_creation = requests.resources.is_empty() && requests.operations.is_empty();
        if uses.edits || (uses.warns && is_plain_creation) {
            self.register("/mutate", "pods", &["CREATE"]);
        }
        if uses.denies || uses.dedicates || (uses.warns && !is_plain_creation) {
            let operations = if requests.operations.is_empty() {
                &["CREATE", "UPDATE"][..]
            } else {
                &requests.operations
            };
            let resources = if requests.resources.is_empty() {
                &["pods"][..]
            } else {
                &requests.resources
            };
            resources
                .iter()
                .for_each(|resource| self.register("/validate", resource, operations));
        }
        self.must_fail_closed |= uses.dedicates;
        self.namespaces |= matches!(action, Action::InTree(_) | Action::Keptn(_));
        self.writes_tags |= matches!(
            action,
            Action::Merge(Field::Tags(_) | Field::Env, _) | Action::Keptn(_)
        );
        if let Action::Keptn(settings) = action {
            let generation = Generation::named(&settings.generation);
            self.read_owners(|workload| generation.owner_kinds.contains(&workload.kind));
            self.grant(
                "lifecycle.keptn.sh",
                "keptnworkloads",
                &["get", "create", "update"],
            );
            let verbs = if generation.updates_request {
                &["get", "create", "update"][..]
            } else {
                &["get", "create"]
            };
            self.grant("lifecycle.keptn.sh", "keptnappcreationrequests", verbs);
            self.grant("", "events", &["create"]);
            self.has_side_effects = true;
        }
    }

    fn read(&mut self, holder: Holder) {
        match holder {
            Holder::Pod => {}
            Holder::Namespace => self.namespaces = true,
            Holder::Owner => self.read_owners(|_| true),
        }
    }

    fn read_owners(&mut self, is_read: impl Fn(&Workload) -> bool) {
        for workload in WORKLOADS.iter().filter(|workload| is_read(workload)) {
            self.owners = true;
            self.grant(workload.group(), workload.plural, &["get"]);
        }
    }

    fn grant(&mut self, group: &'static str, resource: &'static str, verbs: &[&'static str]) {
        self.rights
            .entry((group, resource))
            .or_default()
            .extend(verbs);
    }

    fn register(&mut self, endpoint: &'static str, resource: &str, operations: &[&'static str]) {
        self.registrations
            .entry((endpoint, resource.to_owned()))
            .or_default()
            .extend(operations);
    }
}
