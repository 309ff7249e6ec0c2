//! What to do about one owner's pods. It is pure: the clock is an argument, and the actions are values.
//!
//! No pod waits for good beside room. One that is unschedulable goes on along its chain of pools, and from the
//! last it goes back to the first. Each round in vain makes it wait twice as long at the end.

use std::time::Duration;

use super::observed::{Next, Observed, Outlook, Waiting};
use crate::document::{Invalid, require};
use crate::split::{ClosedPools, Fallback, FallbackMethod, Occupancy, PoolKey, ResolvedSplit};

/// How long a pod may be unschedulable in a pool that it has no fallback from, before it is reported or goes back.
const DEFAULT_WAIT: Duration = Duration::from_secs(60);
/// No wait doubles beyond this.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// A pod's default grace period, in which those that the scheduler has preempted should go.
const PREEMPTION_TIME: Duration = Duration::from_secs(30);
/// An owner's uid is whatever the pod's author wrote, and the record's entries must stay small.
const MAX_UID_BYTES: usize = 36;

/// They are to be done in order. Each pod is given by its position in one of the lists of `Observed`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// The slots of the later ones count on the earlier ones.
    Release {
        gated: usize,
        pool: usize,
        slot: usize,
    },
    Renumber {
        sibling: usize,
        slot: usize,
    },
    /// The pod has waited too long, and this is all that can be done yet.
    Report {
        waiting: usize,
        outlook: Outlook,
    },
    Tolerate {
        waiting: usize,
        pool: usize,
        outlook: Outlook,
    },
    /// The change is stored first. If that fails, the pod must not be deleted.
    Replace {
        waiting: usize,
        change: RecordChange,
        outlook: Outlook,
    },
}

/// A change to the record of closed pools, for one owner. It is made to whatever is stored by then.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RecordChange {
    close: Vec<String>,
    /// The replacement must not go back to these, if they are closed.
    keep_closed: Vec<String>,
    open: Vec<String>,
    /// In seconds, over all the pools that the replacement may go on to.
    later_waits: u64,
}

pub fn decide(observed: &Observed, now: Duration) -> Vec<Action> {
    let mut actions = Vec::new();
    let mut occupancy = occupancy_of(observed);
    for (gated, open) in observed.gated.iter().enumerate() {
        let is_closed = |pool: &str| {
            observed
                .closed
                .closed_since(observed.key(pool), now.as_secs())
                .is_some()
        };
        if let Some((pool, slot)) = next_pool(observed.split, &occupancy, open, is_closed) {
            occupancy.add(Some(pool), Some(slot));
            actions.push(Action::Release { gated, pool, slot });
        }
    }
    for (sibling, slot) in occupancy.renumbering() {
        if sibling < observed.siblings.len() {
            actions.push(Action::Renumber { sibling, slot });
        }
    }
    for (waiting, (pod, outlook)) in observed
        .waiting
        .iter()
        .zip(outlooks(observed, now))
        .enumerate()
    {
        let waited = now.saturating_sub(pod.since);
        if waited < time_allowed(pod, observed.split).min(outlook.after) {
            continue;
        }
        actions.push(match (&outlook.next, pod.fallback) {
            _ if waited < outlook.after => Action::Report { waiting, outlook },
            (Next::Tolerate(_), Some(Fallback { to: pool, .. })) => Action::Tolerate {
                waiting,
                pool,
                outlook,
            },
            (Next::Tolerate(_) | Next::Stay(_), _) => Action::Report { waiting, outlook },
            (Next::FallBack(_) | Next::Return(_) | Next::PlaceAnew, _) => {
                let change = RecordChange::for_replacing(pod, observed.split);
                Action::Replace {
                    waiting,
                    change,
                    outlook,
                }
            }
        });
    }
    actions
}

/// The pool and slot of an owner's next pod, which can use the `open` pools.
pub fn next_pool(
    split: &ResolvedSplit,
    occupancy: &Occupancy,
    open: &[usize],
    is_closed: impl Fn(&str) -> bool,
) -> Option<(usize, usize)> {
    occupancy.next(open, |pool| split.instead_of(pool, open, &is_closed))
}

/// What will become of each waiting pod, if it gets no node.
pub fn outlooks(observed: &Observed, now: Duration) -> Vec<Outlook> {
    let mut occupancy = occupancy_of(observed);
    let mut outlooks = Vec::new();
    for pod in observed.waiting {
        let after = time_allowed(pod, observed.split);
        let outlook = match (pod.pool, pod.fallback) {
            (Some(_), Some(fallback)) if fallback.by == FallbackMethod::Toleration => Ok(Outlook {
                next: Next::Tolerate(observed.split.name(fallback.to).to_owned()),
                after,
            }),
            (Some(pool), Some(fallback)) => falling_back(observed, pod, pool, fallback, now),
            (Some(pool), None) => returning(observed, pod, pool, &mut occupancy),
            (None, _) => placing_anew(observed, pod),
        };
        outlooks.push(outlook.unwrap_or_else(|why| Outlook {
            next: Next::Stay(why.to_string()),
            after,
        }));
    }
    outlooks
}

/// How long the pod may be unschedulable before it is reported. Nothing is done to it sooner.
pub fn time_allowed(pod: &Waiting, split: &ResolvedSplit) -> Duration {
    let first = pod.pool.and_then(|pool| split.fallbacks_from(pool).next());
    let for_preemption = if pod.is_nominated {
        PREEMPTION_TIME
    } else {
        Duration::ZERO
    };
    first.map_or(DEFAULT_WAIT, |it| it.after) + for_preemption
}

fn falling_back(
    observed: &Observed,
    pod: &Waiting,
    pool: usize,
    fallback: Fallback,
    now: Duration,
) -> Result<Outlook, Invalid> {
    check_replaceable(observed, pod)?;
    require(observed.owner.len() <= MAX_UID_BYTES, || {
        "its owner's uid is not one of Kubernetes' own".to_owned()
    })?;
    if observed.closed_since(pool, now).is_none() {
        let change = RecordChange::for_replacing(pod, observed.split);
        change.apply(
            &mut observed.closed.clone(),
            observed.namespace,
            observed.owner,
            now,
        )?;
    }
    // It came here though the pool was closed, so its replacement may too. Each such pod waits twice as long.
    let closed_for = observed
        .closed_since(pool, now)
        .map(|since| pod.created.saturating_sub(since));
    Ok(Outlook {
        next: Next::FallBack(observed.split.name(fallback.to).to_owned()),
        after: time_allowed(pod, observed.split)
            .max(closed_for.unwrap_or_default().min(LONGEST_WAIT)),
    })
}

/// For a pod at the end of its chain. It goes back only if it is here in the place of a pod of another pool.
fn returning(
    observed: &Observed,
    pod: &Waiting,
    pool: usize,
    occupancy: &mut Occupancy,
) -> Result<Outlook, Invalid> {
    let split = observed.split;
    let earlier: Vec<usize> = earlier_pools(pod, pool, split).collect();
    let at_the_end = || match split.fallbacks_from(pool).next() {
        Some(_) => "its own constraints rule out the pools that follow, or it may use them already"
            .to_owned(),
        None => "the pool has no fallback".to_owned(),
    };
    require(
        !earlier.is_empty() && check_replaceable(observed, pod).is_ok(),
        at_the_end,
    )?;
    occupancy.remove(pool);
    let due = next_pool(split, occupancy, &pod.open, |_| false).map(|(due, _)| due);
    let due = due.filter(|due| !pod.tried.contains(due));
    occupancy.add(due.or(Some(pool)), None);
    let due = due.ok_or_else(|| Invalid(at_the_end()))?;
    let mut wait = DEFAULT_WAIT;
    let mut repeats = 0;
    for other in earlier {
        // A node that this pod has ordered takes as long to come as one for the earlier pool would.
        wait = split
            .fallbacks_from(other)
            .take(1)
            .fold(wait, |wait, it| wait.max(it.after));
        repeats = repeats.max(observed.closed.repeats(observed.key(split.name(other))));
    }
    let doubled = wait
        .saturating_mul(2_u32.saturating_pow(repeats))
        .min(LONGEST_WAIT);
    Ok(Outlook {
        next: Next::Return(split.name(due).to_owned()),
        after: doubled.max(wait).max(time_allowed(pod, split)),
    })
}

fn placing_anew(observed: &Observed, pod: &Waiting) -> Result<Outlook, Invalid> {
    let may_replace = observed
        .split
        .pools
        .iter()
        .any(|pool| pool.fallback.is_some());
    require(
        may_replace && check_replaceable(observed, pod).is_ok(),
        || {
            "its pool has changed since it was placed; delete it, so that it is placed anew"
                .to_owned()
        },
    )?;
    Ok(Outlook {
        next: Next::PlaceAnew,
        after: time_allowed(pod, observed.split),
    })
}

fn check_replaceable(observed: &Observed, pod: &Waiting) -> Result<(), Invalid> {
    match pod.no_replacement.or(observed.no_replacement) {
        Some(why) => Err(Invalid(why.to_owned())),
        None => Ok(()),
    }
}

/// The pools before this one in a chain, that the pod's replacement could use and the pod itself cannot.
pub fn earlier_pools(
    pod: &Waiting,
    pool: usize,
    split: &ResolvedSplit,
) -> impl Iterator<Item = usize> {
    split
        .leading_to(pool)
        .filter(|it| pod.open.contains(it) && !pod.tried.contains(it))
}

fn occupancy_of(observed: &Observed) -> Occupancy {
    let mut occupancy = Occupancy::new(observed.split.slots());
    for sibling in observed.siblings {
        occupancy.add(sibling.pool, sibling.slot);
    }
    occupancy
}

impl RecordChange {
    fn for_replacing(pod: &Waiting, split: &ResolvedSplit) -> Self {
        let Some(pool) = pod.pool else {
            return Self::default();
        };
        let name = |pool: usize| split.name(pool).to_owned();
        let earlier = earlier_pools(pod, pool, split).map(name).collect();
        let Some(fallback) = pod.fallback else {
            return Self {
                open: earlier,
                ..Self::default()
            };
        };
        Self {
            close: pod.tried.iter().copied().map(name).collect(),
            keep_closed: earlier,
            open: Vec::new(),
            later_waits: split
                .fallbacks_from(fallback.to)
                .map(|it| it.after.as_secs())
                .sum(),
        }
    }

    pub fn apply(
        &self,
        record: &mut ClosedPools,
        namespace: &str,
        owner: &str,
        now: Duration,
    ) -> Result<(), Invalid> {
        let key = |pool| PoolKey {
            namespace,
            owner,
            pool,
        };
        for pool in &self.open {
            record.expire(key(pool), now.as_secs());
        }
        for pool in &self.keep_closed {
            record.keep_closed(key(pool), now.as_secs());
        }
        for pool in &self.close {
            record.close(key(pool), now.as_secs(), self.later_waits)?;
        }
        Ok(())
    }
}
