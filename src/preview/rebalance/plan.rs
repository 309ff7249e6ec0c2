//! Each move is tried on the simulated cluster first. A workload stops at the first that would not work.

use super::moves::{self, Candidate, Move};
use super::rollout;
use crate::kube::meta::duration;
use crate::kube::meta::kind::WorkloadKind;
use crate::preview::PreviewError;
use crate::preview::admission::AdmissionChain;
use crate::preview::cluster::{Cluster, PodId};
use crate::preview::residents::Residents;
use crate::preview::scenario::run::{Behaviour, Controllers};
use crate::preview::scenario::sample::{self, Care, Effort};
use crate::preview::scheduler::placement::{RoomSource, place_pods};
use crate::preview::scheduler::{PodInfo, Scheduler};
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::workloads::{WorkloadEntry, WorkloadName};
use crate::preview::workload::Workload;

/// What there is to do for one workload whose split is not exact.
pub struct Rebalance {
    pub workload: WorkloadName,
    /// Those of pods that have no node come first.
    pub moves: Vec<Move>,
    /// Why those moves are not all that it needs.
    pub stop: Option<String>,
}

/// For every workload of the input. With `may_launch`, a node that an autoscaler may make counts as room.
pub fn plan<'s>(
    scheduler: &'s Scheduler<'s>,
    chain: AdmissionChain<'s>,
    may_launch: bool,
) -> Result<Vec<Rebalance>, PreviewError> {
    let mut all = Vec::new();
    for (name, entry) in &scheduler.snapshot.workloads.entries {
        if matches!(entry.stored, Some((Role::Input, _)))
            && let Some(workload) = Workload::stored_in(name, entry, scheduler.snapshot)
            && !matches!(
                workload.kind,
                Some(WorkloadKind::Job | WorkloadKind::CronJob | WorkloadKind::DaemonSet)
            )
        {
            let mut candidates = moves::candidates(&workload, entry, scheduler, chain)?;
            if !candidates.is_empty() {
                let stop = drop_unsafe(&mut candidates, &workload, entry);
                all.push((name, stop, candidates));
            }
        }
    }
    let residents = Residents::of(scheduler);
    let new_pods: Vec<&PodInfo> = all
        .iter()
        .flat_map(|(.., candidates)| candidates)
        .map(|it| &it.new.info)
        .collect();
    let mut cluster = residents.cluster(&new_pods);
    let mut controllers = Controllers::default();
    controllers
        .pods
        .resize(new_pods.len(), Behaviour::default());
    let mut queued = Vec::new();
    for siblings in residents.groups() {
        if siblings.are_queued {
            queued.push((controllers.pods.len(), siblings.pods.len()));
        }
        controllers.pods.push(Behaviour {
            is_stored: true,
            ..Behaviour::default()
        });
    }
    let mut trial = Trial {
        cluster: &mut cluster,
        controllers: &controllers,
        queued,
        may_launch,
    };
    let mut first_id = 0;
    let mut rebalances = Vec::new();
    for (name, stop, candidates) in &all {
        let mut rebalance = Rebalance {
            workload: (*name).clone(),
            moves: Vec::new(),
            stop: stop.clone(),
        };
        let mut quota_usage = residents.quota_usage(&name.namespace);
        for (candidate, id) in candidates.iter().zip(first_id..) {
            let old = residents.id_of(name, candidate.old);
            if let Some(siblings) = old.and_then(|it| residents.groups().nth(it)) {
                quota_usage.refund(&siblings.footprint.charges, 1);
            }
            let refusal = candidate
                .refusal
                .clone()
                .or(quota_usage.refusal(&candidate.new.charges));
            let mut why = refusal.map(|why| format!("its new pod would be denied: {why}"));
            if why.is_none()
                && let Err(lack) = trial.try_move(candidate, old.map(|it| new_pods.len() + it), id)
            {
                why = Some(format!(
                    "pool {} has no room for it: {lack}",
                    candidate.step.to
                ));
            }
            if why.is_some() {
                rebalance.stop = why;
                break;
            }
            quota_usage.charge(&candidate.new.charges, 1);
            rebalance.moves.push(candidate.step.clone());
        }
        first_id += candidates.len();
        rebalances.push(rebalance);
    }
    Ok(rebalances)
}

/// Returns why, if any move is dropped. An eviction removes a pod before it is replaced, so the others must all be there.
fn drop_unsafe(
    candidates: &mut Vec<Candidate>,
    workload: &Workload,
    entry: &WorkloadEntry,
) -> Option<String> {
    let pods = || entry.pods.iter().filter(|pod| !pod.is_terminating);
    let unpacked: Vec<_> = pods().map(|pod| pod.unpack()).collect();
    if let Some(why) = rollout::why_under_way(&workload.object, &unpacked) {
        candidates.clear();
        return Some(why.to_owned());
    }
    let unbound = candidates.iter().filter(|it| !it.step.is_bound).count();
    let ready = pods().filter(|pod| pod.is_ready).count();
    let why = if unbound == candidates.len() {
        return None;
    } else if workload.replicas == 1 {
        "it has one replica, which an eviction would take down; kubectl rollout restart moves it safely".to_owned()
    } else if ready + unbound != workload.replicas || pods().count() != workload.replicas {
        format!("{ready} of its {} pods are ready", workload.replicas)
    } else {
        return None;
    };
    candidates.truncate(unbound);
    Some(why)
}

/// The cluster after the moves so far.
struct Trial<'t, 'a> {
    cluster: &'t mut Cluster<'a>,
    controllers: &'t Controllers,
    /// The pods that wait today, and may get to the room first.
    queued: Vec<(PodId, usize)>,
    may_launch: bool,
}

impl Trial<'_, '_> {
    /// A move that works stays in the cluster.
    fn try_move(
        &mut self,
        candidate: &Candidate,
        old: Option<PodId>,
        new: PodId,
    ) -> Result<(), String> {
        if let Some(why) = &candidate.obstacle {
            return Err(why.clone());
        }
        let node = candidate
            .old
            .node
            .as_deref()
            .or(candidate.old.nominated.as_deref());
        let node = node.and_then(|name| self.cluster.scheduler.index.find(name));
        if let Some((_, count)) = self.queued.iter_mut().find(|(pod, _)| Some(*pod) == old) {
            *count = count.saturating_sub(1);
        }
        let too_late = candidate
            .outlasts_the_wait
            .filter(|_| self.comes_back(new).is_err());
        let fork = self.cluster.fork();
        if let Some((old, node)) = old.zip(node) {
            self.cluster.add(old, node, -1);
        }
        let mut result = self.comes_back(new);
        if let Some(grace) = too_late.filter(|_| result.is_ok()) {
            result = Err(format!(
                "the new pod fits only once the old one has stopped, which may take {}, and it would fall back sooner; \
                 make the fallback's wait longer than that",
                duration::text(grace)
            ));
        }
        match result {
            Ok(()) => _ = place_pods(self.cluster, new, 1, RoomSource::Any),
            Err(_) => self.cluster.revert(fork),
        }
        result
    }

    /// In every run, and with nothing preempted for it.
    fn comes_back(&mut self, new: PodId) -> Result<(), String> {
        let mut arrivals = vec![(new, 1)];
        arrivals.extend(self.queued.iter().filter(|(_, count)| *count > 0));
        let effort = Effort::for_arrivals(self.cluster, &arrivals, Care::Full);
        let sampled = sample::sample(self.cluster, self.controllers, effort, &|run| {
            run.arrive(&arrivals)
        });
        let Some(results) = sampled.pods.get(&new) else {
            return Ok(());
        };
        match &results.obstacle {
            Some(obstacle) => Err(obstacle.reason.clone()),
            None if results.median.launched.is_empty() => {
                Err("it would have to preempt another pod".to_owned())
            }
            None if self.may_launch => Ok(()),
            None => {
                Err("no node fits now; with --allow-launch, the eviction orders one".to_owned())
            }
        }
    }
}
