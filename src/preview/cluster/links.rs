//! Works out which pods each constraint counts, and which it binds.

use std::collections::HashMap;
use std::sync::Arc;

use super::constraint::{Constraint, IndexKey};
use super::counter::Counter;
use crate::preview::scheduler::{PodInfo, Scheduler};

/// A pod's position in the list that a cluster was made with. Pods that are alike share one.
pub type PodId = usize;

/// A pod, and the counters that it has to do with.
pub struct Links<'a> {
    pub info: &'a PodInfo,
    /// The counters that can keep it off a node.
    pub checks: Vec<usize>,
    /// The counters that give its nodes a score.
    pub scores: Vec<usize>,
    /// The counters that count it, in order.
    pub counted_by: Vec<usize>,
}

/// A pod that has its node needs no counter, but its terms still bear on others.
pub fn of<'a>(
    scheduler: &Scheduler,
    pods: &[&'a PodInfo],
) -> (Vec<Links<'a>>, Vec<(Constraint<'a>, Counter)>) {
    let each_node = Arc::new(scheduler.index.each_node());
    let whole_cluster = Arc::new(scheduler.index.whole_cluster());
    let topology = |constraint| match constraint {
        Constraint::HostPort(_) => Arc::clone(&each_node),
        Constraint::SinglePodClaim(..) => Arc::clone(&whole_cluster),
        Constraint::AntiAffinity(term)
        | Constraint::OthersAntiAffinity(term)
        | Constraint::Preference((_, term))
        | Constraint::OthersPreference((_, term)) => scheduler.topology(&term.key),
        Constraint::Affinity(key, _) => scheduler.topology(key),
        Constraint::Spread(spread) | Constraint::SoftSpread(spread) => {
            scheduler.topology(&spread.key)
        }
    };
    let mut counters = Vec::new();
    let mut ids = HashMap::new();
    let mut id_of = |constraint: Constraint<'a>| {
        *ids.entry(constraint).or_insert_with(|| {
            counters.push((
                constraint,
                Counter::new(
                    topology(constraint),
                    matches!(constraint, Constraint::Spread(_)),
                ),
            ));
            counters.len() - 1
        })
    };
    let mut all = Vec::with_capacity(pods.len());
    for info in pods {
        let held = info
            .anti_affinity
            .iter()
            .map(Constraint::OthersAntiAffinity);
        let held = held.chain(info.weighted_terms.iter().map(Constraint::OthersPreference));
        let mut links = Links {
            info,
            checks: Vec::new(),
            scores: Vec::new(),
            counted_by: held.map(&mut id_of).collect(),
        };
        if !info.allowed.is_empty() {
            links
                .checks
                .extend(Constraint::all_of(info).into_iter().map(&mut id_of));
            links
                .scores
                .extend(Constraint::preferences_of(info).map(&mut id_of));
        }
        all.push(links);
    }
    if !counters.is_empty() {
        link(&mut all, &counters);
    }
    (all, counters)
}

fn link<'a>(pods: &mut [Links<'a>], counters: &[(Constraint<'a>, Counter)]) {
    let mut with_key: HashMap<IndexKey, Vec<PodId>> = HashMap::new();
    for (pod, links) in pods.iter().enumerate() {
        for key in IndexKey::all_of(links.info) {
            with_key.entry(key).or_default().push(pod);
        }
    }
    for (id, (constraint, _)) in counters.iter().enumerate() {
        let keys = constraint.index_keys(|key| with_key.get(key).map_or(0, Vec::len));
        for pod in keys.iter().filter_map(|key| with_key.get(key)).flatten() {
            let Some(links) = pods.get_mut(*pod).filter(|it| constraint.concerns(it.info)) else {
                continue;
            };
            let is_scheduled = !links.info.allowed.is_empty() && !links.info.names_its_node;
            let list = match constraint {
                Constraint::OthersAntiAffinity(_) if is_scheduled => &mut links.checks,
                Constraint::OthersPreference(_) if is_scheduled => &mut links.scores,
                Constraint::OthersAntiAffinity(_) | Constraint::OthersPreference(_) => continue,
                _ => &mut links.counted_by,
            };
            if list.last() != Some(&id) {
                list.push(id);
            }
        }
    }
    for links in pods {
        links.counted_by.sort_unstable();
    }
}
