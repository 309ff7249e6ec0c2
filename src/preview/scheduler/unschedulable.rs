//! Says why a pod has no feasible node. For a pod that has some and finds no room there, see `obstacle`.

use std::collections::BTreeMap;

use super::feasible::{Scheduler, remember};
use super::filters::node_resources_fit::{amount_text, in_steps};
use super::node_filter::NodeFilters;
use super::node_index::NodeIndex;
use super::node_set::{NodeId, NodeSet};
use super::status::{Cause, Obstacle, Reason, Status};
use crate::kube::meta::selector::{Operator, Requirement};
use crate::preview::snapshot::node::UNSCHEDULABLE;

const MAX_REASONS: usize = 4;
/// Of the nodes that one filter rules out, this many are asked why.
const MAX_ASKED: usize = 64;

impl Scheduler<'_> {
    /// For a pod with no feasible node: what keeps it off the nodes that it came nearest to.
    pub fn why_no_node(&self, filters: &NodeFilters) -> Obstacle {
        remember(&self.obstacles, &filters.list, || {
            self.nearest_refusals(filters)
        })
    }

    fn nearest_refusals(&self, filters: &NodeFilters) -> Obstacle {
        let candidates = self.candidates(filters);
        // A pod is meant for the nodes that have its GPU or reach its volume, whatever else is wrong with them.
        let is_meant = |id: &NodeId| {
            self.index
                .nodes
                .get(*id)
                .is_some_and(|it| filters.is_meant_for(it))
        };
        let meant: NodeSet = candidates.iter().filter(is_meant).collect();
        if meant.is_empty() {
            return summarize(self.last_refusal(filters, candidates));
        }
        let mut obstacles = self.last_refusal(filters, meant);
        // The pod's spec does not show where its volumes are, so that is said too.
        let mut of_the_others = self.last_refusal(filters, candidates);
        of_the_others.retain(|it| {
            it.cause == Cause::Volume && obstacles.iter().all(|known| known.reason != it.reason)
        });
        obstacles.extend(of_the_others);
        summarize(obstacles)
    }

    /// What rules out those of `nodes` that pass the most filters.
    fn last_refusal(&self, filters: &NodeFilters, nodes: NodeSet) -> Vec<Obstacle> {
        let (nodes, reasons) = self.refusals(filters, nodes).pop().unwrap_or_default();
        reasons
            .iter()
            .map(|it| with_numbers(it, &nodes, &self.index))
            .collect()
    }

    /// The nodes that the pod names, or else all that exist.
    fn candidates(&self, filters: &NodeFilters) -> NodeSet {
        let ordered = filters.choices_first();
        match self.named_by(ordered.into_iter().map(|(filter, _)| filter)) {
            Some(named) if !named.is_empty() => named,
            Some(_) | None => (0..self.index.existing).collect(),
        }
    }

    /// Narrows the nodes down filter by filter. For each filter that rules any out, it gives the nodes that
    /// had got so far, and the reasons.
    fn refusals<'r>(
        &'r self,
        filters: &'r NodeFilters,
        mut remaining: NodeSet,
    ) -> Vec<(NodeSet, Vec<Reason<'r>>)> {
        let mut refusals = Vec::new();
        for (filter, claim) in filters.choices_first() {
            let passed = self.passing([filter].into_iter());
            let mut by_text = BTreeMap::new();
            for id in remaining
                .iter()
                .filter(|id| !passed.contains(*id))
                .take(MAX_ASKED)
            {
                if let Some(info) = self.index.nodes.get(id)
                    && let Status::No(reason) = filter.run(info, claim)
                {
                    by_text.insert(reason.to_string(), reason);
                }
            }
            let left = remaining.intersection(&passed);
            if !by_text.is_empty() {
                refusals.push((remaining, by_text.into_values().collect()));
            }
            remaining = left;
        }
        refusals
    }
}

/// One obstacle with the cause and the cure of the first, and the first few reasons.
fn summarize(obstacles: Vec<Obstacle>) -> Obstacle {
    let mut reasons: Vec<&str> = obstacles.iter().map(|it| &*it.reason).collect();
    if reasons.len() > MAX_REASONS {
        reasons.truncate(MAX_REASONS);
        reasons.push("and more");
    }
    match obstacles.first() {
        Some(first) => Obstacle {
            reason: reasons.join("; "),
            ..*first
        },
        None => Obstacle::new(
            Cause::Selector,
            "no known node or pool meets its constraints",
        ),
    }
}

/// Adds the cure for a cordon, and a label that a selector only just misses.
fn with_hint(reason: &Reason, index: &NodeIndex) -> Obstacle {
    let mut obstacle = Obstacle::new(reason.cause(), reason.to_string());
    let unmet = match reason {
        Reason::Selector(requirement) => vec![*requirement],
        Reason::NodeAffinity(terms) => terms.iter().flatten().copied().collect(),
        _ => Vec::new(),
    };
    if let Some((key, value)) = unmet.into_iter().find_map(|it| near_miss(it, index)) {
        obstacle.reason += &format!(
            ", and a node has {}={}",
            key.escape_debug(),
            value.escape_debug()
        );
        obstacle.cure = Some("spell the label as the nodes do");
    }
    if matches!(reason, Reason::Cordon)
        || matches!(reason, Reason::Taint(taint) if *taint == UNSCHEDULABLE)
    {
        obstacle.cure = Some("uncordon a node with kubectl uncordon, or add one");
    }
    obstacle
}

/// For a label that no node has: one that differs from it only in case or punctuation.
fn near_miss<'s>(wanted: &Requirement, index: &NodeIndex<'s>) -> Option<(&'s str, &'s str)> {
    let Operator::In(values) = &wanted.operator else {
        return None;
    };
    let letters = |text: &str| text.to_ascii_lowercase().replace(['-', '_', '.'], "");
    let mut found = None;
    for node in (0..index.existing).filter_map(|id| index.node(id)) {
        if node
            .label(&wanted.key)
            .is_some_and(|own| values.iter().any(|it| it == own))
        {
            return None;
        }
        for key in node
            .label_keys()
            .filter(|key| key.eq_ignore_ascii_case(&wanted.key))
        {
            let own = node.label(key).unwrap_or_default();
            if found.is_none() && values.iter().any(|it| letters(it) == letters(own)) {
                found = Some((key, own));
            }
        }
    }
    found
}

/// Says how large the nodes are, if the pod is too large for all of them.
fn with_numbers(reason: &Reason, nodes: &NodeSet, index: &NodeIndex) -> Obstacle {
    let mut obstacle = with_hint(reason, index);
    if let Reason::NoResource(..) = reason {
        obstacle.cure = Some("add a node that has it, or see that its device plugin runs");
    } else if let Reason::Feature(_) = reason {
        obstacle.cure = Some("upgrade a node's kubelet, or turn the feature on there");
    } else if let Reason::TooSmall(resource, amount) = *reason {
        let sizes = nodes
            .iter()
            .filter_map(|id| index.node(id)?.allocatable.get(resource));
        if let Some(largest) = sizes.max().filter(|largest| **largest < amount) {
            let largest = amount_text(resource, in_steps(resource, *largest).into());
            obstacle.reason = format!(
                "it asks for {amount} of {}; the largest of its nodes has {largest}",
                resource.escape_debug()
            );
        }
    }
    obstacle
}
