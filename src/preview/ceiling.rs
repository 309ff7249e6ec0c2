//! How many of a workload's pods can run at once, when each keeps the next away.

use std::collections::HashMap;

use super::fit::{self, Constraints};
use super::fleet::Fleet;
use crate::document::Json;
use crate::kube::constraints::HOSTNAME;
use crate::kube::node::ClusterNode;
use crate::kube::pod::Pod;
use crate::kube::selector::{Selector, Tags};

/// Whether a spread constraint or a pod affinity term counts pods like this one.
pub fn selects_itself(term: &Json, pod: &Json) -> bool {
    let (selector, namespaces) = (term.get("labelSelector"), term.get("namespaces"));
    let is_at_home = match term.get("namespaceSelector") {
        Json::Null => {
            namespaces.items().is_empty()
                || namespaces
                    .strings()
                    .any(|name| name == pod.get("metadata").text("namespace"))
        }
        any => any.entries().is_empty(),
    };
    is_at_home
        && !selector.is_null()
        && term.get("mismatchLabelKeys").items().is_empty()
        && Selector::from_json(selector)
            .is_ok_and(|it| it.matches(|key| Pod(pod).tag(Tags::Labels, key)))
}

/// The lowest limit on pods that are all like this one, and its reason.
pub fn of(pod: &Json, constraints: &Constraints, fleet: &Fleet) -> Option<(usize, String)> {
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
