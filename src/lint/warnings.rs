//! Warnings about a policy that loads, but is unlikely to do what its author meant.

use std::collections::HashMap;

use super::{fallback, logic, never};
use crate::document::{FileProblem, Json, quoted};
use crate::kube::meta::selector::Tags;
use crate::kube::meta::syntax;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::PodField;
use crate::kube::scheduling::constraints::{self, NodeConstraints};
use crate::kube::scheduling::toleration::Taint;
use crate::policy::action::{Action, Dedicate, OnConflict};
use crate::policy::analysis::branches;
use crate::policy::condition::Test;
use crate::policy::split::SplitPool;
use crate::policy::{PolicySet, Rule, Scope};
use crate::preview::scheduler::filters::node_affinity;
use crate::preview::scheduler::{Status, launch};
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::node::ClusterNode;
use crate::preview::snapshot::node_group::NodeGroup;

/// The snapshot may have no nodes.
pub fn warnings(set: &PolicySet, snapshot: &Snapshot) -> Vec<FileProblem> {
    let mut linter = Linter {
        nodes: snapshot.nodes.values().collect(),
        groups: snapshot.node_groups.values().collect(),
        warnings: Vec::new(),
    };
    for policy in &set.policies {
        if !policy.lists_rules {
            let why = "warning: this policy has no \"rules\", as if it were cut short; write \"rules: []\" if that is meant";
            linter
                .warnings
                .push(policy.location.problem(why.to_owned()));
        }
        if let Some(key) = constraints::contradiction(&policy.scope.selector.0, Tags::Labels)
            && let Some(rule) = policy.rules.first()
        {
            linter.warn(
                rule,
                format!("can never match: its scope's selector is contradictory on {key}"),
            );
        }
        linter.list(&policy.rules, &[], &policy.scope);
    }
    for (rule, test, later) in branches::two_branches(set) {
        linter.warn(rule, format!("and rule \"{}\" can both meet one pod: once it is edited, {test} may come out otherwise at /validate", later.id));
    }
    linter.warnings
}

/// How many earlier rules of each kind one rule is compared with, so that a long list takes linear time.
const MAX_COMPARED: usize = 50;

/// The rules of a list so far, by what a rule that they cover would have to name.
#[derive(Default)]
struct Earlier<'p> {
    by_anchor: HashMap<String, Vec<&'p Rule>>,
    others: Vec<&'p Rule>,
}

impl<'p> Earlier<'p> {
    fn add(&mut self, rule: &'p Rule) {
        for anchors in rule.when.iter().map(logic::anchors) {
            if anchors.is_empty() {
                self.others.push(rule);
            }
            for anchor in anchors {
                self.by_anchor.entry(anchor).or_default().push(rule);
            }
        }
    }

    /// The earlier rules that may match whenever `rule` does, in order.
    fn candidates(&self, rule: &Rule) -> Vec<&'p Rule> {
        let tests = rule.when.iter().take(1).flat_map(|clause| &clause.tests);
        let named = tests
            .flat_map(logic::named_values)
            .filter_map(|values| self.by_anchor.get(values.first()?));
        let mut found: Vec<&Rule> = named
            .chain([&self.others])
            .flat_map(|list| list.iter().take(MAX_COMPARED))
            .copied()
            .collect();
        found.sort_unstable_by_key(|rule| rule.number);
        found.dedup_by_key(|rule| rule.number);
        found
    }
}

/// Gathers the warnings.
struct Linter<'n> {
    nodes: Vec<&'n ClusterNode>,
    groups: Vec<&'n NodeGroup>,
    warnings: Vec<FileProblem>,
}

impl Linter<'_> {
    /// `groups` are those around the rules.
    fn list(&mut self, rules: &[Rule], groups: &[&Rule], scope: &Scope) {
        let is_first_of = groups.last().is_some_and(|group| group.is_first_of());
        let mut earlier = Earlier::default();
        for rule in rules {
            let mut wider = earlier
                .candidates(rule)
                .into_iter()
                .filter(|it| it.audit == rule.audit && logic::is_covered(rule, it));
            let pod = literal_pod(rule);
            if let Some(why) = never::why_no_match(rule, groups, scope) {
                self.warn(rule, format!("can never match: {why}"));
            } else if let Some(why) = never::why_no_effect(rule, groups) {
                self.warn(rule, format!("can never run: {why}"));
            } else if !is_first_of {
                if !Pod(&pod).field(PodField::NodeSelector).is_null() {
                    for earlier in wider {
                        self.contested_selector(rule, earlier);
                    }
                }
            } else if let Some(earlier) = wider.next() {
                self.warn(
                    rule,
                    format!("is shadowed: rule \"{}\" always matches first", earlier.id),
                );
            }
            earlier.add(rule);
            self.constraints(rule, &pod);
            self.versions(rule);
            for action in rule.actions() {
                if let Action::Split(pools) = action {
                    self.pools(rule, groups, &pod, pools);
                }
            }
            if !self.nodes.is_empty() {
                self.tolerations(rule, Pod(&pod));
                for dedicate in rule.actions().iter().filter_map(Action::as_dedicate) {
                    self.reserved_nodes(rule, dedicate);
                }
            }
            self.list(rule.members(), &[groups, &[rule]].concat(), scope);
        }
    }

    /// What not every version of Kubernetes has.
    fn versions(&mut self, rule: &Rule) {
        for test in rule.tests() {
            if let Test::Field(path, _) = test
                && let Some(step) = &path.unknown
            {
                self.warn(
                    rule,
                    format!(
                        "reads {path}, but no pod is known to have {} there",
                        quoted(step)
                    ),
                );
            }
        }
        for action in rule.actions() {
            if let Action::Tolerations(list) = action {
                let mut operators = list
                    .items()
                    .iter()
                    .filter_map(|it| it.text("operator")?.as_literal());
                if let Some(operator) = operators.find(|it| ["Gt", "Lt"].contains(it)) {
                    self.warn(rule, format!("sets the operator {operator}, which the API server refuses unless its feature gate TaintTolerationComparisonOperators is on"));
                }
            }
        }
        for write in rule.accesses().iter().flat_map(|access| &access.writes) {
            if write.field == PodField::Env && !is_plain_env_name(&write.key.replace('*', "a")) {
                self.warn(
                    rule,
                    format!(
                        "sets the variable {}, which Kubernetes before 1.32 refuses",
                        quoted(&write.key)
                    ),
                );
            }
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
        let own = literal_pod(rule);
        let other = literal_pod(earlier);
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
        let wanted = NodeConstraints::of(pod);
        if let Some(why) = wanted.contradiction() {
            return self.warn(rule, format!("selects no node at all: {why}"));
        }
        let matches = |node: &ClusterNode| node_affinity::filter(&wanted, node).may_fit();
        let may_launch = |group: &&NodeGroup| {
            group
                .templates
                .iter()
                .any(|template| match &group.requirements {
                    Some(allowed) => launch::may_have_labels(allowed, template, &wanted, &[]),
                    None => matches(template),
                })
        };
        if !self.nodes.iter().any(|node| matches(node))
            && !self.groups.iter().any(may_launch)
            && let Some(Status::No(why)) = self
                .nodes
                .first()
                .map(|node| node_affinity::filter(&wanted, node))
        {
            self.warn(rule, format!("fits none of the nodes: {why}"));
        }
    }

    /// `given` is a pod with what the rule sets beside the split.
    fn pools(&mut self, rule: &Rule, groups: &[&Rule], given: &Json, pools: &[SplitPool]) {
        for pool in pools {
            let pod = fallback::literal_pod(pool);
            self.constraints(rule, &pod);
            if !self.nodes.is_empty() {
                self.tolerations(rule, Pod(&pod));
            }
            if let Some(flaw) =
                fallback::flaw(pool, pools, &[groups, &[rule]].concat(), given, &self.nodes)
            {
                self.warn(
                    rule,
                    format!("has a fallback from {} that {flaw}", quoted(&pool.name)),
                );
            }
        }
    }

    fn tolerations(&mut self, rule: &Rule, pod: Pod) {
        for toleration in pod.tolerations() {
            // Kubernetes' own taints come and go with a node's health.
            if toleration.key.is_empty() || toleration.key.starts_with("node.kubernetes.io/") {
                continue;
            }
            let templates = self.groups.iter().flat_map(|group| &group.templates);
            let mut taints = self
                .nodes
                .iter()
                .copied()
                .chain(templates)
                .flat_map(ClusterNode::taints);
            if !taints.any(|taint| toleration.tolerates(taint)) {
                let why = format!("no node has a taint that the toleration {toleration} is for");
                self.warn(rule, format!("fits none of the nodes: {why}"));
            }
        }
    }

    fn reserved_nodes(&mut self, rule: &Rule, Dedicate { key, .. }: &Dedicate) {
        let labels_its_nodes = |group: &&NodeGroup| {
            group
                .templates
                .iter()
                .any(|template| template.label(key).is_some())
                || group.requirements.iter().flatten().any(|it| it.key == *key)
        };
        let mut is_any_labelled = self.groups.iter().any(labels_its_nodes);
        for node in &self.nodes {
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

/// Whether API servers before 1.32 accept it too.
fn is_plain_env_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(syntax::is_name_byte)
        && name != "."
        && !name.starts_with("..")
}
