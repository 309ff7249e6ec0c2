//! Asks the split's controller what it would do with a pod that gets no node.

use super::snapshot::Snapshot;
use super::snapshot::workloads::WorkloadEntry;
use crate::controller::decide;
use crate::controller::observed::{Observed, Outlook, Sibling, Waiting};
use crate::document::Json;
use crate::kube::meta::metadata::controller_uid;
use crate::split::{self, ClosedPools, ResolvedSplit};

/// `entry` has the pod's siblings, if it is a stored one.
pub fn of(
    pod: &Json,
    split: &ResolvedSplit,
    entry: Option<&WorkloadEntry>,
    snapshot: &Snapshot,
) -> Option<Outlook> {
    split::pool_of(pod).filter(|_| !split::is_gated(pod))?;
    let owner = controller_uid(pod);
    let mut siblings = Vec::new();
    for other in entry
        .iter()
        .flat_map(|it| &it.pods)
        .filter(|it| !it.is_terminating)
    {
        let other = other.shared.unpack();
        if controller_uid(&other) == owner {
            siblings.push(Sibling {
                pool: split.pool_by_label(&other),
                slot: split::slot_of(&other),
            });
        }
    }
    let none_closed = ClosedPools::default();
    let now = snapshot.now();
    let mut waiting = Waiting::of(pod, split, now);
    // A snapshot does not keep it, and it bears only on a pod that a closed pool has been given.
    waiting.created = std::time::Duration::ZERO;
    let observed = Observed {
        namespace: pod.get("metadata").text("namespace"),
        owner: &owner,
        split,
        gated: &[],
        waiting: &[waiting],
        siblings: &siblings,
        closed: snapshot.closed_pools.as_ref().unwrap_or(&none_closed),
        no_replacement: snapshot.lacks_fallback.then_some(Observed::LACKS_COMPONENT),
    };
    decide::outlooks(&observed, now).pop()
}
