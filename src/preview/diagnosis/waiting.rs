//! Why a stored pod has no node. It is judged as it is, and then as it might have been: without each of
//! the rules that placed it, and made anew.

use std::borrow::Cow;

use super::stuck::{Context, Stuck};
use crate::document::{Json, quoted};
use crate::engine::receipt::{self, Receipt};
use crate::kube::controller::{MADE_UP, PodIdentity};
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::pod::accessors::{DEFAULT_SCHEDULER, Pod};
use crate::kube::pod::field::PodField;
use crate::preview::admission::AdmissionChain;
use crate::preview::cluster::{Cluster, PodId};
use crate::preview::diff::placement;
use crate::preview::residents::Siblings;
use crate::preview::scheduler::placement::{RoomSource, place_pods};
use crate::preview::scheduler::{Cause, Obstacle, PodInfo, obstacle};
use crate::preview::snapshot::workloads::WorkloadName;
use crate::preview::workload::Workload;
use crate::preview::{PreviewError, outlook};
use crate::split::{self, ResolvedSplit};

/// Some pods that wait, and are alike.
pub struct Waiting<'s> {
    pub name: &'s WorkloadName,
    blank: Stuck,
    as_it_is: PodInfo,
    /// What can be said whatever other pods there are.
    obstacle: Option<Obstacle>,
    scheduler_name: String,
    /// What its pool's fallback means for it.
    fallback: Option<String>,
    /// The pod that would replace it, and whether its template has changed since.
    replacement: Option<(PodInfo, bool)>,
    /// The pod as it would be without each rule, with that rule's name.
    without_rules: Vec<(String, PodInfo)>,
}

impl<'s> Waiting<'s> {
    pub fn of(context: &Context<'_, 's>, siblings: &Siblings) -> Result<Self, PreviewError> {
        let Context {
            scheduler, chain, ..
        } = *context;
        let stored = Workload::of_pod(siblings.first.unpack(), scheduler.snapshot);
        let workload = context.template.unwrap_or(&stored);
        let filters = stored.filters(&stored.written, scheduler.snapshot);
        let as_it_is = PodInfo::incoming(&stored.written, &filters, scheduler);
        let mut obstacle = gate(&stored.pod);
        if obstacle.is_none() && as_it_is.nodes.is_empty() && scheduler.index.is_known() {
            obstacle = Some(scheduler.why_no_node(&filters));
        }
        let info = |pod: Cow<Json<'static>>| {
            let pod = context.sidecars.inject(pod);
            PodInfo::incoming(&pod, &workload.filters(&pod, scheduler.snapshot), scheduler)
        };
        let (written, _) = AdmissionChain::as_written(&stored, context.template, Some(chain))?;
        let admitted = chain.admit(workload, written.clone())?;
        let mut replacement = None;
        if admitted.denial.is_none() {
            let new = info(admitted.released_like(&stored.pod));
            let is_stale = context.template.is_some_and(|it| {
                is_from_older_template(&stored.pod, it, &admitted.before)
                    || !new.fits_in_place_of(&as_it_is)
            });
            replacement = Some((new, is_stale));
        }
        let mut without_rules = Vec::new();
        let mut tree = receipt::find(&stored.pod);
        if tree.is_none() {
            tree = receipt::find(&chain.with_receipt(workload, written)?);
        }
        let tree = tree.unwrap_or_default();
        for entry in Receipt::of(&tree).rules {
            let rule = entry.rule.to_owned();
            let one_rule = Receipt {
                rules: vec![entry],
                ..Receipt::default()
            };
            without_rules.push((rule, info(Cow::Owned(one_rule.undo(&stored.pod, |_| true)))));
        }
        if let Some(split) = admitted.pending_split() {
            without_rules.push((split.rule.clone(), info(Cow::Borrowed(&admitted.after))));
        }
        Ok(Self {
            name: context.name,
            blank: Stuck {
                said: siblings
                    .pods
                    .iter()
                    .filter_map(|pod| pod.message.as_deref())
                    .find(|message| !message.is_empty())
                    .map(str::to_owned),
                pod_names: siblings
                    .pods
                    .iter()
                    .map(|pod| pod.name.to_string())
                    .collect(),
                ..context.blank(siblings.pods.len())
            },
            as_it_is,
            obstacle,
            scheduler_name: Pod(&stored.pod).scheduler_name().to_owned(),
            fallback: fallback_advice(&stored.written, admitted.split.as_ref(), context),
            replacement,
            without_rules,
        })
    }

    /// All that `diagnose` tries, in the order of their ids.
    pub fn pods(&self) -> impl Iterator<Item = &PodInfo> {
        let without_rules = self.without_rules.iter().map(|(_, pod)| pod);
        [&self.as_it_is]
            .into_iter()
            .chain(without_rules)
            .chain(self.replacement.iter().map(|(pod, _)| pod))
    }

    pub fn unknowns(&self) -> impl Iterator<Item = &String> {
        self.as_it_is.unknown.iter()
    }

    pub fn diagnose(&self, cluster: &mut Cluster, id: PodId) -> Vec<Stuck> {
        let pods = self.blank.pods;
        if let Some(gate) = &self.obstacle
            && gate.cause == Cause::Gate
        {
            return vec![self.blank.because(gate.clone())];
        }
        let is_unseen = self.blank.said.is_none() && self.scheduler_name != DEFAULT_SCHEDULER;
        if is_unseen || !cluster.scheduler.index.is_known() {
            return vec![
                self.blank
                    .because(self.not_for_the_filters(false, is_unseen)),
            ];
        }
        let fork = cluster.fork();
        let placed = place_pods(cluster, id, pods, RoomSource::FreeRoom);
        let mut found = Vec::new();
        if placed > 0 {
            found.push(Stuck {
                pods: placed,
                ..self
                    .blank
                    .because(self.not_for_the_filters(true, self.blank.said.is_none()))
            });
        }
        if placed < pods {
            found.push(Stuck {
                pods: pods - placed,
                ..self.obstacle_for(cluster, id)
            });
        }
        cluster.revert(fork);
        found
    }

    /// For pods that no filter is known to hold back.
    fn not_for_the_filters(&self, fits: bool, is_unseen: bool) -> Obstacle {
        let scheduler = quoted(&self.scheduler_name);
        if fits && let Some(unknown) = self.as_it_is.unknown.first() {
            return Obstacle::new(
                Cause::Unknown,
                format!("podberth finds a node for it, but cannot judge {unknown}"),
            );
        }
        match (is_unseen, fits) {
            (true, _) => Obstacle::new(
                Cause::Scheduler,
                format!("the scheduler {scheduler} has not acted on it"),
            ),
            (false, true) => Obstacle::new(
                Cause::Unknown,
                "podberth finds a node for it now, and the scheduler did not",
            ),
            (false, false) => {
                Obstacle::new(Cause::Unknown, "no node is known, so podberth cannot tell")
            }
        }
    }

    fn obstacle_for(&self, cluster: &mut Cluster, id: PodId) -> Stuck {
        let obstacle = self
            .obstacle
            .clone()
            .unwrap_or_else(|| obstacle::why_no_room(cluster, id));
        let mut stuck = self.blank.because(obstacle);
        if let [node] = *Vec::from_iter(self.as_it_is.nodes.iter().take(2))
            && let Some(node) = cluster.scheduler.index.node(node)
            && *self.name.kind == *WorkloadKind::DaemonSet.name()
        {
            stuck.reason += &format!("; that node is {}", node.name().escape_debug());
        }
        let replacement = match &self.replacement {
            Some(replacement) if runs(cluster, id + 1 + self.without_rules.len()) => {
                Some(replacement)
            }
            Some(_) | None => None,
        };
        if let Some((_, true)) = replacement {
            let reason = format!(
                "it was made from an older template, and the current one would run; {}",
                stuck.reason
            );
            return self.blank.because(Obstacle::new(Cause::Stale, reason));
        }
        let mut rules = self.without_rules.iter().zip(id + 1..);
        stuck.rule = rules
            .find(|(_, id)| runs(cluster, *id))
            .map(|((rule, _), _)| rule.clone());
        let groups = cluster.scheduler.groups_in(
            self.as_it_is
                .nodes
                .starting_at(cluster.scheduler.index.existing),
        );
        if let Some(rule) = &stuck.rule {
            stuck.advice = match replacement {
                Some(_) => format!(
                    "rule {rule} has changed since it placed the pod; delete the pod, so that it is placed anew"
                ),
                None => format!(
                    "{}; or change rule {rule}, and then delete the pod",
                    stuck.advice
                ),
            };
        } else if !groups.is_empty() {
            stuck.advice = format!(
                "{} may launch a node for it; if none comes, see the autoscaler's events",
                groups.join(" or ")
            );
        }
        if let Some(fallback) = &self.fallback {
            stuck.advice = format!("{fallback}; {}", stuck.advice);
        }
        stuck
    }
}

/// Nothing is said of a split that has no fallback at all.
fn fallback_advice(pod: &Json, split: Option<&ResolvedSplit>, context: &Context) -> Option<String> {
    let split = split.filter(|it| it.pools.iter().any(|pool| pool.fallback.is_some()))?;
    let outlook = outlook::of(pod, split, Some(context.entry), context.scheduler.snapshot)?;
    Some(outlook.to_string())
}

/// Whether one such pod would get a node now.
pub fn runs(cluster: &mut Cluster, pod: PodId) -> bool {
    let fork = cluster.fork();
    let placed = place_pods(cluster, pod, 1, RoomSource::FreeRoom);
    cluster.revert(fork);
    placed > 0
}

fn gate(pod: &Json) -> Option<Obstacle> {
    let gates: Vec<&str> = pod
        .at(PodField::Gates.path())
        .items()
        .iter()
        .map(|gate| gate.text("name"))
        .collect();
    if gates.is_empty() {
        return None;
    }
    let mut obstacle = Obstacle::new(
        Cause::Gate,
        format!("it waits at the scheduling gate {}", gates.join(" and ")),
    );
    if gates == [split::GATE] {
        obstacle.cure = Some(
            "see that podberth runs with --split; podberth ungate releases the pod without it",
        );
    }
    Some(obstacle)
}

/// A pod that only has more than its template may have got that from a webhook, which would do so again.
fn is_from_older_template(pod: &Json, workload: &Workload, from_template: &Json) -> bool {
    let hash = PodIdentity::of(pod).hash;
    match workload.object.get("status").text("updateRevision") {
        revision if !revision.is_empty() && hash != MADE_UP => revision != hash,
        _ => placement::differences(pod, from_template)
            .iter()
            .any(|it| it.is_added && it.setting.field != PodField::Gates),
    }
}
