//! What becomes of many pods, by workload. Pods are not kept.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use serde::Serialize;

use super::subject::Subject;

/// Each pod has one: the first that applies.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Denied,
    NoNode,
    Changed,
    #[default]
    Unchanged,
    Finished,
}

/// What becomes of some of a workload's pods.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub namespace: Rc<str>,
    pub kind: Rc<str>,
    pub name: Box<str>,
    pub story: Rc<Story>,
}

/// All that is said of them. Thousands of workloads share a few.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Story {
    #[serde(rename = "outcome")]
    pub fate: Fate,
    pub details: Vec<String>,
    /// Why they have no node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// No node fits now, and these may make one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub launches: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub audited: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// How the whole workload is shared between pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<String>,
    /// With neither a template nor a receipt, the pod stood in for what its owner wrote.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub guessed: bool,
}

/// A number of pods.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Count {
    pub pods: usize,
    /// Those of them that are on a node without what the policy in force asks for.
    pub unplaced: usize,
    /// Those on a node that would no longer do.
    pub must_move: usize,
}

/// The findings so far.
#[derive(Default)]
pub struct Tally {
    pub findings: BTreeMap<Finding, Count>,
    pub totals: BTreeMap<Fate, Count>,
    texts: HashSet<Rc<str>>,
    stories: HashSet<Rc<Story>>,
}

impl Story {
    pub fn is_worth_telling(&self) -> bool {
        self.fate != Fate::Unchanged
            || [&self.launches, &self.audited, &self.warnings]
                .iter()
                .any(|lines| !lines.is_empty())
    }
}

impl Count {
    pub fn of(pods: usize) -> Self {
        Self {
            pods,
            ..Self::default()
        }
    }

    pub fn add(&mut self, other: Self) {
        self.pods = self.pods.saturating_add(other.pods);
        self.unplaced += other.unplaced;
        self.must_move += other.must_move;
    }
}

impl Tally {
    pub fn add(&mut self, subject: &Subject, story: Story, count: Count) {
        self.totals.entry(story.fate).or_default().add(count);
        if !story.is_worth_telling() && count.unplaced + count.must_move == 0 {
            return;
        }
        let story = self
            .stories
            .get(&story)
            .cloned()
            .unwrap_or_else(|| story.into());
        self.stories.insert(Rc::clone(&story));
        let finding = Finding {
            namespace: self.share(&subject.namespace),
            kind: self.share(&subject.kind),
            name: subject.name.as_str().into(),
            story,
        };
        self.findings.entry(finding).or_default().add(count);
    }

    /// Even for a workload that has no pod just now.
    pub fn has(&self, fate: Fate) -> bool {
        self.totals.contains_key(&fate)
    }

    pub fn total(&self) -> Count {
        let mut all = Count::default();
        for count in self.totals.values() {
            all.add(*count);
        }
        all
    }

    fn share(&mut self, text: &str) -> Rc<str> {
        let shared = self.texts.get(text).cloned().unwrap_or_else(|| text.into());
        self.texts.insert(Rc::clone(&shared));
        shared
    }
}
