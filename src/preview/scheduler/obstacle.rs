//! Says what keeps a pod off all of its feasible nodes, with the numbers.

use super::constraint::Constraint;
use super::filters::node_resources_fit::{self, PODS, amount_text};
use super::filters::node_volume_limits;
use super::filters::pod_topology_spread::Spread;
use super::node_set::NodeId;
use super::pod_info::PodInfo;
use super::state::{Check, PodId, State};
use super::status::{Cause, Obstacle, Status};

pub const HONOR_TAINTS: &str =
    "set nodeTaintsPolicy: Honor in the spread, so that tainted nodes are not counted";

/// The nodes are narrowed down filter by filter, and the one that leaves none is to blame.
pub fn why_no_room(state: &State, pod: PodId) -> Obstacle {
    let index = &state.scheduler.index;
    let Some(info) = state.info(pod) else {
        return Obstacle::new(Cause::Unknown, "");
    };
    let mut nodes: Vec<NodeId> = info
        .nodes
        .iter()
        .filter(|node| index.exists(*node))
        .collect();
    let has_room =
        |node: &NodeId| node_resources_fit::filter(&info.requests, state.free(*node)).may_fit();
    if nodes.is_empty() {
        nodes = info.nodes.iter().filter(has_room).collect();
        if nodes.is_empty() {
            return Obstacle::new(
                Cause::Room,
                "the groups that could make it a node are at their limits",
            );
        }
    }
    if !nodes.iter().any(has_room) {
        return shortage(state, info, &nodes);
    }
    let all = nodes.len();
    nodes.retain(has_room);
    if let Some(obstacle) = narrow(&mut nodes, all, |node| state.room_status(pod, node)) {
        return obstacle;
    }
    let mut checks: Vec<Check> = state.checks(pod).collect();
    checks.sort_by_key(|check| match check.constraint {
        Constraint::HostPort(_) => 0,
        Constraint::SinglePodClaim(..) => 1,
        Constraint::AntiAffinity(_) => 2,
        Constraint::OthersAntiAffinity(_) | Constraint::Affinity(..) => 3,
        Constraint::Spread(_) => 4,
    });
    for check in checks {
        if let Some(obstacle) = narrow(&mut nodes, all, |node| check.status(node)) {
            return match check.constraint {
                Constraint::Spread(spread) => uneven(state, spread, check),
                _ => obstacle,
            };
        }
    }
    Obstacle::new(Cause::Room, "other new pods take the room that it needs")
}

/// Keeps the nodes that pass. If none does, says why.
fn narrow<'r>(
    nodes: &mut Vec<NodeId>,
    all: usize,
    status: impl Fn(NodeId) -> Status<'r>,
) -> Option<Obstacle> {
    let first = status(*nodes.first()?);
    let before = nodes.len();
    nodes.retain(|node| status(*node).may_fit());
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
fn shortage(state: &State, info: &PodInfo, nodes: &[NodeId]) -> Obstacle {
    let mut scarce = Vec::new();
    for (column, amount) in &info.requests {
        let resource = state
            .scheduler
            .index
            .resources
            .get(*column)
            .map_or("", String::as_str);
        let free = || {
            nodes
                .iter()
                .filter_map(|node| state.free(*node).get(*column))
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
    let cause = if node_volume_limits::driver_of(resource).is_some() {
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

fn uneven(state: &State, spread: &Spread, check: Check) -> Obstacle {
    let key = spread.key.escape_debug();
    let skew = spread.max_skew;
    if spread.domains.len() < spread.min_domains {
        let least = spread.min_domains;
        let found = spread.domains.len();
        let reason = format!(
            "its spread by {key} asks for {least} domains; with only {found}, each takes {skew}"
        );
        return Obstacle::new(Cause::Spread, reason);
    }
    let emptiest = spread
        .domains
        .iter()
        .min_by_key(|domain| check.counter.in_domain(*domain));
    let name = emptiest.and_then(|domain| state.scheduler.index.node(domain)?.label(&spread.key));
    Obstacle {
        cause: Cause::Spread,
        reason: format!(
            "its spread by {key} allows a skew of {skew}; {} has only {} of its pods, and no node there can take it",
            name.unwrap_or_default().escape_debug(),
            check.counter.smallest(),
        ),
        cure: spread.counts_tainted_domains.then_some(HONOR_TAINTS),
    }
}
