//! Fallbacks that a rule's pods cannot use.

use crate::document::{Json, quoted};
use crate::kube::pod::accessors::Pod;
use crate::kube::scheduling::constraints::NodeConstraints;
use crate::kube::scheduling::toleration::Taint;
use crate::policy::Rule;
use crate::policy::condition::{Clause, Test};
use crate::policy::split::SplitPool;
use crate::preview::scheduler::filters::node_affinity;
use crate::preview::snapshot::node::ClusterNode;
use crate::split::FallbackMethod;

/// The kinds whose pods a ReplicaSet makes.
const REPLACEABLE: [&str; 3] = ["ReplicaSet", "Deployment", "Rollout"];
const OTHERS: [&str; 4] = ["Job", "CronJob", "StatefulSet", "ReplicationController"];
const USE_TOLERATION: &str = "\"by: toleration\" serves any pod";

/// What is wrong with the pool's fallback. `rules` are the rule and the groups around it, and `given` is a pod with
/// what the rule sets beside the split.
pub fn flaw(
    pool: &SplitPool,
    pools: &[SplitPool],
    rules: &[&Rule],
    given: &Json,
    nodes: &[&ClusterNode],
) -> Option<String> {
    let fallback = pool.fallback?;
    let to = pools.get(fallback.to)?;
    let there = literal_pod(to);
    let [own, wanted] = [given, &there].map(|pod| pod.at(&["spec", "nodeSelector"]));
    if pool.is_preferred && fallback.by == FallbackMethod::Replacement {
        return Some(
            "cannot act: the pool is only preferred, so its pods wait only when every node is full"
                .to_owned(),
        );
    }
    if let Some((key, value)) = own
        .pairs()
        .find(|(key, value)| wanted.entry_text(key).is_some_and(|it| it != *value))
    {
        return Some(format!(
            "cannot act: the rule selects {key}={value}, which rules out pool {}",
            quoted(&to.name)
        ));
    }
    match fallback.by {
        FallbackMethod::Replacement => kinds_left_behind(rules),
        FallbackMethod::Toleration => {
            let node = untainted_node(&[given, &literal_pod(pool)], &there, nodes)?;
            Some(format!(
                "does not wait: node {} is in pool {}, and has no taint that keeps the pods off",
                node.name(),
                quoted(&to.name)
            ))
        }
    }
}

/// A pod with those of the pool's tolerations, selectors and affinity that have no `$(...)` in them.
pub fn literal_pod(pool: &SplitPool) -> Json<'_> {
    let mut pod = Json::Null;
    for (key, fragment) in [
        ("nodeSelector", &pool.node_selector),
        ("tolerations", &pool.tolerations),
    ] {
        pod.set_at(
            &["spec", key],
            fragment.as_ref().and_then(|it| it.literal_entries()).into(),
        );
    }
    pod.set_at(
        &["spec", "affinity"],
        pool.affinity.as_ref().and_then(|it| it.as_literal()).into(),
    );
    pod
}

fn kinds_left_behind(rules: &[&Rule]) -> Option<String> {
    // `None` for a clause that says nothing of kinds.
    let names = |clause: &Clause, kind: &str| {
        let lists = clause.tests.iter().filter_map(|test| match test {
            Test::OwnerKinds(kinds) => kinds.fixed(),
            _ => None,
        });
        lists.map(|it| it.matches(kind)).min()
    };
    let can_match = |kind: &&str| {
        rules.iter().all(|rule| {
            rule.when.is_empty() || rule.when.iter().any(|it| names(it, kind) != Some(false))
        })
    };
    if !REPLACEABLE.iter().any(can_match) {
        return Some(format!(
            "cannot act: only a ReplicaSet's pods can be replaced, and the rule matches none; {USE_TOLERATION}"
        ));
    }
    let is_named = |kind: &&str| {
        rules
            .iter()
            .flat_map(|rule| &rule.when)
            .any(|it| names(it, kind) == Some(true))
    };
    let kind = OTHERS
        .iter()
        .find(|kind| can_match(kind) && is_named(kind))?;
    Some(format!(
        "cannot act for a {kind}: only a ReplicaSet's pods can be replaced; {USE_TOLERATION}"
    ))
}

/// A node of the second pool that pods can use with the tolerations that they have `at_first`.
fn untainted_node<'n>(
    at_first: &[&Json; 2],
    there: &Json,
    nodes: &[&'n ClusterNode],
) -> Option<&'n ClusterNode> {
    let selects = |pod: &Json, node: &ClusterNode| {
        node_affinity::filter(&NodeConstraints::of(pod), node).may_fit()
    };
    let keeps_off = |taint: Taint| {
        let mut tolerations = at_first.iter().flat_map(|pod| Pod(pod).tolerations());
        taint.effect != "PreferNoSchedule"
            && !taint.key.starts_with("node.kubernetes.io/")
            && !tolerations.any(|it| it.tolerates(taint))
    };
    let [_, first_pool] = at_first;
    nodes.iter().copied().find(|node| {
        selects(there, node) && !selects(first_pool, node) && !node.taints().any(keeps_off)
    })
}
