//! Warnings about a policy that loads, but is unlikely to do what its author meant.

use super::fit::{self, Constraints};
use super::logic;
use crate::document::{Json, Problem};
use crate::kube::meta;
use crate::kube::selector::Tags;
use crate::kube::toleration::Toleration;
use crate::policy::action::{Action, Field, OnConflict};
use crate::policy::condition::{Clause, Names};
use crate::policy::{Body, PolicySet, Rule, Scope};

/// Each as `file:line:column: message`. `nodes` may be empty.
pub fn warnings(set: &PolicySet, nodes: &[&Json]) -> Vec<String> {
    let mut linter = Linter {
        nodes,
        warnings: Vec::new(),
    };
    for policy in &set.policies {
        if let Some((key, rule)) =
            logic::contradiction(&policy.scope.selector.0.iter().collect::<Vec<_>>())
                .zip(policy.rules.first())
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

struct Linter<'n> {
    nodes: &'n [&'n Json<'n>],
    warnings: Vec<String>,
}

impl Linter<'_> {
    fn list(&mut self, rules: &[Rule], is_first_of: bool, scope: &Scope) {
        for (index, rule) in rules.iter().enumerate() {
            let mut wider = rules
                .iter()
                .take(index)
                .filter(|earlier| earlier.audit == rule.audit && logic::is_covered(rule, earlier));
            if let Some(why) = why_never(rule, scope) {
                self.warn(rule, format!("can never match: {why}"));
            } else if !is_first_of {
                wider.for_each(|earlier| self.contested_selector(rule, earlier));
            } else if let Some(earlier) = wider.next() {
                self.warn(
                    rule,
                    format!("is shadowed: rule \"{}\" always matches first", earlier.id),
                );
            }
            self.constraints(rule);
            self.taints(rule);
            self.list(rule.members(), matches!(rule.body, Body::FirstOf(_)), scope);
        }
    }

    fn contested_selector(&mut self, rule: &Rule, earlier: &Rule) {
        let (Body::Then(then), own, other) = (&rule.body, literal_pod(rule), literal_pod(earlier))
        else {
            return;
        };
        for (key, value) in own
            .at(&["spec", "nodeSelector"])
            .pairs()
            .filter(|_| then.on_conflict != OnConflict::Override)
        {
            if let Some(first) = other
                .at(&["spec", "nodeSelector", key])
                .as_str()
                .filter(|first| *first != value)
            {
                self.warn(
                    rule,
                    format!(
                        "is contradictory: it selects {key}={value}, but rule \"{}\" has always set {first}",
                        earlier.id
                    ),
                );
            }
        }
    }

    fn constraints(&mut self, rule: &Rule) {
        let pod = literal_pod(rule);
        let constraints = Constraints::of(&pod);
        let keys: Option<Vec<&str>> = constraints
            .alternatives()
            .iter()
            .map(|needs| logic::contradiction(needs))
            .collect();
        if let Some(keys) = keys {
            let why = keys
                .first()
                .map_or("its only terms are empty".to_owned(), |key| {
                    format!("it is contradictory on {key}")
                });
            self.warn(rule, format!("selects no node at all: {why}"));
        } else if let Some(obstacles) = self
            .nodes
            .iter()
            .map(|node| constraints.label_obstacle(node))
            .collect::<Option<Vec<_>>>()
        {
            obstacles
                .iter()
                .take(1)
                .for_each(|first| self.warn(rule, format!("fits none of the nodes: {first}")));
        }
    }

    fn taints(&mut self, rule: &Rule) {
        let nodes = self.nodes;
        let pod = literal_pod(rule);
        for toleration in pod
            .at(&["spec", "tolerations"])
            .items()
            .iter()
            .map(Toleration::of)
        {
            // Kubernetes' own taints come and go with a node's health.
            let is_passing =
                toleration.key.is_empty() || toleration.key.starts_with("node.kubernetes.io/");
            if !nodes.is_empty()
                && !is_passing
                && !nodes
                    .iter()
                    .flat_map(|node| fit::taints(node))
                    .any(|taint| toleration.tolerates(taint))
            {
                self.warn(
                    rule,
                    format!(
                        "fits none of the nodes: no node has a taint that the toleration {toleration} is for"
                    ),
                );
            }
        }
        for action in rule.actions().iter().filter(|_| !nodes.is_empty()) {
            let Action::Dedicate(dedicate) = action else {
                continue;
            };
            let key = &dedicate.key;
            let labelled: Vec<_> = nodes
                .iter()
                .filter_map(|node| Some((node, meta::tag(node, Tags::Labels, key)?)))
                .collect();
            let is_open = |(node, value): &&(&&Json, &str)| {
                !fit::taints(node).any(|taint| {
                    (taint.key, taint.value) == (key, value) && taint.effect != "PreferNoSchedule"
                })
            };
            match labelled.iter().find(is_open) {
                Some((node, value)) => self.warn(
                    rule,
                    format!(
                        "cannot keep others off node {}: it lacks the taint {key}={value}:NoSchedule",
                        fit::name(node)
                    ),
                ),
                None if labelled.is_empty() => {
                    self.warn(rule, format!("fits none of the nodes: no node is labelled {key}"))
                }
                None => {}
            }
        }
    }

    fn warn(&mut self, rule: &Rule, what: String) {
        self.warnings.push(
            Problem::new(
                rule.place.at,
                format!("warning: rule \"{}\" {what}", rule.id),
            )
            .in_file(&rule.place.file),
        );
    }
}

fn why_never(rule: &Rule, scope: &Scope) -> Option<String> {
    let why_not = |clause: &Clause| {
        let names = clause
            .names(Names::Namespace)
            .and_then(|globs| globs.exact_names())
            .filter(|names| !names.is_empty());
        let is_excluded =
            names.is_some_and(|names| names.iter().all(|name| scope.excluded.matches(name)));
        clause
            .tests
            .iter()
            .find_map(logic::impossibility)
            .or(is_excluded.then(|| "the scope excludes its namespaces".to_owned()))
    };
    match rule.when.iter().map(why_not).collect::<Option<Vec<_>>>() {
        Some(reasons) if reasons.is_empty() => Some("\"when\" is an empty list".to_owned()),
        Some(reasons) => Some(reasons.join(", and ")),
        None => logic::all_imply(&rule.when, &rule.unless)
            .then(|| "\"unless\" holds whenever \"when\" does".to_owned()),
    }
}

/// A pod with those of the rule's tolerations, selectors and affinity that have no `$(...)` in them.
fn literal_pod(rule: &Rule) -> Json<'_> {
    let mut pod = Json::Null;
    for action in rule.actions() {
        if let Action::Merge(
            field @ (Field::Tolerations | Field::NodeSelector | Field::Affinity),
            fragment,
        ) = action
        {
            let literal = if *field == Field::Affinity {
                fragment.as_literal()
            } else {
                fragment.literal_entries()
            };
            pod.set_at(&["spec", field.name()], literal.into());
        }
    }
    pod
}
