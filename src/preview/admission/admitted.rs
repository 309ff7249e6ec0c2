//! What reports need to know of a pod that has been through admission.

use std::borrow::Cow;

use super::dry_run::Admitted;
use crate::document::Json;
use crate::kube::admission::patch::{self, Change, Draft, Segment, child};
use crate::kube::pod::field::PodField;
use crate::preview::workload::Workload;
use crate::split::{self, ResolvedSplit};

impl Admitted {
    /// The split at whose gate it waits.
    pub fn pending_split(&self) -> Option<&ResolvedSplit> {
        if self.denial.is_none() && split::is_gated(&self.after) {
            self.split.as_ref()
        } else {
            None
        }
    }

    /// The pod as the scheduler will see it: if it waits for a pool, then in this one, or else the first.
    pub fn released(&self, pool: Option<&str>) -> Cow<'_, Json<'static>> {
        let Some(resolved) = self.pending_split() else {
            return Cow::Borrowed(&self.after);
        };
        let open = resolved.open_to(&self.after);
        let pool = pool
            .and_then(|name| resolved.find(name))
            .filter(|pool| open.contains(pool));
        Cow::Owned(resolved.placed(&self.after, pool.or(open.first().copied()).unwrap_or(0)))
    }

    /// As the replacement of a stored pod. With no pool given, it stays in that pod's.
    pub fn released_for(&self, stored: &Json, pool: Option<&str>) -> Cow<'_, Json<'static>> {
        if pool.is_none() || pool == split::pool_of(stored) {
            self.released_like(stored)
        } else {
            self.released(pool)
        }
    }

    /// The same in the pool of a stored pod, and with all that this one has gained by falling back.
    pub fn released_like(&self, stored: &Json) -> Cow<'_, Json<'static>> {
        let label = split::pool_of(stored);
        let Some(split) = self.split.as_ref().filter(|_| self.denial.is_none()) else {
            return self.released(label);
        };
        let pool = label.and_then(|name| split.find(name));
        let Some((first, last)) =
            pool.and_then(|pool| Some((split.first_pool_of(stored, pool)?, pool)))
        else {
            return self.released(label);
        };
        let mut pod = self.released(Some(split.name(first)));
        if split::pool_of(&pod) == Some(split.name(first)) {
            for later in split.by_toleration_from(first).skip(1) {
                if later == last || split.is_tolerated(stored, later) {
                    pod = Cow::Owned(split.tolerating(&pod, later));
                }
                if later == last {
                    break;
                }
            }
        }
        pod
    }

    /// How so many pods like it are shared out. Pools that get none yet are there too.
    pub fn shares(&self, count: usize) -> Vec<(Option<&str>, usize)> {
        let Some(resolved) = self.pending_split() else {
            let pool = if self.split.is_some() {
                split::pool_of(&self.after)
            } else {
                None
            };
            return vec![(pool, count)];
        };
        let counts = resolved.counts(&self.after, count);
        resolved
            .open_to(&self.after)
            .into_iter()
            .map(|pool| {
                (
                    Some(resolved.name(pool)),
                    counts.get(pool).copied().unwrap_or(0),
                )
            })
            .collect()
    }

    /// The numbers of the rules whose conditions held.
    pub fn matched_rules(&self) -> impl Iterator<Item = usize> {
        self.steps
            .iter()
            .filter(|step| step.outcome.is_match())
            .map(|step| step.rule)
    }

    /// Makes the policy's edits, and none of Kubernetes' own, to the pod or template at `root`.
    pub fn carry_edits(&self, workload: &Workload, draft: &mut Draft, root: &[Segment<'static>]) {
        let below = |path: &[Segment<'static>]| [root, path].concat();
        let list = patch::path(PodField::Tolerations.path());
        let mut placed = self.before.clone();
        for operation in &self.patch {
            operation.apply(&mut placed);
            if operation.path.starts_with(&list) {
                continue;
            }
            match &operation.change {
                Change::Add(value) | Change::Replace(value) => {
                    draft.set(below(&operation.path), value.clone())
                }
                Change::Remove => draft.remove(below(&operation.path)),
            }
        }
        // The defaults sit between the pod's own tolerations and the new ones, so indexes do not
        // carry over.
        let [own, defaulted, placed] = [&workload.written, &self.before, &placed]
            .map(|pod| pod.at(PodField::Tolerations.path()).items());
        let mut gained = placed
            .iter()
            .filter(|it| !defaulted.contains(it))
            .peekable();
        let mut lost = Vec::new();
        for (index, toleration) in own.iter().enumerate() {
            if placed.contains(toleration) || !defaulted.contains(toleration) {
                continue;
            }
            match gained.next_if(|new| placed.get(index) == Some(new)) {
                Some(new) => draft.set(child(below(&list), Segment::Index(index)), new.clone()),
                None => lost.push(index),
            }
        }
        for index in lost.iter().rev() {
            draft.remove(child(below(&list), Segment::Index(*index)));
        }
        if !own.is_empty() && lost.len() == own.len() {
            draft.remove(below(&list));
        }
        for toleration in gained {
            draft.append(below(&list), toleration.clone());
        }
    }

    /// The workload's pod or template as written, with the policy's edits.
    pub fn placed(&self, workload: &Workload) -> Json<'static> {
        let mut draft = Draft::new(&workload.written);
        self.carry_edits(workload, &mut draft, &[]);
        draft.current().owned()
    }
}
