//! What a policy would do across many pods, tallied by workload. Pods are not kept.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::fit::{self, Constraints};
use super::needs::Needs;
use super::placement::{self, GATES};
use super::subject::Subject;
use super::world::{Trial, World};
use crate::document::Json;
use crate::kube::affinity::REQUIRED_TERMS;
use crate::policy::{PolicySet, Rule};

const MAX_REMEMBERED_FITS: usize = 10_000;

/// Each pod has one: the first that applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Denied,
    NoNode,
    Changed,
    Unchanged,
    Finished,
}

/// Namespace, kind and name of a workload, then what becomes of some of its pods, a line for each detail.
pub type Finding = (Rc<str>, Rc<str>, Box<str>, Fate, Rc<str>);

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub pods: usize,
    /// Those of them that are on a node without what the policy in force asks for.
    pub unplaced: usize,
}

pub struct Survey<'p> {
    policies: &'p PolicySet,
    against: Option<&'p PolicySet>,
    needs: Needs,
    nodes: Vec<Json<'static>>,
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

impl<'p> Survey<'p> {
    pub fn new(policies: &'p PolicySet, against: Option<&'p PolicySet>) -> Self {
        Self {
            policies,
            against,
            needs: Needs::of([policies].into_iter().chain(against)),
            nodes: Vec::new(),
            fits: HashMap::new(),
            texts: HashSet::new(),
            matched: HashSet::new(),
            findings: BTreeMap::new(),
            totals: BTreeMap::new(),
            has_effect: false,
        }
    }

    /// `nodes` are in name order.
    pub fn set_nodes(&mut self, nodes: Vec<&Json<'static>>) {
        self.nodes = nodes.into_iter().cloned().collect();
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn add(&mut self, world: &mut World, mut subject: Subject) -> Result<(), String> {
        if subject.is_finished {
            self.totals.entry(Fate::Finished).or_default().pods += 1;
            return Ok(());
        }
        world.prepare(&subject, &self.needs);
        let pod = world.defaulted(std::mem::take(&mut subject.pod));
        let (fate, lines, is_unplaced) = self.judge(world, &subject, pod)?;
        let count = |count: &mut Count| {
            count.pods = count.pods.saturating_add(subject.replicas);
            count.unplaced += usize::from(is_unplaced);
        };
        count(self.totals.entry(fate).or_default());
        if fate != Fate::Unchanged || is_unplaced {
            let [namespace, kind, detail] =
                [&subject.namespace, &subject.kind, &lines.join("\n")].map(|text| self.share(text));
            count(
                self.findings
                    .entry((namespace, kind, subject.name.as_str().into(), fate, detail))
                    .or_default(),
            );
        }
        Ok(())
    }

    fn judge(
        &mut self,
        world: &World,
        subject: &Subject,
        mut pod: Json<'static>,
    ) -> Result<(Fate, Vec<String>, bool), String> {
        let is_running = subject.bound_to.is_some();
        let try_with = |policies, pod| world.try_pod(policies, subject, pod, false);
        let mut is_unplaced = false;
        if let (Some(old), true) = (self.against, subject.is_stored_pod()) {
            is_unplaced = is_running && !changes(&try_with(old, pod.clone())?, true).is_empty();
            let place = |pod| Ok(try_with(old, world.defaulted(pod))?.after);
            pod = world.defaulted(placement::unplace(&pod, self.needs.writes_tags, place)?);
        }
        let old = self
            .against
            .map(|old| try_with(old, pod.clone()))
            .transpose()?;
        let mut new = try_with(self.policies, pod)?;
        self.matched.extend(
            new.steps
                .iter()
                .filter(|(_, _, outcome, _)| outcome.is_match())
                .map(|(rule, ..)| rule),
        );

        let was_denied = old.as_ref().is_some_and(|old| old.denial.is_some());
        if let Some((_, why)) = new.denial {
            self.has_effect |= !was_denied;
            return Ok(if was_denied {
                (Fate::Unchanged, Vec::new(), is_unplaced)
            } else {
                (Fate::Denied, vec![why], is_unplaced)
            });
        }
        let mut lines = match old {
            Some(old) => {
                new.before = old.after;
                describe(placement::changes(&new.before, &new.after))
            }
            None => changes(&new, subject.is_stored_pod()),
        };
        is_unplaced |= self.against.is_none() && is_running && !lines.is_empty();
        lines.extend(was_denied.then(|| "no longer denied".to_owned()));
        self.has_effect |= !lines.is_empty();
        let fate = match (
            self.has_a_node(&new.after, subject.bound_to.as_deref()),
            lines.is_empty(),
        ) {
            (false, _) => Fate::NoNode,
            (true, true) => Fate::Unchanged,
            (true, false) => Fate::Changed,
        };
        if fate == Fate::NoNode && !self.has_a_node(&new.before, subject.bound_to.as_deref()) {
            lines.push("it has no node without this policy either".to_owned());
        }
        Ok((fate, lines, is_unplaced))
    }

    fn has_a_node(&mut self, pod: &Json, current: Option<&str>) -> bool {
        if self.nodes.is_empty() {
            return true;
        }
        let constraints = Constraints::of(pod);
        let current = current.and_then(|name| {
            self.nodes
                .binary_search_by_key(&name, |node| fit::name(node))
                .ok()
        });
        if current
            .and_then(|index| self.nodes.get(index))
            .is_some_and(|node| constraints.allow(node))
        {
            return true;
        }
        let [tolerations, selector, name] =
            ["tolerations", "nodeSelector", "nodeName"].map(|field| pod.at(&["spec", field]));
        if self.fits.len() >= MAX_REMEMBERED_FITS {
            self.fits.clear();
        }
        let key = format!("{tolerations}{selector}{name}{}", pod.at(&REQUIRED_TERMS));
        *self
            .fits
            .entry(key)
            .or_insert_with(|| self.nodes.iter().any(|node| constraints.allow(node)))
    }

    fn share(&mut self, text: &str) -> Rc<str> {
        let shared = self.texts.get(text).cloned().unwrap_or_else(|| text.into());
        self.texts.insert(Rc::clone(&shared));
        shared
    }

    pub fn unmatched_rules(&self) -> Vec<&'p Rule> {
        self.policies
            .rules()
            .into_iter()
            .filter(|rule| !rule.is_group() && !self.matched.contains(&rule.number))
            .collect()
    }
}

/// A stored pod that lacks a gate has most likely been released from it.
fn changes(trial: &Trial, is_stored: bool) -> Vec<String> {
    if trial.patch.is_empty() {
        return Vec::new();
    }
    let mut changes = placement::changes(&trial.before, &trial.after);
    changes.retain(|(_, setting)| !(is_stored && setting.place == &GATES));
    describe(changes)
}

fn describe(changes: Vec<(char, placement::Setting)>) -> Vec<String> {
    changes
        .iter()
        .map(|(mark, setting)| format!("{mark} {setting}").replace('\n', "\\n"))
        .collect()
}

impl Fate {
    pub const ALL: [Self; 5] = [
        Self::Changed,
        Self::Denied,
        Self::NoNode,
        Self::Unchanged,
        Self::Finished,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::NoNode => "noNode",
            Self::Changed => "changed",
            Self::Unchanged => "unchanged",
            Self::Finished => "finished",
        }
    }
}
