//! All that is known of one owner's pods when the controller decides, and what will become of one. Times are since 1970.

use std::fmt;
use std::time::Duration;

use crate::document::Json;
use crate::engine::receipt::{self, Receipt};
use crate::kube::meta::duration;
use crate::kube::pod::field::PodField;
use crate::kube::pod::setting::{self, Setting};
use crate::split::{
    self, ClosedPools, Fallback, FallbackMethod, POOL_LABEL, PoolKey, ResolvedSplit,
};
use crate::system::clock;

/// The pods of one owner that one split owns.
#[derive(Clone, Copy)]
pub struct Observed<'o> {
    pub namespace: &'o str,
    /// The uid of their controller.
    pub owner: &'o str,
    pub split: &'o ResolvedSplit,
    /// For each pod at the gate, in the order of release: the pools that it can use.
    pub gated: &'o [Vec<usize>],
    /// Those that are in a pool and unschedulable.
    pub waiting: &'o [Waiting],
    /// All that are in a pool, with or without a node.
    pub siblings: &'o [Sibling],
    pub closed: &'o ClosedPools,
    /// Why no pod can be replaced just now.
    pub no_replacement: Option<&'o str>,
}

/// A pod that is in a pool.
#[derive(Clone, Copy)]
pub struct Sibling {
    /// `None` if the split no longer has its pool.
    pub pool: Option<usize>,
    pub slot: Option<usize>,
}

/// A pod that is in a pool, and has no node there.
#[derive(Clone)]
pub struct Waiting {
    /// `None` if no pool of the split is now as the pod's was.
    pub pool: Option<usize>,
    /// The pools whose nodes it may use as it is: the one that it was placed in, and those that it has come to tolerate.
    pub tried: Vec<usize>,
    /// The pools that its owner's constraints leave open, and so those that its replacement could use.
    pub open: Vec<usize>,
    pub fallback: Option<Fallback>,
    /// Why it must never be deleted.
    pub no_replacement: Option<&'static str>,
    pub created: Duration,
    /// It has been unschedulable at least since then.
    pub since: Duration,
    /// The scheduler is preempting others for it.
    pub is_nominated: bool,
}

impl<'o> Observed<'o> {
    pub const LACKS_COMPONENT: &'static str =
        "podberth runs without --split-fallback, which components/split-fallback sets";

    pub fn key(&self, pool: &'o str) -> PoolKey<'o> {
        PoolKey {
            namespace: self.namespace,
            owner: self.owner,
            pool,
        }
    }

    /// When the pool was closed to this owner, if it is closed now.
    pub fn closed_since(&self, pool: usize, now: Duration) -> Option<Duration> {
        let since = self
            .closed
            .closed_since(self.key(self.split.name(pool)), now.as_secs());
        since.map(Duration::from_secs)
    }
}

impl Waiting {
    pub fn of(pod: &Json, split: &ResolvedSplit, since: Duration) -> Self {
        let labelled = split.pool_by_label(pod);
        let first = labelled.and_then(|pool| split.first_pool_of(pod, pool));
        let pool = labelled.filter(|pool| {
            first.is_some() || (split.holds(pod, *pool) && split.is_tolerated(pod, *pool))
        });
        let open = split.open_to(&before_placement(pod, first.or(labelled), split));
        let in_reach = split.open_to(pod);
        let mut tried = Vec::new();
        if let Some(start) = first.or(pool) {
            tried.push(start);
            let later = split.by_toleration_from(start).skip(1);
            tried.extend(later.filter(|it| Some(*it) == pool || split.is_tolerated(pod, *it)));
        }
        let can_use = |fallback: Fallback| match fallback.by {
            FallbackMethod::Replacement => open.contains(&fallback.to),
            FallbackMethod::Toleration => {
                in_reach.contains(&fallback.to) && !tried.contains(&fallback.to)
            }
        };
        let no_replacement = split::why_no_replacement(pod);
        let mut fallback = pool.and_then(|pool| split.fallback_for(pool, can_use));
        // A pod from before the policy had these fallbacks by toleration lacks the affinity, which a new one would have.
        if fallback.is_none() && no_replacement.is_none() {
            let mut later = pool.into_iter().flat_map(|pool| split.fallbacks_from(pool));
            let missed = later.find(|it| open.contains(&it.to) && !in_reach.contains(&it.to));
            fallback = missed.map(|it| Fallback {
                by: FallbackMethod::Replacement,
                ..it
            });
        }
        let created = clock::parse_timestamp(pod.get("metadata").text("creationTimestamp"));
        Self {
            pool,
            fallback,
            tried,
            open,
            no_replacement,
            created: created.unwrap_or(since),
            since,
            is_nominated: !pod.get("status").text("nominatedNodeName").is_empty(),
        }
    }
}

/// The pod without the constraints that its pool gave it. Only a receipt tells those from equal ones of its own.
fn before_placement(pod: &Json, pool: Option<usize>, split: &ResolvedSplit) -> Json<'static> {
    let tree = receipt::find(pod).unwrap_or_default();
    let receipt = Receipt::of(&tree);
    let mut entries = receipt.rules.iter();
    let entry = entries.find(|entry| entry.added.iter().any(|it| it.key == POOL_LABEL));
    let mut as_placed = Json::Null;
    if let (None, Some(pool)) = (entry, pool) {
        as_placed = split.placed(&Json::Null, pool);
    }
    let mut guessed = setting::all(&as_placed);
    // A pod that can use no later pool has the selector itself.
    if let Some(pool) = pool.and_then(|pool| split.pools.get(pool)) {
        guessed.extend(setting::all(&pool.placement));
    }
    let given = entry.map_or(&guessed, |entry| &entry.added).iter();
    let is_constraint =
        |it: &&Setting| matches!(it.field, PodField::NodeSelector | PodField::Affinity);
    let mut own = pod.owned();
    setting::remove_all(&given.filter(is_constraint).collect::<Vec<_>>(), &mut own);
    own
}

/// The next thing that the controller does to a pod that stays unschedulable, and when. Events, `pending` and `plan` all
/// say it in these words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outlook {
    pub next: Next,
    /// From when it became unschedulable.
    pub after: Duration,
}

/// Each pool is given by its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Next {
    /// It gains this pool's tolerations.
    Tolerate(String),
    /// Its pool is closed, and it is deleted, so that its replacement goes to this one.
    FallBack(String),
    /// It has fallen back, and waits there too. It is deleted, so that its replacement tries this pool again.
    Return(String),
    /// The policy no longer has its pool as it was. It is deleted, so that its replacement is placed anew.
    PlaceAnew,
    /// With the reason.
    Stay(String),
}

impl fmt::Display for Outlook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.next {
            Next::Tolerate(pool) | Next::FallBack(pool) => {
                write!(f, "it falls back to pool {pool}")?
            }
            Next::Return(pool) => {
                write!(f, "it is replaced by a pod that tries pool {pool} again")?
            }
            Next::PlaceAnew => f.write_str("its pool has changed, so it is replaced")?,
            Next::Stay(why) => return write!(f, "it does not fall back, as {why}"),
        }
        write!(f, " once it has waited {}", duration::text(self.after))
    }
}
