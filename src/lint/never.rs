//! Why a rule can never run.

use super::logic;
use crate::kube::admission::request::Operation;
use crate::kube::meta::kind::Kind;
use crate::policy::analysis::disjoint;
use crate::policy::condition::{Clause, Names, Test};
use crate::policy::{Rule, Scope};

/// The subresources whose object is a pod.
const POD_RESOURCES: [&str; 4] = [
    "pods",
    "pods/status",
    "pods/ephemeralcontainers",
    "pods/resize",
];

/// `groups` are those around it. `None` unless it is sure.
pub fn why_no_match(rule: &Rule, groups: &[&Rule], scope: &Scope) -> Option<String> {
    if rule.when.is_empty() {
        return Some("\"when\" is an empty list".to_owned());
    }
    let reasons: Option<Vec<_>> = rule
        .when
        .iter()
        .map(|clause| why_not(clause, groups, scope))
        .collect();
    if let Some(reasons) = reasons {
        return Some(reasons.join(", and "));
    }
    if logic::all_imply(&rule.when, &rule.unless) {
        return Some("\"unless\" holds whenever \"when\" does".to_owned());
    }
    let mut groups = groups
        .iter()
        .filter(|group| !group.uses.edits() || rule.tests().all(disjoint::is_steady));
    let excusing = groups.find(|group| logic::all_imply(&rule.when, &group.unless))?;
    Some(format!(
        "the \"unless\" of rule \"{}\" holds whenever it does",
        excusing.id
    ))
}

/// Why a rule that can match would still do nothing, if so.
pub fn why_no_effect(rule: &Rule, groups: &[&Rule]) -> Option<&'static str> {
    // In a `firstOf`, it still keeps the later rules from running.
    let is_a_shield = groups.last().is_some_and(|group| group.is_first_of());
    if rule.members().is_empty() && rule.actions().is_empty() && !is_a_shield {
        return Some("it has no action");
    }
    let creates = Operation::Create.name();
    let is_for_creations = |clause: &Clause| {
        clause
            .names(Names::Operation)
            .is_none_or(|it| it.matches(creates))
    };
    let excuses_them = |clause: &Clause| {
        clause.tests.len() == 1
            && clause
                .names(Names::Operation)
                .is_some_and(|it| it.matches(creates))
    };
    let misses_creations = |rule: &&Rule| {
        !rule.when.iter().any(is_for_creations) || rule.unless.iter().any(excuses_them)
    };
    let edits = rule.actions().iter().any(|action| action.role().edits());
    (edits && groups.iter().chain([&rule]).any(misses_creations))
        .then_some("a pod is edited only when it is created")
}

fn why_not(clause: &Clause, groups: &[&Rule], scope: &Scope) -> Option<String> {
    if let Some(why) = clause.tests.iter().find_map(logic::impossibility) {
        return Some(why);
    }
    let alone = std::slice::from_ref(clause);
    if let Some((test, _)) =
        disjoint::clauses(alone, std::slice::from_ref(&scope.as_clause), |_| true)
    {
        let is_by_name = matches!(test, Test::Names(..));
        return Some(if is_by_name {
            "the scope excludes its namespaces".to_owned()
        } else {
            format!("the scope rules out {test}")
        });
    }
    if let Some((one, other)) = disjoint::clauses(alone, alone, |_| true) {
        return Some(format!("{one} rules out {other}"));
    }
    for group in groups {
        // A member sees the edits of those before it, and the group's conditions did not.
        let counts = if group.uses.edits() {
            disjoint::is_steady
        } else {
            |_: &Test| true
        };
        if let Some((own, other)) = disjoint::clauses(alone, &group.when, counts) {
            return Some(format!(
                "rule \"{}\" needs {other}, which rules out {own}",
                group.id
            ));
        }
    }
    why_not_for_its_requests(clause, groups)
}

fn why_not_for_its_requests(clause: &Clause, groups: &[&Rule]) -> Option<String> {
    let levels = || {
        groups
            .iter()
            .map(|group| &*group.when)
            .chain([std::slice::from_ref(clause)])
    };
    // Whether some level lets through only requests that are none of these.
    let rules_out = |kind, names: &[&str]| {
        let bars = |clause: &Clause| {
            clause
                .names(kind)
                .is_some_and(|listed| !names.iter().any(|name| listed.matches(name)))
        };
        levels().any(|level| level.iter().all(bars))
    };
    if let Some(resources) = clause.names(Names::Resource)
        && resources.patterns().all(|name| {
            name.contains(char::is_uppercase)
                || Kind::all().any(|kind| kind.name().to_lowercase() == name)
        })
    {
        return Some(format!(
            "a resource is named in the lower-case plural, not as in {resources}"
        ));
    }
    for test in levels()
        .filter(|level| level.len() == 1)
        .flatten()
        .flat_map(|clause| &clause.tests)
    {
        if test.read().needs_a_pod() && rules_out(Names::Resource, &POD_RESOURCES) {
            return Some(format!(
                "{test} holds only for a pod, and the request is for another resource"
            ));
        }
        if matches!(test, Test::Changes(..))
            && rules_out(
                Names::Operation,
                &[Operation::Create.name(), Operation::Update.name()],
            )
        {
            return Some(format!("{test} holds only for a creation or an update"));
        }
    }
    None
}
