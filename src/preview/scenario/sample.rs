//! Makes many runs of one scenario, and says what is usual and what is the worst.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::certain;
use super::order::Arrival;
use super::run::{Controllers, Fate, Run};
use crate::preview::cluster::{Cluster, PodId};
use crate::preview::scheduler::{Cause, NodeId, Obstacle, kubelet, obstacle, schedule_one};

const MOST_RUNS: usize = 100;
/// One of them packs the nodes.
const FEWEST_RUNS: usize = 3;
/// Where even that is too much work, each pod chooses among fewer nodes, down to so many.
const FEWEST_TO_SCORE: usize = 16;
/// How many times all the runs together may look at a node. That is about a second's work.
const MAX_LOOKS: usize = 25_000_000;

/// How much hangs on an answer.
#[derive(Clone, Copy)]
pub enum Care {
    Full,
    /// For one step of a search, which gives no verdict.
    Rough,
}

/// How much is spent on one scenario.
#[derive(Clone, Copy)]
pub struct Effort {
    pub runs: usize,
    pub nodes_to_find: usize,
    /// If the first run is uneventful, every other would be the same.
    may_stop_early: bool,
}

/// What the runs have shown.
#[derive(Default)]
pub struct Sampled {
    pub runs: usize,
    /// Only the pods that had anything to tell in some run.
    pub pods: BTreeMap<PodId, Results>,
    /// The run in which most pods fell short.
    pub worst_run: usize,
    pub stuck_at: BTreeSet<NodeId>,
    /// Where pods were bound in the first run.
    pub bound: Vec<(PodId, NodeId)>,
}

/// What became of the pods of one id, over all the runs.
#[derive(Default)]
pub struct Results {
    /// In the median run of the pods that it competes with.
    pub median: Fate,
    /// How many more fell short in some other.
    pub at_risk: usize,
    /// A bit for each run in which any fell short.
    pub short_runs: u128,
    pub obstacle: Option<Obstacle>,
    /// The scenario leaves it no node at all.
    pub has_no_node: bool,
}

impl Effort {
    pub fn for_pods(cluster: &Cluster, pods: usize, care: Care) -> Self {
        let (looks, most_runs) = match care {
            Care::Full => (MAX_LOOKS, MOST_RUNS),
            Care::Rough => (MAX_LOOKS / 25, MOST_RUNS / 10),
        };
        let nodes = cluster.scheduler.index.existing;
        let usual = schedule_one::nodes_to_find(nodes);
        let runs = looks / pods.saturating_mul(nodes.min(2 * usual) + 20).max(1);
        let nodes_to_find = looks / pods.saturating_mul(2 * FEWEST_RUNS).max(1);
        Self {
            runs: runs.clamp(FEWEST_RUNS, most_runs),
            nodes_to_find: nodes_to_find.clamp(FEWEST_TO_SCORE, usual),
            may_stop_early: false,
        }
    }

    pub fn for_arrivals(cluster: &Cluster, arrivals: &[Arrival], care: Care) -> Self {
        let pods = arrivals
            .iter()
            .fold(0_usize, |sum, (_, count)| sum.saturating_add(*count));
        let mut effort = Self::for_pods(cluster, pods, care);
        effort.may_stop_early = certain::order_cannot_matter(cluster, arrivals);
        effort
    }
}

impl Sampled {
    pub fn is_any_short(&self) -> bool {
        self.pods.values().any(|it| it.short_runs > 0)
    }
}

/// `play` makes one run. The cluster is left as it was found.
pub fn sample(
    cluster: &mut Cluster,
    controllers: &Controllers,
    effort: Effort,
    play: &dyn Fn(&mut Run),
) -> Sampled {
    let mut sampled = Sampled::default();
    let mut runs: Vec<BTreeMap<PodId, Fate>> = Vec::new();
    for number in 0..effort.runs {
        let fork = cluster.fork();
        let mut run = Run::new(cluster, controllers, number, effort.nodes_to_find);
        play(&mut run);
        let fates = run.fates();
        sampled.stuck_at.append(&mut run.stuck_at);
        sampled.bound.append(&mut run.bound);
        explain(cluster, &fates, &mut sampled.pods);
        cluster.revert(fork);
        let only_waits = |it: &Fate| {
            Fate {
                short: 0,
                ..it.clone()
            }
            .is_plain()
        };
        let is_enough = effort.may_stop_early && fates.values().all(only_waits);
        runs.push(fates);
        if is_enough {
            break;
        }
    }
    sampled.runs = runs.len();
    let short = |fates: &BTreeMap<PodId, Fate>| fates.values().map(|it| it.short).sum::<usize>();
    sampled.worst_run = runs
        .iter()
        .enumerate()
        .rev()
        .max_by_key(|(_, fates)| short(fates))
        .map_or(0, |(number, _)| number);
    let eventful: BTreeSet<PodId> = runs.iter().flat_map(BTreeMap::keys).copied().collect();
    for group in competing(cluster, controllers, &eventful) {
        let trouble = |fates: &&BTreeMap<PodId, Fate>| {
            let own = || group.iter().filter_map(|pod| fates.get(pod));
            (
                own().map(|it| it.short).sum::<usize>(),
                own().map(|it| it.preempts).sum::<usize>(),
            )
        };
        let mut sorted: Vec<_> = runs.iter().collect();
        sorted.sort_by_cached_key(trouble);
        let Some(median) = sorted.get((runs.len() - 1) / 2) else {
            continue;
        };
        for siblings in group.chunk_by(|a, b| controllers.of(*a).owner == controllers.of(*b).owner)
        {
            add_results(&mut sampled.pods, siblings, &runs, median, controllers);
        }
    }
    sampled
}

/// For pods of one workload. Where they only take turns to wait, no more are at risk for that.
fn add_results(
    all: &mut BTreeMap<PodId, Results>,
    siblings: &[PodId],
    runs: &[BTreeMap<PodId, Fate>],
    median: &BTreeMap<PodId, Fate>,
    controllers: &Controllers,
) {
    // A stored pod is here only as a victim that nothing makes again.
    let short = |fates: &BTreeMap<PodId, Fate>, pod: &PodId| {
        fates.get(pod).map_or(0, |it| {
            if controllers.of(*pod).is_stored {
                it.preempted
            } else {
                it.short
            }
        })
    };
    let sum = |fates| siblings.iter().map(|pod| short(fates, pod)).sum::<usize>();
    let mut at_risk = runs.iter().map(sum).max().unwrap_or(0) - sum(median);
    for pod in siblings {
        let results = all.entry(*pod).or_default();
        results.median = median.get(pod).cloned().unwrap_or_default();
        for (number, fates) in runs.iter().enumerate() {
            let count = short(fates, pod);
            results.short_runs |= u128::from(count > 0) << number;
            results.at_risk = results
                .at_risk
                .max(count.saturating_sub(short(median, pod)));
        }
        results.at_risk = results.at_risk.min(at_risk);
        at_risk -= results.at_risk;
    }
}

/// Each pod's reason is from the first run in which it fell short.
fn explain(cluster: &Cluster, fates: &BTreeMap<PodId, Fate>, pods: &mut BTreeMap<PodId, Results>) {
    let mut by_requests = HashMap::new();
    for (origin, fate) in fates.iter().filter(|(_, it)| it.short > 0) {
        let results = pods.entry(*origin).or_default();
        if results.obstacle.is_some() {
            continue;
        }
        let Some((pod, filter)) = fate
            .waits_as
            .and_then(|pod| Some((pod, cluster.filter(pod)?)))
        else {
            results.obstacle = Some(Obstacle {
                cure: Some(kubelet::CURE),
                ..Obstacle::new(Cause::Node, kubelet::REFUSAL)
            });
            continue;
        };
        results.has_no_node = obstacle::why_all_are_closed(cluster, filter.info).is_some();
        let sort = (
            filter.info.allowed.clone(),
            filter.info.tolerated,
            &filter.info.requests,
        );
        let known = by_requests.get(&sort).filter(|_| !results.has_no_node);
        let obstacle = known
            .cloned()
            .unwrap_or_else(|| obstacle::why_no_room(cluster, pod));
        if obstacle.cause == Cause::Room
            && filter.checks.is_empty()
            && filter.info.devices.is_none()
        {
            by_requests.insert(sort, obstacle.clone());
        }
        results.obstacle = Some(obstacle);
    }
}

/// Groups the pods so that no two groups can use the same node.
fn competing(
    cluster: &Cluster,
    controllers: &Controllers,
    pods: &BTreeSet<PodId>,
) -> Vec<Vec<PodId>> {
    let mut leaders: Vec<NodeId> = Vec::new();
    if pods.len() > 1 {
        leaders.extend(0..cluster.scheduler.index.nodes.len());
    }
    let find = |leaders: &[NodeId], mut node: NodeId| {
        while let Some(next) = leaders.get(node).filter(|next| **next != node) {
            node = *next;
        }
        node
    };
    let sets_of = |pod: PodId| {
        std::iter::successors(Some(pod), |it| controllers.of(*it).fallback)
            .filter_map(|it| Some(&cluster.info(it)?.nodes))
    };
    let mut seen = HashSet::new();
    for pod in pods.iter().filter(|_| pods.len() > 1) {
        let mut first = None;
        for nodes in sets_of(*pod) {
            let count = if seen.insert(nodes) { usize::MAX } else { 1 };
            for node in nodes.iter().take(count) {
                let own = find(&leaders, node);
                let other = find(&leaders, *first.get_or_insert(own));
                if let Some(leader) = leaders.get_mut(own.max(other)) {
                    *leader = own.min(other);
                }
            }
        }
    }
    let mut groups: BTreeMap<Option<NodeId>, Vec<PodId>> = BTreeMap::new();
    for pod in pods {
        let node = sets_of(*pod).find_map(|nodes| nodes.iter().next());
        groups
            .entry(node.map(|it| find(&leaders, it)))
            .or_default()
            .push(*pod);
    }
    groups.into_values().collect()
}
