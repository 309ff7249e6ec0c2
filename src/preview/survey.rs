//! What a policy would do across many pods: which pod stands for each, and what it is compared with.
//!
//! A stored pod is judged as what would replace it. A stored workload is then judged for the pods that
//! it lacks.

use std::rc::Rc;

use super::fleet::Fleet;
use super::forecast::{self, Forecast};
use super::judge::{Baseline, Judge, Judgement, Pods};
use super::latest::Latest;
use super::pool_load::PoolLoads;
use super::roster::{Roster, Seen};
use super::stored::{PolicySets, Sibling, Trials};
use super::subject::Subject;
use super::tally::{Count, Fate, Story, Tally};
use super::trial::{Trial, Trier};
use super::unjudged::Unjudged;
use super::world::World;
use super::{PreviewError, ceiling, fit};
use crate::document::View;
use crate::engine::Endpoint;
use crate::engine::needs::Needs;
use crate::kube::controller::Member;
use crate::kube::kind::Workload;
use crate::kube::owner::OwnerReference;
use crate::kube::receipt;
use crate::policy::Rule;
use crate::split;

/// The work so far.
pub struct Survey<'p> {
    sets: PolicySets<'p>,
    needs: Needs,
    roster: Roster,
    latest: Latest<Sibling, Trials>,
    /// What is read of a pod.
    pub pod_view: View,
    pub judge: Judge<'p>,
    pub tally: Tally,
    /// Stored pods that the registrations leave out.
    pub left_out: usize,
    /// Those with neither a template nor a receipt.
    pub guessed: usize,
}

impl<'p> Survey<'p> {
    pub fn new(sets: PolicySets<'p>, exact: bool) -> Self {
        let all = [Some(sets.policies), sets.against, sets.in_force];
        let mut pod_view = sets.policies.pod_view.clone();
        for view in all
            .iter()
            .flatten()
            .map(|set| set.pod_view.clone())
            .chain([fit::view(), View::Text.under(&["status", "phase"])])
        {
            pod_view.widen(view);
        }
        Self {
            sets,
            needs: Needs::of(all.into_iter().flatten()),
            roster: Roster::new(&pod_view),
            latest: Latest::default(),
            pod_view,
            judge: Judge {
                rules: sets.policies.rules(),
                exact,
                ..Judge::default()
            },
            tally: Tally::default(),
            left_out: 0,
            guessed: 0,
        }
    }

    /// Every pod is judged on the same nodes: those that are known now.
    pub fn take_nodes_of(&mut self, world: &World) {
        self.judge.fleet = Rc::new(Fleet::new(&world.cluster.objects, self.sets.policies));
        self.judge.loads = PoolLoads::new(&self.judge.fleet);
    }

    /// A stored workload, which should come before its pods.
    pub fn enrol(&mut self, workload: &Subject) {
        self.roster.enrol(workload);
    }

    /// A manifest, or a stored pod.
    pub fn add(&mut self, world: &mut World, subject: &Subject) -> Result<(), PreviewError> {
        if subject.is_finished {
            self.tally.totals.entry(Fate::Finished).or_default().pods += 1;
            return Ok(());
        }
        world.prepare(subject, &self.needs);
        if !subject.is_stored_pod() {
            return self.add_unseen(world, subject, &Seen::default());
        }
        if Endpoint::ALL
            .iter()
            .all(|endpoint| !world.calls(*endpoint, &subject.pod))
        {
            self.left_out += 1;
            return Ok(());
        }
        self.add_stored(world, subject)
    }

    /// Once every pod has been added.
    pub fn finish(&mut self, world: &mut World) -> Result<(), PreviewError> {
        for (workload, seen) in self.roster.drain() {
            // A CronJob stands for its Jobs, and a Job that has pods may have all that it still needs.
            let is_owned = workload.object().is_some_and(|(_, object)| {
                OwnerReference::all_of(object)
                    .iter()
                    .any(|it| it.workload().is_some())
            });
            if workload.workload == Some(Workload::Job) && (is_owned || seen.pods > 0) {
                continue;
            }
            world.prepare(&workload, &self.needs);
            if Endpoint::ALL
                .iter()
                .any(|endpoint| world.calls(*endpoint, &workload.pod))
            {
                self.add_unseen(world, &workload, &seen)?;
            }
        }
        if !self.judge.fleet.is_known() && !self.tally.totals.is_empty() {
            world.unjudged.insert(Unjudged::new("nodes", "whether any can take a pod, as none is known; --objects or --kubeconfig gives them"));
        }
        Ok(())
    }

    pub fn unmatched_rules(&self) -> Vec<&'p Rule> {
        let mut rules = self.judge.rules.clone();
        rules.retain(|rule| !rule.is_group() && !self.judge.matched.contains(&rule.number));
        rules
    }

    fn add_stored(&mut self, world: &mut World, stored: &Subject) -> Result<(), PreviewError> {
        if self.sets.in_force.is_none()
            && receipt::find(&stored.pod)
                .is_some_and(|it| it.text("policy") == self.sets.policies.digest)
        {
            self.sets.in_force = Some(self.sets.policies);
        }
        let (workload, earlier) = if stored.has_owner() {
            self.roster.workload_of(stored)
        } else {
            (None, 0)
        };
        let subject = workload.as_deref().unwrap_or(stored);
        let trials = self.try_stored(world, stored, workload.as_ref())?;
        let Trials { new, old, guessed } = &*trials;
        // A pod keeps its pool. Whether the pools' counts are right is for its workload to show.
        let mut pool = None;
        if let Some(offer) = new.pending_split() {
            let own = split::pool_of(&stored.pod).and_then(|name| offer.find(name));
            pool = own
                .or_else(|| offer.pool_at(&new.after, earlier))
                .map(|pool| offer.name(pool));
        }
        let baseline = old.as_ref().map_or(Baseline::NoPolicy, Baseline::Against);
        let pods = Pods {
            subject,
            count: 1,
            new,
            pool,
            daemon_node: Member::of(&stored.pod).node,
            stored: Some(stored),
            baseline,
        };
        let mut judgement = self.judge.judge(world, pods);
        judgement.story.guessed = *guessed;
        self.guessed += usize::from(*guessed);
        if self.judge.exact && workload.is_none() {
            judgement.unjudged.push(
                "what another webhook gave it, as no template shows what its owner wrote"
                    .to_owned(),
            );
        }
        if stored.has_owner() {
            self.roster.record(stored, pool);
        }
        self.record(world, stored, judgement);
        Ok(())
    }

    fn try_stored(
        &mut self,
        world: &mut World,
        stored: &Subject,
        workload: Option<&Rc<Subject>>,
    ) -> Result<Rc<Trials>, PreviewError> {
        let Some(workload) = workload else {
            return Trials::of(world, &self.sets, stored, None).map(Rc::new);
        };
        let member = Member::of(&stored.pod);
        if let Some(trials) = self.latest.recall(|last| last.is(workload, member)) {
            return Ok(trials);
        }
        world.prepare(workload, &self.needs);
        let trials = Trials::of(world, &self.sets, stored, Some(workload))?;
        Ok(self.latest.keep(Sibling::of(workload, member), trials))
    }

    /// The pods that a workload would make besides those that were seen.
    fn add_unseen(
        &mut self,
        world: &mut World,
        subject: &Subject,
        seen: &Seen,
    ) -> Result<(), PreviewError> {
        let fleet = Rc::clone(&self.judge.fleet);
        let trier = |policies| Trier {
            world,
            policies,
            explain: false,
        };
        let (forecasts, mut unjudged) =
            forecast::of(trier(self.sets.policies), subject, &fleet, |member| {
                member.node.is_none() || seen.count(member, None) == 0
            })?;
        let wanted = forecast::pool_counts(&forecasts);
        let old_set = self
            .sets
            .against
            .or(self.sets.in_force.filter(|_| subject.is_stored));
        let limit = ceiling::of_workload(world, subject, &forecasts, &fleet, &mut unjudged);
        let (mut position, mut judgements) = (seen.pods, Vec::new());
        let mut missing: usize = forecasts.iter().map(|it| it.count).sum();
        if subject.workload != Some(Workload::DaemonSet) {
            missing = missing.saturating_sub(seen.pods);
        }
        for Forecast {
            member,
            count,
            trial,
        } in &forecasts
        {
            let old = old_set
                .map(|set| trier(set).pod(subject, subject.pod_for(*member)))
                .transpose()?;
            for (pool, share) in trial.shares(*count) {
                let present = seen.count(*member, pool);
                if present > 0 && present >= share {
                    continue;
                }
                let count = (share - present).min(missing);
                let baseline = self.baseline(old.as_ref(), trial, seen);
                let pods = Pods {
                    subject,
                    count,
                    new: trial,
                    pool,
                    daemon_node: member.node,
                    stored: None,
                    baseline,
                };
                let mut judgement = self.judge.judge(world, pods);
                judgement.story.split = forecast::describe_split(&wanted);
                judgements.extend(
                    limit
                        .as_ref()
                        .and_then(|limit| over_the_limit(&mut judgement, position, limit)),
                );
                judgements.push(judgement);
                (missing, position) = (missing - count, position + count);
            }
        }
        // Pods that run now would not all come back.
        if let Some((most, why)) = limit
            && seen.pods > most
        {
            let story = Story {
                fate: Fate::NoNode,
                reason: Some(format!("only {most} of its pods could run: {why}")),
                ..Story::default()
            };
            judgements.push(Judgement {
                story,
                count: Count::default(),
                unjudged: Vec::new(),
            });
        }
        if let Some(story) = drift(&forecasts, &wanted, seen) {
            self.judge.has_effect = true;
            judgements.push(Judgement {
                story,
                count: Count::default(),
                unjudged: Vec::new(),
            });
        }
        world.unjudged.extend(
            unjudged
                .into_iter()
                .map(|reason| Unjudged::new(subject.title(), reason)),
        );
        for judgement in judgements {
            self.record(world, subject, judgement);
        }
        Ok(())
    }

    /// A workload's stored pods have shown what changes for it, so the rest are compared with themselves.
    fn baseline<'t>(&self, old: Option<&'t Trial>, new: &'t Trial, seen: &Seen) -> Baseline<'t> {
        match old {
            Some(old) if self.sets.against.is_some() => Baseline::Against(old),
            Some(old) => Baseline::InForce(old),
            None if seen.pods > 0 => Baseline::InForce(new),
            None => Baseline::NoPolicy,
        }
    }

    fn record(
        &mut self,
        world: &mut World,
        subject: &Subject,
        Judgement {
            story,
            count,
            unjudged,
        }: Judgement,
    ) {
        let title = || format!("{} {}/{}", subject.kind, subject.namespace, subject.name);
        world.unjudged.extend(
            unjudged
                .into_iter()
                .map(|reason| Unjudged::new(title(), reason)),
        );
        if count.pods > 0 || story.is_worth_telling() {
            self.tally.add(subject, story, count);
        }
    }
}

/// Takes out of a judgement the pods that come after the limit.
fn over_the_limit(
    judgement: &mut Judgement,
    position: usize,
    (most, why): &(usize, String),
) -> Option<Judgement> {
    let over = (position + judgement.count.pods)
        .saturating_sub(*most)
        .min(judgement.count.pods);
    if over == 0 || judgement.story.fate <= Fate::NoNode {
        return None;
    }
    judgement.count.pods -= over;
    let story = Story {
        fate: Fate::NoNode,
        reason: Some(why.clone()),
        ..judgement.story.clone()
    };
    Some(Judgement {
        story,
        count: Count::of(over),
        unjudged: Vec::new(),
    })
}

/// For a workload that has all its pods, but not in the right pools.
fn drift(forecasts: &[Forecast], wanted: &[(&str, usize)], seen: &Seen) -> Option<Story> {
    let first = forecasts
        .first()
        .filter(|it| it.trial.pending_split().is_some() && it.count == seen.pods)?;
    let present: Vec<(&str, usize)> = wanted
        .iter()
        .map(|(pool, _)| (*pool, seen.count(first.member, Some(pool))))
        .collect();
    let details = vec![format!(
        "its split has drifted: it has {}",
        forecast::describe_split(&present)?
    )];
    (present != wanted).then(|| Story {
        fate: Fate::Changed,
        details,
        split: forecast::describe_split(wanted),
        ..Story::default()
    })
}
