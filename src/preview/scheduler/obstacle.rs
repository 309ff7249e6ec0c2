//! Says what keeps a pod off all of its feasible nodes, with the numbers.

use std::collections::BTreeSet;

use super::devices_taken;
use super::filters::node_resources_fit::{self, PODS, amount_text};
use super::filters::node_volume_limits;
use super::filters::pod_topology_spread::Spread;
use super::pod_info::PodInfo;
use super::status::{Cause, Obstacle, Status};
use crate::preview::cluster::{Check, Cluster, Constraint, Node, NodeCondition, PodId};

pub const HONOR_TAINTS: &str =
    "set nodeTaintsPolicy: Honor in the spread, so that tainted nodes are not counted";

/// The nodes are narrowed down filter by filter, and the one that leaves none is to blame.
pub fn why_no_room(cluster: &Cluster, pod: PodId) -> Obstacle {
    let Some(filter) = cluster.filter(pod) else {
        return Obstacle::new(Cause::Unknown, "");
    };
    // More room would not help it.
    if let Some(check) = filter.closed_spread()
        && let Some(spread) = check.constraint.spread()
        && cluster.nodes_for(filter.info, 0).next().is_some()
    {
        return uneven(cluster, spread, check);
    }
    let mut nodes: Vec<&Node> = cluster
        .nodes_for(filter.info, 0)
        .filter(|it| it.group.is_none())
        .collect();
    let all = nodes.len();
    if all == 0 {
        let why = "the groups that could make it a node are at their limits, or their nodes are too small beside their DaemonSets";
        return why_all_are_closed(cluster, filter.info).unwrap_or(Obstacle::new(Cause::Room, why));
    }
    if !nodes.iter().any(|node| filter.has_room(node)) {
        return shortage(cluster, filter.info, &nodes);
    }
    nodes.retain(|node| filter.has_room(node));
    if let Some(obstacle) = narrow(&mut nodes, all, |node| filter.volume_status(node)) {
        return obstacle;
    }
    if !nodes.iter().any(|node| filter.has_devices(node)) {
        return devices_taken::why(cluster, filter.info, &nodes);
    }
    nodes.retain(|node| filter.has_devices(node));
    let mut checks = filter.checks;
    checks.sort_by_key(|check| match check.constraint {
        Constraint::HostPort(_) => 0,
        Constraint::SinglePodClaim(..) => 1,
        Constraint::AntiAffinity(_) => 2,
        Constraint::Spread(_) => 4,
        _ => 3,
    });
    for check in checks {
        if let Some(obstacle) = narrow(&mut nodes, all, |node| check.status(node)) {
            return check
                .constraint
                .spread()
                .map_or(obstacle, |spread| uneven(cluster, spread, check));
        }
    }
    Obstacle::new(Cause::Room, "other new pods take the room that it needs")
}

/// For a pod that a scenario leaves with no node at all, and no group that could make one.
pub fn why_all_are_closed(cluster: &Cluster, info: &PodInfo) -> Option<Obstacle> {
    let index = &cluster.scheduler.index;
    let may_launch = info
        .nodes
        .starting_at(index.existing)
        .any(|it| cluster.condition(it) != NodeCondition::Deleted);
    if may_launch || cluster.nodes_for(info, 0).next().is_some() {
        return None;
    }
    let first = info.nodes.iter().next().filter(|it| index.exists(*it))?;
    let nodes: Vec<_> = info
        .nodes
        .iter()
        .filter(|it| index.exists(*it))
        .filter_map(|it| index.node(it))
        .collect();
    let closed = if cluster.condition(first) == NodeCondition::Cordoned {
        "drained"
    } else {
        "gone"
    };
    let zones: BTreeSet<Option<&str>> = nodes.iter().map(|it| it.zone()).collect();
    let which = match &*nodes {
        [node] => format!(
            "the only node that it can use, {}, is {closed}",
            node.name().escape_debug()
        ),
        _ => format!(
            "all {} of the nodes that it can use are {closed}",
            nodes.len()
        ),
    };
    let mut added = cluster
        .added_nodes()
        .iter()
        .filter_map(|it| index.nodes.get(it.place.like))
        .peekable();
    if added.peek().is_some()
        && added.all(|it| !node_resources_fit::fits(&info.requests, &it.allocatable))
    {
        return Some(Obstacle::new(
            Cause::Size,
            format!("{which}, and the new nodes are too small for it"),
        ));
    }
    Some(match zones.first() {
        Some(Some(zone)) if info.has_bound_volume && zones.len() == 1 => Obstacle::new(
            Cause::Volume,
            format!("its volume is in zone {}, and {which}", zone.escape_debug()),
        ),
        _ if info.has_bound_volume => Obstacle::new(
            Cause::Volume,
            format!("{which}, and its volume cannot leave"),
        ),
        _ => Obstacle::new(Cause::Selector, which),
    })
}

/// Keeps the nodes that pass. If none does, says why.
fn narrow<'r>(
    nodes: &mut Vec<&Node>,
    all: usize,
    status: impl Fn(&Node) -> Status<'r>,
) -> Option<Obstacle> {
    let first = status(nodes.first()?);
    let before = nodes.len();
    nodes.retain(|node| status(node).may_fit());
    let Status::No(reason) = first else {
        return None;
    };
    let place = match (before, all) {
        (1, 1) => "its one node".to_owned(),
        (2, 2) => "both of its nodes".to_owned(),
        _ if before == all => format!("all {all} of its nodes"),
        _ => format!("the {before} of its {all} nodes that would otherwise do"),
    };
    nodes
        .is_empty()
        .then(|| Obstacle::new(reason.cause(), format!("{reason}, on {place}")))
}

/// For nodes of which none has all that the pod requests free.
fn shortage(cluster: &Cluster, info: &PodInfo, nodes: &[&Node]) -> Obstacle {
    let mut scarce = Vec::new();
    for (column, amount) in &info.requests {
        let resource = cluster
            .scheduler
            .index
            .resources
            .get(*column)
            .map_or("", String::as_str);
        let free = || {
            nodes
                .iter()
                .filter_map(|node| node.free.get(*column))
                .copied()
        };
        let amount = i128::from(*amount);
        let most = free().max().unwrap_or(0).max(0);
        if most < amount {
            return short_of(resource, amount, most, nodes.len());
        }
        if free().any(|free| free < amount) {
            scarce.push(request_text(resource, amount));
        }
    }
    let reason = format!(
        "needs {}; none of its {} nodes has all of that free",
        scarce.join(" and "),
        nodes.len()
    );
    Obstacle::new(Cause::Room, reason)
}

fn short_of(resource: &str, amount: i128, most_free: i128, nodes: usize) -> Obstacle {
    let emptiest = match nodes {
        1 => "its one node".to_owned(),
        _ => format!("the emptiest of its {nodes} nodes"),
    };
    let needs = request_text(resource, amount);
    // Only the resources that stand for storage have a space in their names.
    let is_of_volumes = node_volume_limits::driver_of(resource).is_some() || resource.contains(' ');
    let cause = if is_of_volumes {
        Cause::Volume
    } else {
        Cause::Room
    };
    Obstacle::new(
        cause,
        format!(
            "needs {needs}; {emptiest} has {} free",
            amount_text(resource, most_free)
        ),
    )
}

fn request_text(resource: &str, amount: i128) -> String {
    let text = amount_text(resource, amount);
    match resource {
        PODS => "a pod slot".to_owned(),
        "cpu" if amount == 1000 => "1 CPU".to_owned(),
        "cpu" => format!("{text} CPUs"),
        _ => format!("{text} of {}", resource.escape_debug()),
    }
}

fn uneven<'a>(cluster: &Cluster<'a>, spread: &'a Spread, check: Check) -> Obstacle {
    let key = spread.key.escape_debug();
    let skew = spread.max_skew;
    let found = cluster.domain_count(spread, check.counter);
    if found < spread.min_domains {
        let least = spread.min_domains;
        let reason = format!(
            "its spread by {key} asks for {least} domains; with only {found}, each takes {skew}"
        );
        return Obstacle::new(Cause::Spread, reason);
    }
    let smallest = check.counter.smallest(found);
    let emptiest = cluster
        .domains_of(spread, check.counter)
        .find(|it| check.counter.at(it.place) == Some(smallest));
    let name =
        emptiest.filter(|it| it.place.id == it.place.like || !check.counter.topology.is_hostname);
    let name = name.and_then(|it| {
        cluster
            .scheduler
            .index
            .node(it.place.like)?
            .label(&spread.key)
    });
    let is_closed = emptiest.is_some_and(|first| {
        let domain = check.counter.topology.domain_of(first.place);
        first.condition != NodeCondition::Unchanged
            && !cluster.has_unchanged_node(spread, check.counter, domain)
    });
    let domain = match name {
        Some(name) if spread.key.ends_with("/zone") => format!("zone {}", name.escape_debug()),
        Some(name) => name.escape_debug().to_string(),
        None => "a new node".to_owned(),
    };
    let pods = if smallest == 0 {
        "none".to_owned()
    } else {
        format!("only {smallest}")
    };
    Obstacle {
        cause: Cause::Spread,
        reason: format!(
            "its spread by {key} allows a skew of {skew}; {domain} has {pods} of its pods, and no node there can take it",
        ),
        cure: (spread.counts_tainted_domains || is_closed).then_some(HONOR_TAINTS),
    }
}
