//! Reconciles one namespace: release the pods that wait at the gate, close the holes in slots, and move on the
//! pods that get no node. For each owner it observes, decides and applies.
//!
//! Replicas need no leader. A new or edited pod has the highest version, so all of them agree on which
//! of an owner's gated pods is first, and each patch names the version that it read. Whoever patches
//! that pod knows that nobody has released another since. So an owner's patches go in order, and stop
//! at a conflict.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::apply::{Applier, Patched};
use super::decide::{Action, decide, earlier_pools};
use super::gated::{GatedPod, GatedPods, Resolver};
use super::observed::{Observed, Sibling, Waiting};
use super::patches::{self, SlimPod};
use super::released::{self, Owner, ReleasedPod};
use super::state::{Observation, UnboundPods};
use super::unschedulable::{Group, LONGEST_INTERVAL, Unschedulable};
use crate::cluster::ApiError;
use crate::split::{ClosedPools, ResolvedSplit};
use crate::system::clock;

/// No patch begins after this, so that a list is never very old.
const MAX_RECONCILE_TIME: Duration = Duration::from_secs(5);
/// The same limit, while another namespace waits for a worker.
const MAX_RECONCILE_TIME_UNDER_BACKLOG: Duration = Duration::from_millis(250);
/// A pod whose rule cannot be judged for this long goes without a pool. Any other gets an Event.
const LONG_WAIT: Duration = Duration::from_secs(60);
const UNDECIDED_RETRY: Duration = Duration::from_secs(2);
/// A hole is mostly about to be filled by a new pod, which takes no patch of its own.
const BEFORE_RENUMBERING: Duration = Duration::from_millis(200);

/// What one reconcile works with.
pub struct Reconcile<'r> {
    pub applier: Applier<'r>,
    pub resolver: Resolver<'r>,
    pub started: Instant,
    pub to_renumber: HashSet<Owner>,
}

/// What a reconcile leaves to do. The most pressing sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remaining {
    After(Duration),
    /// Another replica is at work here.
    Conflict,
    Nothing,
}

impl<'r> Reconcile<'r> {
    /// `labels` select the pods that may be at the gate.
    pub fn release_all(&mut self, labels: &str) -> Result<Remaining, ApiError> {
        let Applier {
            controller,
            pods,
            retries,
        } = &mut self.applier;
        let is_due = |uid: &str| {
            retries
                .refused
                .get(uid)
                .is_none_or(|(_, at)| *at <= self.started)
        };
        let mut gated = GatedPods::list(pods, labels, self.resolver, is_due)?;
        retries.refused.retain(|uid, _| gated.uids.contains(uid));
        retries.reported.retain(|uid| gated.uids.contains(uid));
        let groups = gated.take_by_owner();
        controller.update_status(pods.namespace, |status| {
            status.waiting = gated.uids.len();
            status.longest_wait = gated.longest_wait;
            if groups.is_empty() && retries.refused.is_empty() {
                status.failing_since = None;
            }
        });

        let mut remaining = Remaining::Nothing;
        let mut idle = self.to_renumber.clone();
        for (number, (owner, group)) in groups.iter().enumerate() {
            if number > 0 && self.is_over() {
                return Ok(Remaining::After(Duration::ZERO));
            }
            idle.remove(owner);
            remaining = remaining.min(self.release(owner, group)?);
        }
        if gated.is_partial() && remaining == Remaining::Nothing {
            return Ok(Remaining::After(Duration::ZERO));
        }
        for owner in idle {
            if self.renumber(&owner)? {
                self.to_renumber.remove(&owner);
            }
            if self.is_over() {
                break;
            }
        }
        if remaining == Remaining::Conflict {
            return Ok(remaining);
        }
        if !self.to_renumber.is_empty() {
            remaining = remaining.min(Remaining::After(BEFORE_RENUMBERING));
        }
        for (_, retry_at) in self.applier.retries.refused.values() {
            remaining = remaining.min(Remaining::After(
                clock::left(*retry_at).max(BEFORE_RENUMBERING),
            ));
        }
        Ok(remaining)
    }

    /// Returns what is now known of the unbound pods, and how soon to look at them again.
    pub fn move_on(
        &mut self,
        before: &HashMap<String, Observation>,
    ) -> Result<(UnboundPods, Option<Duration>), ApiError> {
        let started = Instant::now();
        let mut found = Unschedulable::list(self.applier.pods, self.resolver, before)?;
        // A namespace whose pods take long to list gets only a part of a worker's time.
        let pause = (4 * started.elapsed()).min(6 * LONGEST_INTERVAL);
        self.started = Instant::now();
        let groups = std::mem::take(&mut found.groups);
        let closed = self.closed_pools(groups.iter().map(|it| &it.split));
        for (number, group) in groups.iter().enumerate() {
            if (number > 0 && self.is_over())
                || !self.move_on_group(group, closed.as_ref(), &mut found)?
            {
                found.look_again(Duration::ZERO);
                break;
            }
        }
        Ok((found.unbound, found.again_in.map(|it| it.max(pause))))
    }

    /// The released pods are listed after the gated ones. If the first patch is stored, nobody has
    /// released a pod between the two lists.
    fn release(&mut self, owner: &Owner, group: &[GatedPod]) -> Result<Remaining, ApiError> {
        let mut released = Vec::new();
        if group.iter().any(|it| matches!(it.split, Ok(Some(_)))) {
            released = owner.list_released(self.applier.pods)?;
            // A copied pod can have a pool's label while it still waits.
            released.retain(|it| group.iter().all(|gated| gated.pod.text("name") != it.name));
        }
        // It is read after the pods were listed, so it has the closure that any of them replaces a pod for.
        let closed = self.closed_pools(group.iter().flat_map(|it| it.split.iter().flatten()))?;
        let mut decided: Vec<Action> = Vec::new();
        for (number, gated) in group.iter().enumerate() {
            if number > 0 && self.is_over() {
                return Ok(Remaining::After(Duration::ZERO));
            }
            if gated.waited >= LONG_WAIT {
                self.applier.report_long_wait(&gated.pod);
            }
            let split = match &gated.split {
                Ok(split) => split.as_ref(),
                Err(_) if gated.waited >= LONG_WAIT => None,
                Err(why) => {
                    log::warn!(namespace = self.applier.pods.namespace, name = gated.pod.text("name"); "a gated pod cannot be judged yet: {why}");
                    return Ok(Remaining::After(UNDECIDED_RETRY));
                }
            };
            let Some(split) = split else {
                let patch = patches::lift(&gated.pod.json);
                match self.applier.release(&gated.pod, &patch, "unplaced")? {
                    Patched::Stored | Patched::Refused(_) => continue,
                    Patched::Conflict => return Ok(Remaining::Conflict),
                }
            };
            if decided.is_empty() {
                let (_, rest) = group.split_at(number);
                decided = self.decide_releases(owner, split, rest, &released, &closed)?;
            }
            let Some(Action::Release { pool, slot, .. }) = decided.pop() else {
                continue;
            };
            let patch = patches::place(&gated.pod, split, pool, slot);
            match self.applier.release(&gated.pod, &patch, "placed")? {
                // A pod with no room for its cost still takes its slot, or the next would be offered it.
                Patched::Stored => released.push(ReleasedPod {
                    name: gated.pod.text("name").to_owned(),
                    pool: split.name(pool).to_owned(),
                    slot: Some(slot),
                    has_room_for_cost: gated.pod.has_room_for_cost(),
                }),
                Patched::Conflict => return Ok(Remaining::Conflict),
                // The others were counted with this one among them.
                Patched::Refused(_) => decided.clear(),
            }
        }
        Ok(Remaining::Nothing)
    }

    /// For the first of these pods, and those that follow it in the same split. The next one is the last.
    fn decide_releases(
        &mut self,
        owner: &Owner,
        split: &ResolvedSplit,
        pods: &[GatedPod],
        released: &[ReleasedPod],
        closed: &ClosedPools,
    ) -> Result<Vec<Action>, ApiError> {
        let alike = pods
            .iter()
            .take_while(|it| matches!(&it.split, Ok(Some(own)) if own == split));
        let observed = Observed {
            gated: &alike
                .map(|it| split.open_to(&it.pod.json))
                .collect::<Vec<_>>(),
            siblings: &self.siblings(split, released)?,
            ..self.observed(owner, split, closed)
        };
        let actions = decide(&observed, clock::since_epoch()).into_iter().rev();
        let (renumberings, releases): (Vec<_>, _) =
            actions.partition(|it| matches!(it, Action::Renumber { .. }));
        if !renumberings.is_empty() {
            self.to_renumber.insert(owner.clone());
        }
        Ok(releases)
    }

    /// Returns whether that is done, or has to wait for the next resync.
    fn renumber(&mut self, owner: &Owner) -> Result<bool, ApiError> {
        let pods = self.applier.pods;
        let released = owner.list_released(pods)?;
        let Some(first) = released.first() else {
            return Ok(true);
        };
        let Some(example) = pods.find(&first.name, Some(&self.resolver.policies.pod_view))? else {
            return Ok(false);
        };
        let Ok(Some(split)) = self
            .resolver
            .split_of(&example, Instant::now() + pods.timeout)
        else {
            return Ok(true);
        };
        let closed = ClosedPools::default();
        let observed = Observed {
            siblings: &self.siblings(&split, &released)?,
            ..self.observed(owner, &split, &closed)
        };
        let mut has_begun = false;
        for action in decide(&observed, clock::since_epoch()) {
            let Action::Renumber { sibling, slot } = action else {
                continue;
            };
            let Some(listed) = released.get(sibling).filter(|it| it.has_room_for_cost) else {
                continue;
            };
            if std::mem::replace(&mut has_begun, true) && self.is_over() {
                return Ok(false);
            }
            let Some(pod) = pods.find(&listed.name, None)? else {
                return Ok(false);
            };
            match self.applier.renumber(&SlimPod::of(&pod), slot)? {
                Patched::Stored => {}
                Patched::Conflict => return Ok(false),
                Patched::Refused(_) => break,
            }
        }
        Ok(true)
    }

    /// Returns whether there was time for all of its pods.
    fn move_on_group(
        &mut self,
        group: &Group,
        closed: Result<&ClosedPools, &ApiError>,
        found: &mut Unschedulable,
    ) -> Result<bool, ApiError> {
        let Group {
            owner,
            split,
            waiting,
            ..
        } = group;
        let unread = closed
            .err()
            .map(|error| format!("the record of closed pools cannot be read: {error}"));
        let none_closed = ClosedPools::default();
        let mut observed = Observed {
            waiting,
            ..self.observed(owner, split, closed.unwrap_or(&none_closed))
        };
        observed.no_replacement = observed.no_replacement.or(unread.as_deref());
        // Only a pod that may go back to an earlier pool needs the count.
        let may_go_back = |pod: &Waiting| {
            let has_earlier = |pool| earlier_pools(pod, pool, split).next().is_some();
            pod.no_replacement.is_none()
                && pod.fallback.is_none()
                && pod.pool.is_some_and(has_earlier)
        };
        let mut siblings = Vec::new();
        if observed.no_replacement.is_none() && waiting.iter().any(may_go_back) {
            siblings = self.siblings(split, &owner.list_released(self.applier.pods)?)?;
        }
        observed.siblings = &siblings;
        let mut stored = None;
        for (number, action) in decide(&observed, clock::since_epoch())
            .into_iter()
            .filter(|it| !matches!(it, Action::Renumber { .. }))
            .enumerate()
        {
            if number > 0 && self.is_over() {
                return Ok(false);
            }
            self.applier.move_on(action, group, &mut stored, found);
        }
        Ok(true)
    }

    /// With no pod in it yet.
    fn observed<'o>(
        &self,
        owner: &'o Owner,
        split: &'o ResolvedSplit,
        closed: &'o ClosedPools,
    ) -> Observed<'o>
    where
        'r: 'o,
    {
        let Applier {
            controller, pods, ..
        } = self.applier;
        let mut no_replacement = None;
        if controller.closed_pools.is_none() {
            no_replacement = Some(Observed::LACKS_COMPONENT);
        } else if !controller.may_gate(pods.namespace) {
            no_replacement = Some("its replacement could not be sent to another pool just now");
        }
        Observed {
            namespace: pods.namespace,
            owner: &owner.uid,
            split,
            gated: &[],
            waiting: &[],
            siblings: &[],
            closed,
            no_replacement,
        }
    }

    fn siblings(
        &self,
        split: &ResolvedSplit,
        released: &[ReleasedPod],
    ) -> Result<Vec<Sibling>, ApiError> {
        released::siblings_in(
            split,
            released,
            self.applier.pods,
            &self.resolver.policies.pod_view,
        )
    }

    /// It is read only if one of these splits could have closed a pool.
    fn closed_pools<'s>(
        &self,
        splits: impl Iterator<Item = &'s ResolvedSplit>,
    ) -> Result<ClosedPools, ApiError> {
        let Applier {
            controller, pods, ..
        } = self.applier;
        let mut pools = splits.flat_map(|split| &split.pools);
        match &controller.closed_pools {
            Some(map) if pools.any(|pool| pool.fallback.is_some()) => {
                map.read(&controller.client, Instant::now() + pods.timeout)
            }
            Some(_) | None => Ok(ClosedPools::default()),
        }
    }

    fn is_over(&self) -> bool {
        let elapsed = self.started.elapsed();
        elapsed > MAX_RECONCILE_TIME
            || (elapsed > MAX_RECONCILE_TIME_UNDER_BACKLOG
                && self.applier.controller.queue.has_backlog())
    }
}
