//! Shows cheaply, where it can, that the order of arrival cannot matter. One run then tells all.

use std::collections::HashMap;

use super::order::Arrival;
use crate::preview::cluster::{Check, Cluster, Constraint, Node, PodFilter};

/// The test takes a time that grows with the square of the number of pods.
const MAX_PODS: usize = 1000;

pub fn order_cannot_matter(cluster: &Cluster, arrivals: &[Arrival]) -> bool {
    let pods = arrivals
        .iter()
        .fold(0_usize, |sum, (_, count)| sum.saturating_add(*count));
    if arrivals.len() > 1 && pods > MAX_PODS {
        return false;
    }
    let mut counted: HashMap<usize, usize> = HashMap::new();
    for (pod, _) in arrivals {
        for counter in cluster.counted_by(*pod) {
            *counted.entry(*counter).or_default() += 1;
        }
    }
    arrivals.iter().all(|(pod, count)| {
        let Some(filter) = cluster.filter(*pod) else {
            return true;
        };
        let info = filter.info;
        let counts_others = |check: &Check| {
            counted.get(&check.id).copied().unwrap_or(0) > usize::from(check.counts_itself)
        };
        let is_wide = |check: &&Check| {
            !check.counter.topology.is_hostname
                || matches!(check.constraint, Constraint::Affinity(..))
        };
        let own: Vec<&Check> = filter
            .checks
            .iter()
            .filter(|it| it.counts_itself && *count > 1)
            .collect();
        let on_many_nodes = own
            .iter()
            .filter(|it| is_wide(it) || it.constraint.spread().is_some())
            .count();
        let may_not_start = info.cannot_start_on.is_some() || info.tolerated.unreachable;
        // Other pods can take a device that several nodes reach, and the first pod of a claim chooses for all.
        let shares_devices = info.devices.as_ref().is_some_and(|it| {
            !it.named.is_empty()
                || (arrivals.len() > 1 && cluster.scheduler.snapshot.devices.inventory.has_shared)
        });
        if may_not_start
            || shares_devices
            || on_many_nodes > 1
            || own.iter().any(|it| it.awaits_first_pod())
            || filter.checks.iter().filter(is_wide).any(counts_others)
        {
            return false;
        }
        // How many of one sort fit does not depend on which nodes they take.
        arrivals.len() == 1
            || has_nodes_to_spare(cluster, &filter, own.into_iter().find(is_wide), pods)
    })
}

/// Each other pod can take one node from it, so it is safe with as many nodes as there are pods, or with none at all. Under a
/// constraint `by_domain` on its own sort, that must hold in each domain.
fn has_nodes_to_spare(
    cluster: &Cluster,
    filter: &PodFilter,
    by_domain: Option<&Check>,
    pods: usize,
) -> bool {
    let nodes = cluster.nodes_for(filter.info, 0);
    let can_open = filter
        .checks
        .iter()
        .any(|it| it.counter.topology.is_hostname && it.constraint.can_open());
    let Some(by_domain) = by_domain else {
        let found = nodes.filter(|it| filter.fits(it)).take(pods).count();
        return found == pods || (found == 0 && !can_open);
    };
    let fits = |node: &Node| {
        let mut others = filter.checks.iter().filter(|it| it.id != by_domain.id);
        filter.has_room(node)
            && filter.has_devices(node)
            && filter.volume_status(node).may_fit()
            && others.all(|it| it.status(node).may_fit())
    };
    let domains = by_domain.constraint.spread().map(|it| it.domains.len());
    let mut found = HashMap::new();
    let mut are_enough = 0;
    for node in nodes.filter(|it| fits(it)) {
        let count = found
            .entry(by_domain.counter.topology.domain_of(node.place))
            .or_insert(0);
        *count += 1;
        are_enough += usize::from(*count == pods);
        if Some(are_enough) == domains {
            return true;
        }
    }
    are_enough == found.len()
}
