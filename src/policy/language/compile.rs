//! A policy document to rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::grammar::POLICY;
use super::{keyword, then, when};
use crate::document::{Node, Position, Problem, Problems, quoted};
use crate::kube::meta::selector::{Operator, Requirement, Tags};
use crate::policy::condition::{Clause, Names, Test};
use crate::policy::rule::{Body, Location, Rule, Uses};
use crate::policy::set::{Policy, Scope};
use crate::policy::templates::name_list::NameList;
use crate::policy::templates::value::{MetadataSource, Values};

const RUN_LEVEL_LABEL: &str = "openshift.io/run-level";
/// The namespaces at each of OpenShift's run levels, whatever their labels say.
const RUN_LEVELS: [[&str; 3]; 2] = [
    ["default", "kube-system", "kube-public"],
    ["openshift", "openshift-infra", "openshift-node"],
];

/// The error is every problem that was found, in the order of the file.
pub fn policy(document: &Node, file: &Arc<str>) -> Result<Policy, Problems> {
    let mut misshapen = Vec::new();
    let mut problems = Vec::new();
    POLICY.check(document, &mut misshapen);
    let values = Values::compile(document.get("values"), &mut problems);
    let mut compiler = Compiler {
        file,
        values: &values,
        problems: &mut problems,
    };
    let scope = compiler.scope(document.get("scope"));
    let name = document.find("name").map(|it| format!("{}/", it.text()));
    let root = Parent {
        prefix: name.unwrap_or_default(),
        depth: 0,
        audit: false,
        can_be_pods: true,
    };
    let rules = compiler.rules(document.get("rules"), &root);
    if misshapen.is_empty() && problems.is_empty() {
        let mut uses = Uses::default();
        uses.add_rules(&rules);
        return Ok(Policy {
            location: Location {
                file: Arc::clone(file),
                at: document.at,
            },
            lists_rules: document.find("rules").is_some(),
            default_toleration_seconds: document.get("defaultTolerationSeconds").integer(),
            scope,
            rules,
            uses,
        });
    }
    Err(without_echoes(document, misshapen, problems))
}

/// A misshapen value also fails to compile, and so may what holds it. Only the first report is useful.
fn without_echoes(document: &Node, mut misshapen: Problems, mut later: Problems) -> Problems {
    let mut ends = BTreeMap::new();
    find_ends(document, &mut ends);
    let places: BTreeSet<Position> = misshapen.iter().map(|problem| problem.at).collect();
    later.retain(|Problem { at, .. }| {
        places
            .range(at..=ends.get(at).unwrap_or(at))
            .next()
            .is_none()
    });
    misshapen.extend(later);
    misshapen.sort_by_key(|problem| problem.at);
    misshapen.dedup();
    misshapen
}

/// For each position, where the last part of the largest node that starts there starts.
fn find_ends(node: &Node, ends: &mut BTreeMap<Position, Position>) -> Position {
    let end = node
        .children()
        .map(|child| find_ends(child, ends))
        .fold(node.at, Position::max);
    ends.insert(node.at, end);
    end
}

/// Compiles the rules of one policy.
struct Compiler<'c> {
    file: &'c Arc<str>,
    values: &'c Values,
    problems: &'c mut Problems,
}

/// What a rule inherits from the groups around it.
struct Parent {
    prefix: String,
    depth: usize,
    audit: bool,
    can_be_pods: bool,
}

impl Compiler<'_> {
    fn scope(&mut self, node: &Node) -> Scope {
        let mut scope = Scope {
            excluded: self
                .values
                .globs(node.get("excludeNamespaces"), self.problems),
            selector: keyword::selector(node.get("namespaceSelector"), Tags::Labels, self.problems),
            as_clause: Clause::default(),
        };
        if let Some(highest) = node.get("skipRunLevel").integer() {
            let levels = RUN_LEVELS.iter().zip(0..=highest);
            scope
                .excluded
                .extend(levels.clone().flat_map(|(names, _)| *names));
            let operator = Operator::NotIn(levels.map(|(_, level)| level.to_string()).collect());
            scope.selector.0.push(Requirement {
                key: RUN_LEVEL_LABEL.to_owned(),
                operator,
            });
        }
        scope.as_clause.tests = vec![
            Test::Names(Names::Namespace, NameList::of(scope.excluded.clone(), true)),
            Test::Tags(
                MetadataSource::Namespace,
                Tags::Labels,
                scope.selector.clone(),
            ),
        ];
        scope
    }

    fn rules(&mut self, list: &Node, parent: &Parent) -> Vec<Rule> {
        let mut first_lines = HashMap::new();
        let mut rules = Vec::new();
        for (index, node) in list.items().iter().enumerate() {
            let name = match node.find("name") {
                Some(name) => name.text().to_owned(),
                None => format!("rule-{}", index + 1),
            };
            if let Some(line) = first_lines.insert(name.clone(), node.at.line) {
                let why = format!(
                    "duplicate rule name {} (also on line {line})",
                    quoted(&name)
                );
                self.problems.push(node.problem(why));
            }
            rules.push(self.rule(node, format!("{}{name}", parent.prefix), parent));
        }
        rules
    }

    fn rule(&mut self, node: &Node, id: String, parent: &Parent) -> Rule {
        let when = match node.find("when") {
            Some(when) => self.clauses(when),
            None => vec![Clause::default()],
        };
        let unless = self.clauses(node.get("unless"));
        let admits_pods = |clause: &Clause| {
            clause
                .names(Names::Resource)
                .is_none_or(|names| names.matches("pods"))
        };
        let this = Parent {
            prefix: format!("{id}/"),
            depth: parent.depth + 1,
            audit: parent.audit || node.get("mode").text() == "audit",
            can_be_pods: parent.can_be_pods && (when.is_empty() || when.iter().any(admits_pods)),
        };
        let body = self.body(node, &this);
        let names = |kind| when.iter().any(|clause| clause.names(kind).is_some());
        let mut uses = Uses {
            roles: Vec::new(),
            names_resources: names(Names::Resource),
            names_operations: names(Names::Operation),
        };
        match &body {
            Body::Rules(members) | Body::FirstOf(members) => uses.add_rules(members),
            Body::Then(then) => {
                for action in &then.actions {
                    uses.add_role(action.role());
                }
                if uses.edits() && !this.can_be_pods {
                    let why = "only pods can be edited; other resources take deny or warn";
                    self.problems.push(node.get("then").problem(why));
                }
            }
        }
        let location = Location {
            file: Arc::clone(self.file),
            at: node.at,
        };
        Rule {
            id,
            number: 0,
            location,
            depth: parent.depth,
            audit: this.audit,
            when,
            unless,
            body,
            uses,
        }
    }

    fn clauses(&mut self, node: &Node) -> Vec<Clause> {
        node.items()
            .iter()
            .map(|clause| when::clause(clause, self.values, self.problems))
            .collect()
    }

    fn body(&mut self, node: &Node, this: &Parent) -> Body {
        match (node.find("then"), node.find("rules"), node.find("firstOf")) {
            (Some(then), None, None) => Body::Then(then::compile(then, self.values, self.problems)),
            (None, Some(rules), None) => Body::Rules(self.rules(rules, this)),
            (None, None, Some(rules)) => Body::FirstOf(self.rules(rules, this)),
            _ => {
                self.problems
                    .push(node.problem("a rule needs exactly one of then, rules and firstOf"));
                Body::Rules(Vec::new())
            }
        }
    }
}
