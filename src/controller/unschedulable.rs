//! The pods of one namespace that are in a pool and have no node, and how long each has had none.
//!
//! A pod's own conditions also count its time at any gate. So it is timed from when this replica first saw it
//! unschedulable, or from the last write to it if that is earlier, which is what outlasts a restart.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::decide::time_allowed;
use super::gated::Resolver;
use super::observed::Waiting;
use super::patches;
use super::pods::{Pods, UNBOUND};
use super::released::{Owner, RELEASED};
use super::state::{FIRST_INTERVAL, Observation, UnboundPods};
use crate::cluster::ApiError;
use crate::document::{Json, View};
use crate::kube::pod::accessors::condition;
use crate::kube::pod::field::PodField;
use crate::split::{self, FallbackMethod, ResolvedSplit};
use crate::system::clock;

/// A namespace with unbound pods is looked at less often as they get older.
pub const LONGEST_INTERVAL: Duration = Duration::from_secs(10);
/// So many pods are dealt with in one reconcile, before their replacements and other namespaces get theirs.
const MAX_IN_A_TURN: usize = 100;
/// An Event holds no more.
const MAX_MESSAGE_CHARS: usize = 1024;

/// The result of one list.
#[derive(Default)]
pub struct Unschedulable {
    pub unbound: UnboundPods,
    /// The pods that have waited too long, and are due to be decided on.
    pub groups: Vec<Group>,
    /// How soon the namespace should be looked at again.
    pub again_in: Option<Duration>,
}

/// Such pods of one owner and one split. Both lists have the same order.
pub struct Group {
    pub owner: Owner,
    pub split: ResolvedSplit,
    pub waiting: Vec<Waiting>,
    pub pods: Vec<UnschedulablePod>,
}

/// What a patch, a deletion and an Event need of one.
pub struct UnschedulablePod {
    /// The pod, with nothing but its identity.
    pub json: Json<'static>,
    pub pool: String,
    /// The scheduler's message.
    pub said: String,
    /// The patch for its fallback, if that is by toleration.
    pub tolerate: Json<'static>,
}

impl Unschedulable {
    pub fn list(
        pods: &Pods,
        resolver: Resolver,
        before: &HashMap<String, Observation>,
    ) -> Result<Self, ApiError> {
        let mut view = resolver.policies.pod_view.clone();
        let status = View::only([
            ("conditions", View::Whole),
            ("nominatedNodeName", View::Text),
        ]);
        view.widen(status.under(&["status"]));
        view.widen(View::list(View::Presence).under(&["spec", "resourceClaims"]));
        view.widen(View::list(View::Text.under(&["time"])).under(&["metadata", "managedFields"]));
        let mut found = Self::default();
        let deadline = Instant::now() + pods.timeout;
        pods.list(RELEASED, UNBOUND, Some(&view), |pod| {
            let uid = pod.get("metadata").text("uid");
            let now = clock::since_epoch();
            let observation = observe(pod, before.get(uid), now);
            found.look_again(
                (now.saturating_sub(observation.since) / 2).clamp(FIRST_INTERVAL, LONGEST_INTERVAL),
            );
            // Anyone can write the labels, so it is the policy that says whose pod this is.
            if observation.is_unschedulable
                && let Ok(Some(split)) = resolver.split_of(pod, deadline)
            {
                found.add(pod, split, &observation, now);
            }
            found
                .unbound
                .observations
                .insert(uid.to_owned(), observation);
        })?;
        Ok(found)
    }

    pub fn look_again(&mut self, within: Duration) {
        self.again_in = Some(self.again_in.map_or(within, |known| known.min(within)));
    }

    fn add(&mut self, pod: &Json, split: ResolvedSplit, observation: &Observation, now: Duration) {
        let waiting = Waiting::of(pod, &split, observation.since);
        let late_at = observation.since + time_allowed(&waiting, &split);
        if now >= late_at
            && let Some(pool) = waiting.pool
        {
            let labels = [split.rule.clone(), split.name(pool).to_owned()];
            *self.unbound.counts.entry(labels).or_default() += 1;
        }
        let due_at = late_at.max(observation.not_before);
        if now < due_at
            || self.groups.iter().map(|it| it.pods.len()).sum::<usize>() == MAX_IN_A_TURN
        {
            return self.look_again(due_at.saturating_sub(now));
        }
        let mut held = UnschedulablePod {
            json: Json::Null,
            pool: waiting
                .pool
                .map_or(split::pool_of(pod).unwrap_or_default(), |it| split.name(it))
                .to_owned(),
            said: condition(pod.get("status"), "PodScheduled")
                .text("message")
                .chars()
                .take(MAX_MESSAGE_CHARS)
                .collect(),
            tolerate: Json::Null,
        };
        for field in ["namespace", "name", "uid", "resourceVersion"] {
            held.json
                .set_at(&["metadata", field], pod.at(&["metadata", field]).owned());
        }
        if let Some(fallback) = waiting
            .fallback
            .filter(|it| it.by == FallbackMethod::Toleration)
        {
            held.tolerate = patches::tolerate(pod, &split, fallback.to);
        }
        let owner = Owner::of(pod);
        match self
            .groups
            .iter_mut()
            .find(|it| it.owner == owner && it.split == split)
        {
            Some(group) => {
                group.waiting.push(waiting);
                group.pods.push(held);
            }
            None => self.groups.push(Group {
                owner,
                split,
                waiting: vec![waiting],
                pods: vec![held],
            }),
        }
    }
}

/// A pod's time begins anew when it becomes unschedulable, and in each pool that it comes to tolerate.
fn observe(pod: &Json, before: Option<&Observation>, now: Duration) -> Observation {
    let is_unschedulable = condition(pod.get("status"), "PodScheduled").text("reason")
        == "Unschedulable"
        && pod.at(PodField::Gates.path()).items().is_empty();
    let pool = split::pool_of(pod).unwrap_or_default();
    if let Some(known) =
        before.filter(|it| it.is_unschedulable == is_unschedulable && it.pool == pool)
    {
        return known.clone();
    }
    Observation {
        since: last_write(pod).map_or(now, |time| time.min(now)),
        is_unschedulable,
        pool: pool.to_owned(),
        reported: None,
        not_before: Duration::ZERO,
    }
}

/// The API server stamps each writer's last change, to the second. So this is rounded up.
fn last_write(pod: &Json) -> Option<Duration> {
    let writes = pod.at(&["metadata", "managedFields"]).items().iter();
    let last = writes
        .filter_map(|it| clock::parse_timestamp(it.text("time")))
        .max()?;
    Some(last + Duration::from_secs(1))
}
