//! Warnings about a policy that loads, but is unlikely to do what its author meant.

use super::fit::Constraints;
use super::logic;
use crate::document::{FileProblem, Json};
use crate::kube::field::PodField;
use crate::kube::node::ClusterNode;
use crate::kube::pod::Pod;
use crate::kube::toleration::Taint;
use crate::policy::action::{Action, Dedicate, OnConflict};
use crate::policy::condition::{Clause, Names};
use crate::policy::{PolicySet, Rule, Scope};

/// `nodes` may be empty.
pub fn warnings(set: &PolicySet, nodes: &[&ClusterNode]) -> Vec<FileProblem> {
    let mut linter = Linter {
        nodes,
        warnings: Vec::new(),
    };
    for policy in &set.policies {
        let requirements: Vec<_> = policy.scope.selector.0.iter().collect();
        if let Some(key) = logic::contradiction(&requirements)
            && let Some(rule) = policy.rules.first()
        {
            linter.warn(
                rule,
                format!("can never match: its scope's selector is contradictory on {key}"),
            );
        }
        linter.list(&policy.rules, false, &policy.scope);
    }
    linter.warnings
}

/// Gathers the warnings.
struct Linter<'n> {
    nodes: &'n [&'n ClusterNode],
    warnings: Vec<FileProblem>,
}

impl Linter<'_> {
    fn list(&mut self, rules: &[Rule], is_first_of: bool, scope: &Scope) {
        for (index, rule) in rules.iter().enumerate() {
            let is_wider =
                |earlier: &&Rule| earlier.audit == rule.audit && logic::is_covered(rule, earlier);
            let mut wider = rules.iter().take(index).filter(is_wider);
            if let Some(why) = why_never(rule, scope) {
                self.warn(rule, format!("can never match: {why}"));
            } else if !is_first_of {
                for earlier in wider {
                    self.contested_selector(rule, earlier);
                }
            } else if let Some(earlier) = wider.next() {
                self.warn(
                    rule,
                    format!("is shadowed: rule \"{}\" always matches first", earlier.id),
                );
            }
            let pod = literal_pod(rule);
            self.constraints(rule, &pod);
            if !self.nodes.is_empty() {
                self.tolerations(rule, Pod(&pod));
                for dedicate in rule.actions().iter().filter_map(Action::as_dedicate) {
                    self.reserved_nodes(rule, dedicate);
                }
            }
            self.list(rule.members(), rule.is_first_of(), scope);
        }
    }

    /// `earlier` matches whenever `rule` does.
    fn contested_selector(&mut self, rule: &Rule, earlier: &Rule) {
        if rule
            .then()
            .is_none_or(|then| then.on_conflict == OnConflict::Override)
        {
            return;
        }
        let (own, other) = (literal_pod(rule), literal_pod(earlier));
        let [own, other] = [&own, &other].map(|pod| Pod(pod).field(PodField::NodeSelector));
        for (key, value) in own.pairs() {
            if let Some(first) = other.get(key).as_str()
                && first != value
            {
                let why = format!("rule \"{}\" has always set {first}", earlier.id);
                self.warn(
                    rule,
                    format!("is contradictory: it selects {key}={value}, but {why}"),
                );
            }
        }
    }

    fn constraints(&mut self, rule: &Rule, pod: &Json) {
        let constraints = Constraints::of(pod);
        let keys: Option<Vec<&str>> = constraints
            .alternatives()
            .iter()
            .map(|needs| logic::contradiction(needs))
            .collect();
        if let Some(keys) = keys {
            let why = match keys.first() {
                Some(key) => format!("it is contradictory on {key}"),
                None => "its only terms are empty".to_owned(),
            };
            return self.warn(rule, format!("selects no node at all: {why}"));
        }
        if self
            .nodes
            .iter()
            .all(|node| constraints.label_obstacle(node).is_some())
            && let Some(why) = self
                .nodes
                .first()
                .and_then(|node| constraints.label_obstacle(node))
        {
            self.warn(rule, format!("fits none of the nodes: {why}"));
        }
    }

    fn tolerations(&mut self, rule: &Rule, pod: Pod) {
        for toleration in pod.tolerations() {
            // Kubernetes' own taints come and go with a node's health.
            if toleration.key.is_empty() || toleration.key.starts_with("node.kubernetes.io/") {
                continue;
            }
            let mut taints = self.nodes.iter().flat_map(|node| node.taints());
            if !taints.any(|taint| toleration.tolerates(taint)) {
                let why = format!("no node has a taint that the toleration {toleration} is for");
                self.warn(rule, format!("fits none of the nodes: {why}"));
            }
        }
    }

    fn reserved_nodes(&mut self, rule: &Rule, Dedicate { key, .. }: &Dedicate) {
        let mut is_any_labelled = false;
        for node in self.nodes {
            let Some(value) = node.label(key) else {
                continue;
            };
            is_any_labelled = true;
            let guards = |taint: Taint| {
                (taint.key, taint.value) == (key, value) && taint.effect != "PreferNoSchedule"
            };
            if !node.taints().any(guards) {
                let why = format!("it lacks the taint {key}={value}:NoSchedule");
                return self.warn(
                    rule,
                    format!("cannot keep others off node {}: {why}", node.name()),
                );
            }
        }
        if !is_any_labelled {
            self.warn(
                rule,
                format!("fits none of the nodes: no node is labelled {key}"),
            );
        }
    }

    fn warn(&mut self, rule: &Rule, what: String) {
        self.warnings
            .push(rule.problem(format!("warning: rule \"{}\" {what}", rule.id)));
    }
}

/// Why the rule matches nothing, if that is sure.
fn why_never(rule: &Rule, scope: &Scope) -> Option<String> {
    if rule.when.is_empty() {
        return Some("\"when\" is an empty list".to_owned());
    }
    let reasons: Option<Vec<_>> = rule
        .when
        .iter()
        .map(|clause| why_clause_never(clause, scope))
        .collect();
    if let Some(reasons) = reasons {
        return Some(reasons.join(", and "));
    }
    logic::all_imply(&rule.when, &rule.unless)
        .then(|| "\"unless\" holds whenever \"when\" does".to_owned())
}

fn why_clause_never(clause: &Clause, scope: &Scope) -> Option<String> {
    if let Some(why) = clause.tests.iter().find_map(logic::impossibility) {
        return Some(why);
    }
    let names = clause.names(Names::Namespace)?.exact_names()?;
    let is_excluded = names.iter().all(|name| scope.excluded.matches(name));
    is_excluded.then(|| "the scope excludes its namespaces".to_owned())
}

/// A pod with those of the rule's tolerations, selectors and affinity that have no `$(...)` in them.
fn literal_pod(rule: &Rule) -> Json<'_> {
    let mut pod = Json::Null;
    for action in rule.actions() {
        let (field, literal) = match action {
            Action::Tolerations(list) => (PodField::Tolerations, list.literal_entries()),
            Action::NodeSelector(map) => (PodField::NodeSelector, map.literal_entries()),
            Action::Affinity(affinity) => (PodField::Affinity, affinity.as_literal()),
            _ => continue,
        };
        pod.set_at(field.path(), literal.into());
    }
    pod
}
