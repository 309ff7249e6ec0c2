//! The pods that wait at the gate in one namespace, as many as are worth holding at once.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use super::patches::SlimPod;
use super::pods::{Pods, UNBOUND};
use super::released::Owner;
use crate::admit::{Admission, Failure};
use crate::cluster::{ApiError, Cluster};
use crate::document::Json;
use crate::policy::PolicySet;
use crate::split::{self, ResolvedSplit};
use crate::system::clock;

/// A label selector for the pods that podberth has gated.
pub const WAITING: &str = "podberth/split,!podberth/pool";
/// Of the pods that are held, as text. That is some 500 ordinary ones.
const MAX_BYTES: usize = 512 << 10;

/// The result of one list.
#[derive(Default)]
pub struct GatedPods {
    /// The first ones, by `resourceVersion` and name.
    first: BTreeMap<(u128, String), GatedPod>,
    bytes: usize,
    /// The lowest version that had to be left out.
    cut_at: Option<u128>,
    /// The uids of all the pods that wait at the gate.
    pub uids: HashSet<String>,
    pub longest_wait: Duration,
}

/// A pod, and the split that the policy gives it now.
pub struct GatedPod {
    pub pod: SlimPod,
    pub split: Result<Option<ResolvedSplit>, Failure>,
    pub waited: Duration,
}

/// What a stored pod's split is worked out with.
#[derive(Clone, Copy)]
pub struct Resolver<'r> {
    pub policies: &'r PolicySet,
    pub cluster: &'r Cluster,
}

impl Resolver<'_> {
    pub fn split_of(self, pod: &Json, deadline: Instant) -> Result<Option<ResolvedSplit>, Failure> {
        Admission::new(self.policies, self.cluster, deadline).split_of(pod.owned())
    }
}

impl GatedPods {
    /// `is_wanted` is given each one's uid.
    pub fn list(
        pods: &Pods,
        labels: &str,
        resolver: Resolver,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Self, ApiError> {
        let mut found = Self::default();
        let deadline = Instant::now() + pods.timeout;
        pods.list(labels, UNBOUND, Some(&resolver.policies.pod_view), |pod| {
            if !split::is_gated(pod) {
                return;
            }
            let metadata = pod.get("metadata");
            let version = metadata.text("resourceVersion").parse().unwrap_or(0);
            let waited = age(pod);
            found.uids.insert(metadata.text("uid").to_owned());
            found.longest_wait = found.longest_wait.max(waited);
            if is_wanted(metadata.text("uid")) && found.cut_at.is_none_or(|cut| version < cut) {
                let gated = GatedPod {
                    pod: SlimPod::of(pod),
                    split: resolver.split_of(pod, deadline),
                    waited,
                };
                found.hold(version, gated);
            }
        })?;
        Ok(found)
    }

    /// Whether some that were wanted are not held.
    pub fn is_partial(&self) -> bool {
        self.cut_at.is_some()
    }

    /// Each owner's pods, in the order in which they must be released. The owner that has waited
    /// longest comes first.
    pub fn take_by_owner(&mut self) -> Vec<(Owner, Vec<GatedPod>)> {
        let mut groups: Vec<(Owner, Vec<GatedPod>)> = Vec::new();
        for gated in std::mem::take(&mut self.first).into_values() {
            let owner = Owner::of(&gated.pod.json);
            match groups.iter_mut().find(|(known, _)| *known == owner) {
                Some((_, group)) => group.push(gated),
                None => groups.push((owner, vec![gated])),
            }
        }
        groups
    }

    fn hold(&mut self, version: u128, gated: GatedPod) {
        self.bytes += gated.bytes();
        self.first
            .insert((version, gated.pod.text("name").to_owned()), gated);
        while self.bytes > MAX_BYTES
            && self.first.len() > 1
            && let Some(((version, _), last)) = self.first.pop_last()
        {
            self.bytes -= last.bytes();
            self.cut_at = Some(version);
        }
    }
}

impl GatedPod {
    fn bytes(&self) -> usize {
        let pools = self.split.iter().flatten().flat_map(|split| &split.pools);
        self.pod.json.text_length() + pools.map(|it| it.placement.text_length()).sum::<usize>()
    }
}

fn age(pod: &Json) -> Duration {
    let created = clock::parse_timestamp(pod.get("metadata").text("creationTimestamp"));
    created.map_or(Duration::ZERO, |created| {
        clock::since_epoch().saturating_sub(created)
    })
}
