//! Anyone can write a receipt. Its claims count only for what some rule could give a pod in this namespace.

use super::format::Receipt;
use crate::engine::condition;
use crate::engine::context::RuleContext;
use crate::engine::editor::Setup;
use crate::engine::fact::Pending;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::{PLACES, PodField};
use crate::kube::pod::setting::{self, Setting};
use crate::policy::Rule;
use crate::policy::condition::{Clause, Names, Test};
use crate::policy::templates::value::{InNamespace, MetadataSource};

pub fn drop_impossible(receipt: &mut Receipt, setup: Setup) -> Result<(), Pending> {
    let input = setup.input;
    let context = setup.context(&input.review.object);
    let mut meta = None;
    if input.policies.reads_namespaces {
        meta = setup.facts.namespace()?;
    }
    let namespace = InNamespace::This(input.review.namespace(), meta);
    let mut rules = Vec::new();
    for policy in &input.policies.policies {
        if may_hold(context, &policy.scope.as_clause) {
            add_those_that_may_match(context, &policy.rules, &mut rules);
        }
    }
    let can_be_given =
        |setting: &Setting| rules.iter().any(|rule| rule.can_give(setting, namespace));
    for entry in &mut receipt.rules {
        entry.added.retain(can_be_given);
        entry.variables.retain(|(container, name)| {
            variable(context.pod(), container, name).is_some_and(|it| can_be_given(&it))
        });
    }
    Ok(())
}

/// Only tests of the namespace count, since the pod may have changed since the last pass.
fn add_those_that_may_match<'p>(
    context: RuleContext,
    rules: &'p [Rule],
    found: &mut Vec<&'p Rule>,
) {
    let holds = |test: &Test| by_namespace(context, test) == Some(true);
    let must_hold = |clause: &Clause| clause.tests.iter().all(holds);
    for rule in rules {
        if rule.when.iter().any(|clause| may_hold(context, clause))
            && !rule.unless.iter().any(must_hold)
        {
            found.push(rule);
            add_those_that_may_match(context, rule.members(), found);
        }
    }
}

fn may_hold(context: RuleContext, clause: &Clause) -> bool {
    let mut tests = clause.tests.iter();
    tests.all(|test| by_namespace(context, test) != Some(false))
}

/// `None` for a test that the namespace alone does not settle.
fn by_namespace(context: RuleContext, test: &Test) -> Option<bool> {
    let is_of_namespace = matches!(test, Test::Tags(MetadataSource::Namespace, ..))
        || matches!(test, Test::Names(Names::Namespace, list) if list.fixed().is_some());
    if is_of_namespace {
        condition::passes(context, test).ok()
    } else {
        None
    }
}

/// A container's variable. Of two with one name, the last counts.
fn variable<'p>(pod: Pod<'p>, container: &str, name: &str) -> Option<Setting<'p>> {
    let container = pod.containers().find(|it| it.text("name") == container)?;
    let (field, place) = PLACES.iter().find(|(field, _)| *field == PodField::Env)?;
    let mut variables = setting::in_place(*field, place, container.get("env")).into_iter();
    variables.rfind(|it| it.value.text("name") == name)
}
