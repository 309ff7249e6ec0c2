//! How many of a workload's pods can run at once, when they must keep apart or together.

use std::collections::HashMap;

use super::fit::{self, Constraints, selects_itself};
use super::fleet::Fleet;
use super::forecast::Forecast;
use super::subject::Subject;
use super::world::World;
use crate::document::Json;
use crate::kube::constraints::HOSTNAME;
use crate::kube::node::ClusterNode;
use crate::kube::patch;

/// The limit, and its reason. What cannot be told is added to `unjudged`.
pub fn of_workload(
    world: &World,
    subject: &Subject,
    forecasts: &[Forecast],
    fleet: &Fleet,
    unjudged: &mut Vec<String>,
) -> Option<(usize, String)> {
    let Forecast {
        trial: first,
        member,
        ..
    } = forecasts
        .first()
        .filter(|it| it.member.node.is_some() || subject.replicas > 1)?;
    let count_ties = |pod: &Json| {
        let terms = ["podAffinity", "podAntiAffinity"]
            .into_iter()
            .flat_map(|kind| fit::required_pod_terms(pod, kind));
        terms.chain(fit::hard_spreads(pod)).count()
    };
    let ties = forecasts
        .iter()
        .map(|it| count_ties(&it.trial.after))
        .max()
        .filter(|ties| *ties > 0)?;
    let edits = patch::encode(&first.patch);
    let are_alike = member.node.is_none()
        && first.offer.is_none()
        && subject.claim_templates().is_empty()
        && forecasts
            .iter()
            .all(|it| patch::encode(&it.trial.patch) == edits);
    if !are_alike || ties > 1 {
        unjudged
            .push("whether all of its pods can keep apart, or together, as they must".to_owned());
    }
    if member.node.is_some() {
        let picked = subject.members(fleet.nodes.iter().map(|it| &it.node));
        return of_daemon(
            &first.after,
            &picked
                .iter()
                .filter_map(|(it, _)| Some(&fleet.find(it.node?)?.node))
                .collect::<Vec<_>>(),
        );
    }
    let constraints = world.constraints(subject, &first.after);
    let has_fixed_nodes = fleet.is_known() && fleet.outlook(&constraints).launches.is_empty();
    of_alike(&first.after, &constraints, fleet).filter(|_| are_alike && has_fixed_nodes)
}

/// Each of its pods can use only one of these nodes.
fn of_daemon(pod: &Json, nodes: &[&ClusterNode]) -> Option<(usize, String)> {
    let mut limits = Vec::new();
    for (kind, keeps_together) in [("podAffinity", true), ("podAntiAffinity", false)] {
        for term in fit::required_pod_terms(pod, kind)
            .iter()
            .filter(|it| selects_itself(it, pod))
        {
            let (key, mut sizes) = (term.text("topologyKey"), HashMap::<&str, usize>::new());
            for value in nodes.iter().filter_map(|node| node.label(key)) {
                *sizes.entry(value).or_default() += 1;
            }
            // A node without the key is outside this limit.
            let outside = nodes.len() - sizes.values().sum::<usize>();
            limits.push(if keeps_together {
                (
                    outside + sizes.values().max().unwrap_or(&0),
                    format!("its affinity keeps all pods in one {key}"),
                )
            } else {
                (
                    outside + sizes.len(),
                    format!("its anti-affinity allows one pod for each {key}"),
                )
            });
        }
    }
    limits.into_iter().min()
}

/// For pods that are all like this one.
fn of_alike(pod: &Json, constraints: &Constraints, fleet: &Fleet) -> Option<(usize, String)> {
    let mut limits = Vec::new();
    for spread in fit::hard_spreads(pod).filter(|it| selects_itself(it, pod)) {
        let is_counted = |node: &ClusterNode| {
            fit::hard_spreads(pod).all(|it| node.label(it.text("topologyKey")).is_some())
                && (spread.text("nodeAffinityPolicy") == "Ignore"
                    || constraints.label_obstacle(node).is_none())
                && (spread.text("nodeTaintsPolicy") != "Honor"
                    || constraints.taint_obstacle(node).is_none())
        };
        let key = spread.text("topologyKey");
        let number = |field| {
            spread
                .get(field)
                .as_i64()
                .and_then(|it| usize::try_from(it).ok())
                .unwrap_or(1)
        };
        let (counted, usable) = (
            domains(fleet, constraints, key, is_counted),
            domains(fleet, constraints, key, |node| constraints.allow(node)),
        );
        // A domain that stays empty holds every other down to the skew.
        if usable < counted.max(number("minDomains")) {
            let why = format!(
                "its spread by {key} counts {} domains, and it can use {usable}",
                counted.max(number("minDomains"))
            );
            limits.push((usable * number("maxSkew"), why));
        }
    }
    for term in fit::required_pod_terms(pod, "podAntiAffinity")
        .iter()
        .filter(|it| selects_itself(it, pod))
    {
        let key = term.text("topologyKey");
        let has_no_limit = fleet
            .samples(constraints, &[key])
            .iter()
            .filter_map(|(index, _)| fleet.nodes.get(*index))
            .any(|it| it.node.label(key).is_none() && constraints.allow(&it.node));
        if !has_no_limit {
            let usable = domains(fleet, constraints, key, |node| constraints.allow(node));
            limits.push((
                usable,
                format!("its anti-affinity allows one pod for each {key}, and it can use {usable}"),
            ));
        }
    }
    limits
        .into_iter()
        .filter(|_| constraints.node_name().is_none())
        .min()
}

fn domains(
    fleet: &Fleet,
    constraints: &Constraints,
    key: &str,
    counts: impl Fn(&ClusterNode) -> bool,
) -> usize {
    let mut by_value = HashMap::new();
    for (index, alike) in fleet.samples(constraints, &[key]).iter() {
        if let Some(it) = fleet.nodes.get(*index)
            && let Some(value) = it.node.label(key)
            && counts(&it.node)
        {
            // Nodes that are otherwise alike each have their own hostname.
            by_value.insert(value, if key == HOSTNAME { *alike } else { 1 });
        }
    }
    by_value.values().sum()
}
