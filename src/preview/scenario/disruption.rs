//! Takes pods off the nodes that are drained or lost, and works out which of them are made again.

use std::collections::{BTreeMap, HashMap};

use super::drain::DrainProblem;
use super::findings::{Evicted, Findings, NotMade};
use super::question::Scenario;
use super::simulation::Simulation;
use super::webhooks::Webhook;
use crate::preview::admission::quota::QuotaUsage;
use crate::preview::cluster::{Cluster, NodeCondition, PodId};
use crate::preview::diff::Outcome;
use crate::preview::scheduler::{Cause, NodeId, Obstacle};

const NEVER_LEAVES: &str = "it tolerates an unreachable node for ever, so it is never replaced";
const DEAD_NODE: &str = "its kubelet is silent, so its pods never finish stopping and the drain waits for ever; delete the Node once the machine is off";

impl<'s> Simulation<'_, 's> {
    /// The nodes of an upgrade are left as they are, for its runs to take one by one.
    pub fn disrupt(&self, cluster: &mut Cluster, scenario: &Scenario) -> Findings {
        let mut findings = Findings::default();
        for template in &scenario.closed_templates {
            cluster.set_condition(*template, NodeCondition::Deleted);
        }
        for node in scenario.drained.iter().chain(&scenario.upgraded) {
            self.drain(cluster, *node, &mut findings);
        }
        for Evicted {
            pod, node, count, ..
        } in findings
            .evicted
            .iter()
            .filter(|it| scenario.drained.contains(&it.node))
        {
            cluster.add(*pod, *node, -(*count as i64));
        }
        for node in &scenario.drained {
            cluster.set_condition(*node, NodeCondition::Cordoned);
        }
        for node in &scenario.lost() {
            self.lose(
                cluster,
                *node,
                scenario.deleted.contains(node),
                &mut findings,
            );
        }
        self.replace(scenario, &mut findings);
        findings
    }

    fn drain(&self, cluster: &Cluster, node: NodeId, findings: &mut Findings) {
        let Some(info) = self.scheduler.index.node(node) else {
            return;
        };
        for (pod, count) in cluster.residents(node) {
            let Some((old, workload)) = self
                .old(pod)
                .zip(self.workload(pod))
                .filter(|(old, _)| old.siblings.first.node.is_some())
            else {
                continue;
            };
            if !findings.drain.take(workload.name, old.traits) {
                continue;
            }
            if info.is_unreachable {
                findings.drain.blocked.insert(DrainProblem {
                    object: format!("Node {}", info.name()),
                    reason: DEAD_NODE.to_owned(),
                });
            }
            if !old.siblings.first.is_terminating {
                findings.evicted.push(Evicted {
                    pod,
                    node,
                    count: count as usize,
                    is_voluntary: true,
                });
            }
        }
    }

    /// On a Node that remains, pods stay Terminating. One whose controller awaits its end is judged as if the
    /// Node had been deleted.
    fn lose(&self, cluster: &mut Cluster, node: NodeId, is_deleted: bool, findings: &mut Findings) {
        cluster.set_condition(
            node,
            if is_deleted {
                NodeCondition::Deleted
            } else {
                NodeCondition::Unreachable
            },
        );
        for (pod, count) in cluster.residents(node) {
            let old = self.old(pod).filter(|it| {
                it.is_running()
                    && !it.traits.is_mirror
                    && it.daemon_node.is_none()
                    && !it.traits.is_daemon
            });
            let awaits_end =
                old.is_some() && self.workload(pod).is_some_and(|it| it.awaits_pod_end);
            if is_deleted || awaits_end {
                cluster.add(pod, node, -count);
            } else if old.is_some_and(|it| !it.traits.never_leaves) {
                cluster.leave_terminating(pod, node, count);
            }
            if old.is_some() {
                findings.evicted.push(Evicted {
                    pod,
                    node,
                    count: count as usize,
                    is_voluntary: false,
                });
            }
            findings
                .waits
                .extend(self.owner(pod).filter(|_| awaits_end && !is_deleted));
        }
    }

    fn replace(&self, scenario: &Scenario, findings: &mut Findings) {
        let dead_webhooks = self.dead_webhooks(scenario, &findings.evicted);
        let mut quota_usages: HashMap<&str, QuotaUsage<'s>> = HashMap::new();
        let mut of_workload: BTreeMap<Option<usize>, usize> = BTreeMap::new();
        for Evicted { pod, count, .. } in &findings.evicted {
            *of_workload.entry(self.owner(*pod)).or_default() += count;
            if let Some((old, workload)) = self.old(*pod).zip(self.workload(*pod))
                && let Some((namespace, usage)) =
                    self.quota_usages.get_key_value(&*workload.name.namespace)
            {
                quota_usages
                    .entry(namespace)
                    .or_insert_with(|| usage.clone())
                    .refund(&old.siblings.footprint.charges, *count);
            }
        }
        let freed = quota_usages.clone();
        for Evicted {
            pod, node, count, ..
        } in findings.evicted.clone()
        {
            let mut refuse = |count, outcome, cause, why: &str| {
                findings.not_made.push(NotMade {
                    pod,
                    count,
                    outcome,
                    obstacle: Obstacle::new(cause, why),
                });
            };
            let Some((old, workload)) = self.old(pod).zip(self.workload(pod)) else {
                continue;
            };
            let evicted = of_workload.get(&self.owner(pod)).copied().unwrap_or(0);
            let mut not_replaced = old.not_replaced.clone();
            if let Some(survived) = workload.evictions_survived.filter(|it| evicted > *it) {
                not_replaced = Some(format!(
                    "its Job counts each lost pod as a failure, and survives {survived} more, so it fails for good"
                ));
            } else if old.traits.never_leaves
                && scenario.unreachable.contains(&node)
                && !workload.awaits_pod_end
            {
                not_replaced.get_or_insert(NEVER_LEAVES.to_owned());
            }
            if let Some(why) = not_replaced {
                refuse(count, Outcome::NoNode, Cause::Controller, &why);
                if workload.evictions_survived.is_some() && !scenario.lost().contains(&node) {
                    findings.drain.lost.insert(DrainProblem {
                        object: workload.name.to_string(),
                        reason: why,
                    });
                }
                continue;
            }
            let Some(id) = self.replacement(pod) else {
                continue;
            };
            let mut made = count;
            if let Some(new) = self.batch(id).and_then(|it| it.footprint.as_ref()) {
                if let Some(webhook) = dead_webhooks
                    .iter()
                    .find(|it| it.sees(&new.info, self.scheduler.snapshot))
                {
                    refuse(count, Outcome::Denied, Cause::Denied, &webhook.refusal());
                    continue;
                }
                if let Some(usage) = quota_usages.get_mut(&*workload.name.namespace) {
                    made = count.min(usage.room_for(&new.charges));
                    usage.charge(&new.charges, made);
                    if made < count {
                        refuse(
                            count - made,
                            Outcome::Denied,
                            Cause::Quota,
                            &usage.refusal(&new.charges).unwrap_or_default(),
                        );
                    }
                }
            }
            *findings.replacements.entry(id).or_default() += made;
        }
        for (id, made) in &findings.replacements {
            let refused = self.refused_if_last(*id, *made, [&freed, &quota_usages]);
            findings.may_be_refused.extend(refused.map(|it| (*id, it)));
        }
    }

    /// An evicted pod frees its quota for any controller that waits for some. The usages are without the
    /// replacements, and with them.
    fn refused_if_last(
        &self,
        pod: PodId,
        made: usize,
        [freed, quota_usages]: [&HashMap<&str, QuotaUsage<'s>>; 2],
    ) -> Option<(usize, Obstacle)> {
        let name = self.workload(pod)?.name;
        let others = self.short_of_quota.get(&*name.namespace)?;
        let charges = &self.batch(pod)?.footprint.as_ref()?.charges;
        let mut usage = quota_usages.get(&*name.namespace)?.clone();
        usage.refund(charges, made);
        let mut first = None;
        for other in others.iter().filter(|it| it.name != name) {
            let (wanted, pods) = other.missing.as_deref()?;
            let taken = freed.get(&*name.namespace)?.room_for(wanted).min(*pods);
            usage.charge(wanted, taken);
            first = first.or((taken > 0).then_some(other.name));
        }
        let refused = made.saturating_sub(usage.room_for(charges));
        let why = format!(
            "{} waits for quota, and may take what the evicted pod frees",
            first?
        );
        (refused > 0).then(|| (refused, Obstacle::new(Cause::Quota, why)))
    }

    /// Those that lose all their pods at once, and whose own new pods they or others of them would refuse.
    fn dead_webhooks(&self, scenario: &Scenario, evicted: &[Evicted]) -> Vec<&Webhook<'s>> {
        let is_left_empty = |webhook: &&Webhook| {
            let own: Vec<Evicted> = evicted
                .iter()
                .copied()
                .filter(|it| webhook.pods.contains(&it.pod))
                .collect();
            self.most_down_at_once(&own, scenario) >= webhook.ready
        };
        let mut dead: Vec<&Webhook> = self.webhooks.iter().filter(is_left_empty).collect();
        let comes_back = |pod: &PodId, dead: &[&Webhook]| {
            let new = self
                .replacement(*pod)
                .and_then(|it| self.batch(it)?.schedulable());
            new.is_some_and(|new| !dead.iter().any(|it| it.sees(new, self.scheduler.snapshot)))
        };
        while let Some(position) = dead
            .iter()
            .position(|webhook| webhook.pods.iter().any(|pod| comes_back(pod, &dead)))
        {
            dead.remove(position);
        }
        dead
    }

    /// A budget that demands any pod holds a drain back, and an upgrade takes its nodes a few at a time.
    pub fn most_down_at_once(&self, evicted: &[Evicted], scenario: &Scenario) -> usize {
        let is_held_back = |it: &Evicted| {
            it.is_voluntary
                && self
                    .budgets_of(it.pod)
                    .iter()
                    .filter_map(|it| self.budgets.get(*it))
                    .any(|it| it.status.desired > 0)
        };
        let mut at_once = 0;
        let mut on_node: BTreeMap<NodeId, usize> = BTreeMap::new();
        for it in evicted.iter().filter(|it| !is_held_back(it)) {
            if scenario.upgraded.contains(&it.node) {
                *on_node.entry(it.node).or_default() += it.count;
            } else {
                at_once += it.count;
            }
        }
        let mut counts: Vec<usize> = on_node.into_values().collect();
        counts.sort_unstable();
        at_once
            + counts
                .iter()
                .rev()
                .take(scenario.surge + scenario.unavailable)
                .sum::<usize>()
    }
}
