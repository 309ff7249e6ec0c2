//! What a policy would do across many pods, tallied by workload. Pods are not kept.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use serde::Serialize;

use super::error::PreviewError;
use super::fit::Constraints;
use super::needs::Needs;
use super::placement::{self, Difference};
use super::subject::Subject;
use super::trial::{Trial, Trier};
use super::world::World;
use crate::document::Json;
use crate::kube::affinity::REQUIRED_TERMS;
use crate::kube::field::PodField;
use crate::kube::node::ClusterNode;
use crate::policy::{PolicySet, Rule};

const MAX_REMEMBERED_FITS: usize = 10_000;

/// Each pod has one: the first that applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Denied,
    NoNode,
    Changed,
    Unchanged,
    Finished,
}

/// What becomes of some of a workload's pods.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub namespace: Rc<str>,
    pub kind: Rc<str>,
    pub name: Box<str>,
    pub fate: Fate,
    /// A line each.
    pub details: Rc<str>,
}

/// A number of pods.
#[derive(Clone, Copy, Default)]
pub struct Count {
    pub pods: usize,
    /// Those of them that are on a node without what the policy in force asks for.
    pub unplaced: usize,
}

/// The tally so far.
pub struct Survey<'p> {
    policies: &'p PolicySet,
    /// The policies in force, if these are to be compared with them.
    against: Option<&'p PolicySet>,
    needs: Needs,
    nodes: BTreeMap<String, ClusterNode>,
    /// By the text of a pod's constraints: whether any node meets them.
    fits: HashMap<String, bool>,
    /// Thousands of workloads share a few texts.
    texts: HashSet<Rc<str>>,
    matched: HashSet<usize>,
    pub findings: BTreeMap<Finding, Count>,
    pub totals: BTreeMap<Fate, Count>,
    /// Whether the policy makes any difference. A pod with no node may have had none before.
    pub has_effect: bool,
}

/// What becomes of one pod.
struct Judgement {
    fate: Fate,
    details: Vec<String>,
    is_unplaced: bool,
}

impl<'p> Survey<'p> {
    pub fn new(policies: &'p PolicySet, against: Option<&'p PolicySet>) -> Self {
        Self {
            policies,
            against,
            needs: Needs::of([policies].into_iter().chain(against)),
            nodes: BTreeMap::new(),
            fits: HashMap::new(),
            texts: HashSet::new(),
            matched: HashSet::new(),
            findings: BTreeMap::new(),
            totals: BTreeMap::new(),
            has_effect: false,
        }
    }

    /// Every pod is judged on the same nodes: those that are known now.
    pub fn take_nodes_of(&mut self, world: &World) {
        self.nodes = world.cluster.objects.nodes.clone();
    }

    pub fn has_nodes(&self) -> bool {
        !self.nodes.is_empty()
    }

    pub fn add(&mut self, world: &mut World, mut subject: Subject) -> Result<(), PreviewError> {
        if subject.is_finished {
            self.totals.entry(Fate::Finished).or_default().pods += 1;
            return Ok(());
        }
        world.prepare(&subject, &self.needs);
        let pod = std::mem::take(&mut subject.pod);
        let Judgement {
            fate,
            details,
            is_unplaced,
        } = self.judge(world, &subject, pod)?;
        let count = Count {
            pods: subject.replicas,
            unplaced: usize::from(is_unplaced),
        };
        self.totals.entry(fate).or_default().add(count);
        if fate != Fate::Unchanged || is_unplaced {
            let finding = Finding {
                namespace: self.share(&subject.namespace),
                kind: self.share(&subject.kind),
                name: subject.name.into(),
                fate,
                details: self.share(&details.join("\n")),
            };
            self.findings.entry(finding).or_default().add(count);
        }
        Ok(())
    }

    fn judge(
        &mut self,
        world: &World,
        subject: &Subject,
        mut pod: Json<'static>,
    ) -> Result<Judgement, PreviewError> {
        let node = subject.bound_to.as_deref();
        let try_with = |policies, pod| {
            Trier {
                world,
                policies,
                explain: false,
            }
            .pod(subject, pod)
        };
        let mut is_unplaced = false;
        let mut old = None;
        if let Some(against) = self.against {
            if subject.is_stored_pod() {
                is_unplaced =
                    node.is_some() && !changes(&try_with(against, pod.clone())?, true).is_empty();
                let place = |pod| try_with(against, pod).map(|trial| trial.after);
                pod = crate::engine::unplace(&pod, against, place)?;
            }
            old = Some(try_with(against, pod.clone())?);
        }
        let new = try_with(self.policies, pod)?;
        self.matched.extend(new.matched_rules());

        let was_denied = old.as_ref().is_some_and(|old| old.denial.is_some());
        if let Some((_, why)) = new.denial {
            self.has_effect |= !was_denied;
            let (fate, details) = if was_denied {
                (Fate::Unchanged, Vec::new())
            } else {
                (Fate::Denied, vec![why])
            };
            return Ok(Judgement {
                fate,
                details,
                is_unplaced,
            });
        }
        let (before, mut details) = match &old {
            Some(old) => (
                &old.after,
                describe(&placement::differences(&old.after, &new.after)),
            ),
            None => (&new.before, changes(&new, subject.is_stored_pod())),
        };
        is_unplaced |= old.is_none() && node.is_some() && !details.is_empty();
        if was_denied {
            details.push("no longer denied".to_owned());
        }
        self.has_effect |= !details.is_empty();
        let mut fate = if details.is_empty() {
            Fate::Unchanged
        } else {
            Fate::Changed
        };
        if !self.has_a_node(&new.after, node) {
            fate = Fate::NoNode;
            if !self.has_a_node(before, node) {
                details.push("it has no node without this policy either".to_owned());
            }
        }
        Ok(Judgement {
            fate,
            details,
            is_unplaced,
        })
    }

    /// `current` is the node that it is on, which is the likeliest to fit.
    fn has_a_node(&mut self, pod: &Json, current: Option<&str>) -> bool {
        if self.nodes.is_empty() {
            return true;
        }
        let constraints = Constraints::of(pod);
        if current
            .and_then(|name| self.nodes.get(name))
            .is_some_and(|node| constraints.allow(node))
        {
            return true;
        }
        if self.fits.len() >= MAX_REMEMBERED_FITS {
            self.fits.clear();
        }
        let [tolerations, selector, name] = [
            PodField::Tolerations,
            PodField::NodeSelector,
            PodField::NodeName,
        ]
        .map(|field| pod.at(field.path()));
        let key = format!("{tolerations}{selector}{name}{}", pod.at(&REQUIRED_TERMS));
        *self
            .fits
            .entry(key)
            .or_insert_with(|| self.nodes.values().any(|node| constraints.allow(node)))
    }

    fn share(&mut self, text: &str) -> Rc<str> {
        let shared = self.texts.get(text).cloned().unwrap_or_else(|| text.into());
        self.texts.insert(Rc::clone(&shared));
        shared
    }

    pub fn unmatched_rules(&self) -> Vec<&'p Rule> {
        let mut rules = self.policies.rules();
        rules.retain(|rule| !rule.is_group() && !self.matched.contains(&rule.number));
        rules
    }
}

impl Count {
    pub fn add(&mut self, other: Self) {
        self.pods = self.pods.saturating_add(other.pods);
        self.unplaced += other.unplaced;
    }
}

/// A stored pod that lacks a gate has most likely been released from it.
fn changes(trial: &Trial, is_stored: bool) -> Vec<String> {
    if trial.patch.is_empty() {
        return Vec::new();
    }
    let mut differences = placement::differences(&trial.before, &trial.after);
    if is_stored {
        differences.retain(|difference| difference.setting.field != PodField::Gates);
    }
    describe(&differences)
}

fn describe(differences: &[Difference]) -> Vec<String> {
    differences.iter().map(Difference::to_string).collect()
}
