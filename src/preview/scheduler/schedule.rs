//! What becomes of many new pods at once: in one fixed order, and in every other.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::constraint::Constraint;
use super::filters::node_resources_fit::UNKNOWN_SIZE;
use super::obstacle;
use super::placement::{self, MAX_ONE_BY_ONE, Placed, Placer, RoomSource};
use super::risk::{self, Batch, Remade};
use super::state::State;
use super::status::Obstacle;

/// Pods that wait for each other's places are tried this many times.
const MAX_ROUNDS: usize = 16;

/// What becomes of one batch.
#[derive(Default)]
pub struct Scheduled {
    pub no_room: usize,
    pub at_risk: usize,
    pub preempts: usize,
    /// The groups that may make a node for it, if the nodes that exist do not take all of its pods.
    pub launches: Vec<String>,
    /// Why some of its pods have no room, if any has none.
    pub obstacle: Option<Obstacle>,
    pub unknown: Vec<String>,
}

/// Places the batches, and says what became of each. It leaves the state as it found it.
pub fn schedule(state: &mut State, batches: &[Batch], remade: Remade) -> Vec<Scheduled> {
    let checkpoint = state.checkpoint();
    let placed = place_all(state, batches);
    let mut obstacles = HashMap::new();
    let mut results = Vec::new();
    for (batch, placed) in batches.iter().zip(&placed) {
        let mut scheduled = describe(state, batch, placed);
        if scheduled.no_room > 0
            && let Some(links) = state.links(batch.pod)
        {
            let sort = (
                &links.info.nodes,
                &links.info.requests,
                &links.checks,
                &links.info.disks,
            );
            let obstacle = obstacles
                .entry(sort)
                .or_insert_with(|| obstacle::why_no_room(state, batch.pod));
            scheduled.obstacle = Some(obstacle.clone());
        }
        results.push(scheduled);
    }
    state.undo(checkpoint);
    for (scheduled, at_risk) in results
        .iter_mut()
        .zip(risk::at_risk(state, batches, &placed, remade))
    {
        scheduled.at_risk = at_risk;
    }
    results
}

fn place_all(state: &mut State, batches: &[Batch]) -> Vec<Placed> {
    let mut all: Vec<Placed> = batches.iter().map(|_| Placed::default()).collect();
    let mut queue: Vec<(&Batch, &mut Placed)> = batches.iter().zip(&mut all).collect();
    queue.sort_by_cached_key(|(batch, _)| rank(state, batch));
    let mut placer = Placer::default();
    for source in [RoomSource::Preemption, RoomSource::Launch] {
        for round in 0..MAX_ROUNDS {
            let mut has_moved = false;
            for (batch, placed) in &mut queue {
                // Only an affinity or a spread can be helped by pods that came after it.
                if round > 0
                    && state
                        .checks(batch.pod)
                        .all(|check| check.constraint.is_exclusion())
                {
                    continue;
                }
                let before = placed.pods;
                placer.place(state, batch.pod, batch.count, source, placed);
                has_moved |= placed.pods > before;
            }
            queue.retain(|(batch, placed)| placed.pods < batch.count);
            if !has_moved {
                break;
            }
        }
    }
    all
}

/// The scheduler's queue goes by priority. After that, the pods that are hardest to place come first.
fn rank(state: &State, batch: &Batch) -> impl Ord + use<> {
    let info = state.info(batch.pod)?;
    let needs_every_node = state.checks(batch.pod).any(|check| {
        matches!(check.constraint, Constraint::Spread(_)) && check.counter.topology.is_per_node
    });
    let [cpus, bytes, gpus] = info.totals;
    Some((
        Reverse(info.priority),
        !needs_every_node,
        info.nodes.len(),
        state.checks(batch.pod).next().is_none(),
        Reverse([gpus, cpus, bytes].map(f64::to_bits)),
        batch.workload,
    ))
}

fn describe(state: &State, batch: &Batch, placed: &Placed) -> Scheduled {
    let scheduler = state.scheduler;
    let mut scheduled = Scheduled {
        no_room: batch.count - placed.pods,
        preempts: placed.by_preemption,
        ..Scheduled::default()
    };
    let Some(info) = state.info(batch.pod) else {
        return scheduled;
    };
    if placed.pods == MAX_ONE_BY_ONE
        && batch.count > placed.pods
        && placement::is_one_by_one(state, batch.pod)
    {
        scheduled.no_room = 0;
        scheduled.unknown.push(format!(
            "room for its pods after the first {MAX_ONE_BY_ONE}"
        ));
    }
    if placed
        .nodes
        .keys()
        .any(|node| !scheduler.index.exists(*node))
    {
        scheduled.launches = scheduler.groups_in(info.nodes.starting_at(scheduler.index.existing));
    }
    let mut used = placed
        .nodes
        .keys()
        .filter_map(|node| scheduler.index.nodes.get(*node));
    if info.totals != [0.0; 3]
        && used.any(|it| it.group.is_none() && it.node.allocatable.is_empty())
    {
        scheduled.unknown.push(UNKNOWN_SIZE.to_owned());
    }
    scheduled
}
