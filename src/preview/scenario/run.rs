//! One run: pods arrive in one order, and the scheduler, the controllers and the autoscalers act until nothing more happens.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use super::order::{self, Arrival, Seeded};
use crate::preview::cluster::{Cluster, PodId};
use crate::preview::scheduler::filters::node_resources_fit::Requests;
use crate::preview::scheduler::placement::{self, MAX_ONE_BY_ONE, RoomSource};
use crate::preview::scheduler::preemption::{self, Protection};
use crate::preview::scheduler::schedule_one::{self, Profile};
use crate::preview::scheduler::scores::node_resources::Strategy;
use crate::preview::scheduler::{NodeId, SharedNodes};

/// Pods that wait for each other's places are tried this many times.
const MAX_ROUNDS: usize = 64;
/// Beyond so many pods in one run, the rest go to the first node that takes them.
const MAX_SCORED: usize = 500_000;

/// What the controllers do about each pod, by its id.
#[derive(Default)]
pub struct Controllers {
    pub pods: Vec<Behaviour>,
    pub protection: Protection,
}

/// What is done about one pod.
#[derive(Clone, Copy, Default)]
pub struct Behaviour {
    /// The position of its workload.
    pub owner: usize,
    /// It is in the cluster today. If it waits, that is not the scenario's doing.
    pub is_stored: bool,
    /// For a replacement: the pods of its workload that wait today. If one gets a node in its place, nothing is lost.
    pub queued_siblings: Option<PodId>,
    /// What is made if it is evicted or preempted.
    pub replacement: Option<PodId>,
    /// What it is released as, if its own pool is closed.
    pub begins_as: Option<PodId>,
    pub fallback: Option<PodId>,
}

/// What has become of the pods of one id in one run.
#[derive(Clone, Default)]
pub struct Fate {
    /// Those that wait, or are bound where they cannot start.
    pub short: usize,
    pub cannot_start: usize,
    /// The pod that those which wait have become by falling back.
    pub waits_as: Option<PodId>,
    pub fell_back: BTreeMap<PodId, usize>,
    pub preempts: usize,
    pub victims: BTreeSet<PodId>,
    /// How many were made in the place of victims. For a stored pod, how many were victims that nothing makes again.
    pub preempted: usize,
    /// The templates of the nodes that were launched for them.
    pub launched: BTreeSet<NodeId>,
}

/// Some pods in the scheduler's queue: the id that they arrived under, and the one that they now have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Queued {
    pub origin: PodId,
    pub pod: PodId,
}

/// A run so far.
pub struct Run<'r, 'a> {
    pub cluster: &'r mut Cluster<'a>,
    pub controllers: &'r Controllers,
    pub dice: Seeded,
    pub waiting: BTreeMap<Queued, usize>,
    /// The nodes at which an upgrade has stopped.
    pub stuck_at: BTreeSet<NodeId>,
    /// Where pods were bound. Only the first run keeps that.
    pub bound: Vec<(PodId, NodeId)>,
    number: usize,
    profile: Profile,
    fates: BTreeMap<PodId, Fate>,
    /// How many of the pods that wait today have a node.
    pub relieved: BTreeMap<PodId, usize>,
    scored: usize,
    /// Requests that none of these nodes has room for, even by preemption at this priority.
    too_large: HashSet<(SharedNodes, &'a Requests, i64, bool)>,
}

impl Controllers {
    pub fn of(&self, pod: PodId) -> Behaviour {
        self.pods.get(pod).copied().unwrap_or_default()
    }
}

impl Fate {
    pub fn is_plain(&self) -> bool {
        self.short + self.preempts + self.preempted == 0
            && self.fell_back.is_empty()
            && self.launched.is_empty()
    }
}

impl<'r, 'a> Run<'r, 'a> {
    pub fn new(
        cluster: &'r mut Cluster<'a>,
        controllers: &'r Controllers,
        number: usize,
        nodes_to_find: usize,
    ) -> Self {
        let mut dice = Seeded(number as u64);
        let strategy = if number % 5 == 2 {
            Strategy::MostAllocated
        } else {
            Strategy::LeastAllocated
        };
        Self {
            profile: Profile {
                strategy,
                nodes_to_find,
                next_start: dice.below(cluster.scheduler.index.existing),
            },
            cluster,
            controllers,
            dice,
            waiting: BTreeMap::new(),
            stuck_at: BTreeSet::new(),
            bound: Vec::new(),
            number,
            fates: BTreeMap::new(),
            relieved: BTreeMap::new(),
            scored: 0,
            too_large: HashSet::new(),
        }
    }

    /// Those that wait from before are tried again first.
    pub fn arrive(&mut self, arrivals: &[Arrival]) {
        self.too_large.clear();
        let mut queue = VecDeque::from_iter(std::mem::take(&mut self.waiting));
        for (origin, count) in order::arrange(arrivals, self.number, &mut self.dice, self.cluster) {
            queue.push_back((self.as_released(origin), count));
        }
        let mut rounds = 0;
        while !queue.is_empty() {
            let has_moved = self.work_off(&mut queue);
            rounds += 1;
            if has_moved && rounds < MAX_ROUNDS {
                queue.extend(
                    self.waiting
                        .extract_if(.., |it, _| self.cluster.can_be_helped(it.pod)),
                );
            }
            if queue.is_empty() {
                self.launch_nodes();
                self.fall_back(&mut queue);
            }
        }
    }

    /// Puts as many of these waiting pods on the node as it takes. Returns how many, and whether any still wait.
    pub fn fill(&mut self, node: NodeId, queued: Queued) -> (usize, bool) {
        if !self.could_use(queued.pod, node) {
            return (0, true);
        }
        let count = self.waiting.remove(&queued).unwrap_or(0);
        let placed = placement::fill(self.cluster, queued.pod, node, count);
        if placed < count {
            self.waiting.insert(queued, count - placed);
        }
        (placed, placed < count)
    }

    /// Only the pods that have anything to tell are in it.
    pub fn fates(&mut self) -> BTreeMap<PodId, Fate> {
        let mut fates = std::mem::take(&mut self.fates);
        for (Queued { origin, pod }, count) in &self.waiting {
            let behaviour = self.controllers.of(*origin);
            let mut count = *count;
            if let Some(relieved) = behaviour
                .queued_siblings
                .and_then(|it| self.relieved.get_mut(&it))
            {
                let swapped = count.min(*relieved);
                (count, *relieved) = (count - swapped, *relieved - swapped);
            }
            if !behaviour.is_stored && count > 0 {
                let fate = fates.entry(*origin).or_default();
                fate.short += count;
                fate.waits_as = Some(*pod);
                if pod != origin {
                    *fate.fell_back.entry(*pod).or_default() += count;
                }
            }
        }
        fates
    }

    fn as_released(&self, origin: PodId) -> Queued {
        Queued {
            origin,
            pod: self.controllers.of(origin).begins_as.unwrap_or(origin),
        }
    }

    fn could_use(&self, pod: PodId, node: NodeId) -> bool {
        let (info, node) = (self.cluster.info(pod), self.cluster.node(node));
        info.zip(node).is_some_and(|(info, node)| {
            info.allowed.contains(node.place.like)
                && preemption::could_make_room(self.cluster, info, node)
        })
    }

    /// Returns whether any pod was bound.
    fn work_off(&mut self, queue: &mut VecDeque<(Queued, usize)>) -> bool {
        let mut has_moved = false;
        let mut failed = HashSet::new();
        while let Some((queued, count)) = queue.pop_front() {
            let mut left = count;
            if count > MAX_ONE_BY_ONE || self.scored > MAX_SCORED {
                let placed =
                    placement::place_pods(self.cluster, queued.pod, count, RoomSource::FreeRoom);
                self.note_bound(queued, None, placed);
                left -= placed;
            }
            while left > 0 && count - left < MAX_ONE_BY_ONE && !failed.contains(&queued.pod) {
                match self.schedule(queued, queue) {
                    Some(node) => {
                        self.cluster.add(queued.pod, node, 1);
                        self.note_bound(queued, Some(node), 1);
                        left -= 1;
                    }
                    None => _ = failed.insert(queued.pod),
                }
            }
            has_moved |= left < count;
            if left > 0 {
                *self.waiting.entry(queued).or_default() += left;
            }
        }
        has_moved
    }

    fn schedule(
        &mut self,
        queued: Queued,
        queue: &mut VecDeque<(Queued, usize)>,
    ) -> Option<NodeId> {
        let info = self.cluster.info(queued.pod)?;
        let sort = (
            info.allowed.clone(),
            &info.requests,
            info.priority,
            info.may_preempt,
        );
        if self.too_large.contains(&sort) {
            return None;
        }
        self.scored += 1;
        let best = schedule_one::best_nodes(self.cluster, queued.pod, &mut self.profile);
        if !best.is_empty() {
            return best.get(self.dice.below(best.len())).copied();
        }
        if !self
            .cluster
            .nodes_for(info, 0)
            .any(|node| preemption::could_make_room(self.cluster, info, node))
        {
            self.too_large.insert(sort);
            return None;
        }
        // One that waits today would have preempted by now, if it could.
        if self.controllers.of(queued.origin).is_stored {
            return None;
        }
        self.preempt(queued, queue)
    }

    fn preempt(&mut self, queued: Queued, queue: &mut VecDeque<(Queued, usize)>) -> Option<NodeId> {
        let start = self.dice.below(self.cluster.scheduler.index.existing);
        let best = preemption::best_candidates(
            self.cluster,
            queued.pod,
            &self.controllers.protection,
            start,
        );
        let candidate = best.get(self.dice.below(best.len()))?;
        let mut stored_victims = Vec::new();
        for victim in &candidate.victims {
            self.cluster.add(*victim, candidate.node, -1);
            let Behaviour {
                is_stored,
                replacement,
                ..
            } = self.controllers.of(*victim);
            queue.extend(replacement.map(|origin| (self.as_released(origin), 1)));
            if is_stored {
                self.fates
                    .entry(replacement.unwrap_or(*victim))
                    .or_default()
                    .preempted += 1;
                stored_victims.push(*victim);
            } else if let Some(earlier) = self
                .bound
                .iter()
                .rposition(|it| *it == (*victim, candidate.node))
            {
                self.bound.swap_remove(earlier);
            }
        }
        if !stored_victims.is_empty() {
            let fate = self.fates.entry(queued.origin).or_default();
            fate.preempts += 1;
            fate.victims.extend(stored_victims);
        }
        // A victim may have been larger than the pod that takes its place.
        self.too_large.clear();
        Some(candidate.node)
    }

    fn launch_nodes(&mut self) {
        if self.cluster.scheduler.index.groups.is_empty() {
            return;
        }
        for (queued, mut left) in std::mem::take(&mut self.waiting) {
            while left > 0
                && let Some(node) = placement::launch_for(self.cluster, queued.pod)
            {
                let mut placed = placement::fill(self.cluster, queued.pod, node, left);
                self.note_bound(queued, Some(node), placed);
                left -= placed;
                // A pod in a new domain may let its siblings into the others.
                if left > 0 && self.cluster.can_be_helped(queued.pod) {
                    placed =
                        placement::place_pods(self.cluster, queued.pod, left, RoomSource::FreeRoom);
                    self.note_bound(queued, None, placed);
                    left -= placed;
                }
            }
            if left > 0 {
                self.waiting.insert(queued, left);
            }
        }
        self.too_large.clear();
    }

    fn fall_back(&mut self, queue: &mut VecDeque<(Queued, usize)>) {
        for (queued, count) in std::mem::take(&mut self.waiting) {
            match self.controllers.of(queued.pod).fallback {
                Some(pod) => queue.push_back((Queued { pod, ..queued }, count)),
                None => _ = self.waiting.insert(queued, count),
            }
        }
    }

    fn note_bound(&mut self, Queued { origin, pod }: Queued, node: Option<NodeId>, count: usize) {
        if count == 0 {
            return;
        }
        if self.controllers.of(origin).is_stored {
            *self.relieved.entry(origin).or_default() += count;
            return;
        }
        if pod != origin {
            *self
                .fates
                .entry(origin)
                .or_default()
                .fell_back
                .entry(pod)
                .or_default() += count;
        }
        let Some(node) = node.and_then(|it| self.cluster.node(it)) else {
            return;
        };
        if node.group.is_some() {
            self.fates
                .entry(origin)
                .or_default()
                .launched
                .insert(node.place.like);
        } else if self.cluster.cannot_start(pod, node) {
            let fate = self.fates.entry(origin).or_default();
            fate.short += count;
            fate.cannot_start += count;
        }
        if self.number == 0 {
            self.bound.extend(std::iter::repeat_n(
                (pod, node.place.id),
                count.min(MAX_ONE_BY_ONE),
            ));
        }
    }
}
