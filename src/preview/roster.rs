//! The workloads of a cluster, kept small, and which of their pods have been seen.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::latest::Latest;
use super::subject::Subject;
use crate::document::View;
use crate::kube::controller::{self, Member};
use crate::kube::kind::Workload;
use crate::kube::meta::{LAST_APPLIED, OBJECT};
use crate::kube::owner::OwnerReference;

/// By namespace, kind and name.
pub struct Roster {
    view: View,
    pod_view: View,
    entries: BTreeMap<(String, String, String), RosterEntry>,
    /// The workload that was last made from its text.
    latest: Latest<Rc<str>, Subject>,
}

/// One workload.
#[derive(Default)]
struct RosterEntry {
    /// As JSON text, which is a tenth of a tree.
    object: Option<(Workload, Rc<str>)>,
    seen: Seen,
}

/// A workload's stored pods.
#[derive(Default)]
pub struct Seen {
    pub pods: usize,
    /// By ordinal, node or pool.
    by_key: HashMap<Box<str>, usize>,
}

impl Seen {
    pub fn count(&self, member: Member, pool: Option<&str>) -> usize {
        key_of(member, pool).map_or(self.pods, |key| {
            self.by_key.get(&*key).copied().unwrap_or(0)
        })
    }
}

fn key_of(member: Member, pool: Option<&str>) -> Option<Box<str>> {
    member
        .ordinal
        .map(|ordinal| ordinal.to_string().into())
        .or(member.node.or(pool).map(Box::from))
}

impl Roster {
    /// `pod` is what is read of a pod.
    pub fn new(pod: &View) -> Self {
        let mut view = OBJECT.clone();
        view.widen(controller::view());
        Self {
            view,
            pod_view: pod.clone(),
            entries: BTreeMap::new(),
            latest: Latest::default(),
        }
    }

    pub fn enrol(&mut self, workload: &Subject) {
        let Some((kind, object)) = workload.object() else {
            return;
        };
        // Its pods go by the workload above it.
        let is_a_revision = OwnerReference::all_of(object).iter().any(|owner| {
            matches!(
                owner.workload(),
                Some(Workload::Deployment | Workload::Rollout)
            )
        });
        if is_a_revision || workload.is_finished {
            return;
        }
        let mut kept = self.view.keep(object);
        kept.set_at(kind.template_path(), self.pod_view.keep(&workload.written));
        if let Some(annotations) = kept.at_mut(&["metadata", "annotations"]) {
            annotations.take(LAST_APPLIED);
        }
        self.entry(workload).object = Some((kind, kept.to_string().into()));
    }

    /// The workload of a stored pod, and how many of its pods have come before.
    pub fn workload_of(&mut self, pod: &Subject) -> (Option<Rc<Subject>>, usize) {
        let entry = self.entry(pod);
        let earlier = entry.seen.pods;
        let Some((kind, text)) = entry.object.clone() else {
            return (None, earlier);
        };
        if let Some(workload) = self.latest.recall(|last| Rc::ptr_eq(last, &text)) {
            return (Some(workload), earlier);
        }
        let workload = revive(kind, &text, &pod.namespace);
        (workload.map(|it| self.latest.keep(text, it)), earlier)
    }

    pub fn record(&mut self, pod: &Subject, pool: Option<&str>) {
        let seen = &mut self.entry(pod).seen;
        seen.pods += 1;
        if let Some(key) = key_of(Member::of(&pod.pod), pool) {
            *seen.by_key.entry(key).or_default() += 1;
        }
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (Subject, Seen)> + use<> {
        std::mem::take(&mut self.entries)
            .into_iter()
            .filter_map(|((namespace, ..), entry)| {
                let (kind, text) = entry.object?;
                Some((revive(kind, &text, &namespace)?, entry.seen))
            })
    }

    fn entry(&mut self, subject: &Subject) -> &mut RosterEntry {
        self.entries
            .entry((
                subject.namespace.clone(),
                subject.kind.clone(),
                subject.name.clone(),
            ))
            .or_default()
    }
}

fn revive(kind: Workload, text: &str, namespace: &str) -> Option<Subject> {
    let object = View::Whole.read(text).ok()?.owned();
    let template = object.at(kind.template_path()).clone();
    Some(Subject::of_workload(kind, object, template, namespace))
}
