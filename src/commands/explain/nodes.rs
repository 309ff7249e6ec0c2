//! The part of an explanation that says where the pod can run.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::commands::report::terminal::{Report, Style};
use crate::commands::report::words::counted;
use crate::document::Json;
use crate::engine::receipt::{self, Receipt};
use crate::preview::admission::AdmissionChain;
use crate::preview::headroom::Headroom;
use crate::preview::scheduler::{NodeFilters, PodInfo, Scheduler, Status, pools};
use crate::preview::workload::{Sidecars, Workload};

/// A pod, and all that it is explained with.
#[derive(Clone, Copy)]
pub struct ExplainedPod<'a> {
    /// What the pod is made from.
    pub workload: &'a Workload,
    pub stored: Option<&'a Workload>,
    pub sidecars: &'a Sidecars,
    pub scheduler: &'a Scheduler<'a>,
    pub chain: AdmissionChain<'a>,
}

/// Empty for a pod that is denied.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeVerdict {
    pools: Vec<PoolRow>,
    /// No node fits now, and these may make one.
    launches: Vec<String>,
    /// Set when the pod has no node, and would have one but for podberth.
    cause: Option<String>,
    pub not_judged: Vec<String>,
    /// How many more such pods would run. `None` if nothing that is known limits them.
    pub headroom: Option<usize>,
    /// The count was broken off there, and more may fit.
    headroom_is_at_least: bool,
    /// Those that the scheduler's default profile scores highest, for one more such pod.
    pub best_nodes: Vec<String>,
    #[serde(skip)]
    why_no_node: Option<String>,
}

/// Whether some nodes can take the pod, before and after the policy.
#[derive(Clone, Serialize)]
struct PoolRow {
    name: String,
    nodes: Vec<String>,
    before: bool,
    after: bool,
    reason: Option<String>,
    #[serde(skip)]
    reason_before: Option<String>,
    #[serde(skip)]
    distance: (bool, usize),
}

impl NodeVerdict {
    pub fn of(explained: ExplainedPod, written: &Json<'static>, placed: &Json<'static>) -> Self {
        let ExplainedPod {
            workload,
            stored,
            scheduler,
            ..
        } = explained;
        let [written, placed] =
            [written, placed].map(|pod| explained.sidecars.inject(Cow::Borrowed(pod)));
        let [before, after] =
            [&written, &placed].map(|pod| workload.filters(pod, scheduler.snapshot));
        let PodInfo { nodes, unknown, .. } = PodInfo::incoming(&placed, &after, scheduler);
        let mut verdict = Self {
            not_judged: unknown,
            ..Self::default()
        };
        verdict.not_judged.extend(explained.chain.unknowns(&placed));
        if !scheduler.index.is_known() {
            verdict
                .not_judged
                .push("whether any node can take it, as none is known".to_owned());
            return verdict;
        }
        verdict.pools = PoolRow::all(scheduler, &before, &after);
        if nodes.is_empty() {
            verdict.why_no_node = Some(scheduler.why_no_node(&after).reason);
        }
        let had_a_node = !scheduler.feasible(&before).is_empty();
        if nodes.is_empty() && had_a_node {
            verdict.cause = Some(
                "The policy is the cause: as its owner wrote it, the pod has a node.".to_owned(),
            );
        } else if let Some(stored) = stored
            && had_a_node
            && stored.bound_to.is_none()
            && scheduler
                .feasible(&workload.filters(&stored.pod, scheduler.snapshot))
                .is_empty()
        {
            verdict.cause = Some(earlier_cause(&stored.pod));
        }
        if !nodes.iter().any(|node| scheduler.index.exists(node)) {
            verdict.launches = scheduler.groups_in(nodes.iter());
        }
        verdict
    }

    pub fn set_headroom(&mut self, headroom: Headroom) {
        (self.headroom, self.headroom_is_at_least) = match headroom {
            Headroom::Exactly(pods) => (Some(pods), false),
            Headroom::AtLeast(pods) => (Some(pods), true),
            Headroom::Unbounded => (None, false),
        };
    }

    pub fn has_finding(&self) -> bool {
        self.why_no_node.is_some() || !self.not_judged.is_empty()
    }

    pub fn write(&self, report: &mut Report) {
        if !self.pools.is_empty() {
            self.write_pools(report);
        }
        if let Some(headroom) = self.headroom
            && !self.pools.is_empty()
        {
            let more = counted(headroom, "more such pod");
            let bound = if self.headroom_is_at_least {
                "at least "
            } else {
                ""
            };
            report.wrapped(
                Style::Plain,
                &format!("  Headroom: {bound}{more} would fit beside the pods that are there."),
            );
        }
        if let Some(first) = self.best_nodes.first() {
            let others = match self.best_nodes.len() - 1 {
                0 => String::new(),
                count => format!(
                    ", or to {} with the same score",
                    counted(count, "other node")
                ),
            };
            report.wrapped(
                Style::Plain,
                &format!("  The next would go to {first}{others}."),
            );
        }
        if !self.launches.is_empty() {
            report.wrapped(
                Style::Green,
                &format!(
                    "  No node fits now, and {} may launch one.",
                    self.launches.join(" or ")
                ),
            );
        }
        if let Some(cause) = &self.cause {
            report.wrapped(Style::Red, &format!("  {cause}"));
        }
        for reason in &self.not_judged {
            report.wrapped(Style::Yellow, &format!("  Not judged: {reason}."));
        }
    }

    fn write_pools(&self, report: &mut Report) {
        let count = |is_counted: fn(&PoolRow) -> bool| {
            self.pools
                .iter()
                .filter(|it| is_counted(it))
                .map(|it| it.nodes.len())
                .sum::<usize>()
        };
        let all = count(|_| true);
        let before = count(|it| it.before);
        let after = count(|it| it.after);
        // Pools that are ruled out for one reason take one line.
        let mut folded: Vec<(PoolRow, usize)> = Vec::new();
        for pool in &self.pools {
            match folded.iter_mut().find(|(it, _)| {
                !pool.after && (&it.reason, it.before) == (&pool.reason, pool.before)
            }) {
                Some((row, pools)) => {
                    row.nodes.extend_from_slice(&pool.nodes);
                    *pools += 1;
                }
                None => folded.push((pool.clone(), 1)),
            }
        }
        folded.sort_by_key(|(row, _)| row.distance);
        let mut rows = vec![(
            Style::Dim,
            ["POOL", "NODES", "BEFORE", "AFTER", "WHY NOT"]
                .map(str::to_owned)
                .to_vec(),
        )];
        rows.extend(folded.iter().map(|(row, pools)| row.cells(*pools)));
        report.heading(&format!(
            "Nodes: {after} of {all} can take it, {before} before the policy"
        ));
        if let Some(why) = &self.why_no_node {
            report.wrapped(Style::Red, &format!("  why: {why}"));
        }
        report.table(&rows);
    }
}

/// For a stored pod that has no node, though a new one would.
fn earlier_cause(pod: &Json) -> String {
    let tree = receipt::find(pod).unwrap_or_default();
    let receipt = Receipt::of(&tree);
    let rules: Vec<&str> = receipt.rules.iter().map(|entry| entry.rule).collect();
    if rules.is_empty() {
        return "As it is stored, the pod has no node. A new one would have: delete this one."
            .to_owned();
    }
    format!(
        "The policy that placed it is the cause (digest {}: {}). A new pod would have a node: delete this one.",
        receipt.policy,
        rules.join(", ")
    )
}

impl PoolRow {
    /// Nodes that look the same to the pod share a row. Those that can take it come first.
    fn all(scheduler: &Scheduler, before: &NodeFilters, after: &NodeFilters) -> Vec<Self> {
        let keys = &before.selected_keys() | &after.selected_keys();
        let mut rows: BTreeMap<_, Self> = BTreeMap::new();
        for name in scheduler.snapshot.nodes.keys() {
            let Some(info) = scheduler
                .index
                .find(name)
                .and_then(|id| scheduler.index.nodes.get(id))
            else {
                continue;
            };
            let [reason_before, reason] =
                [before, after].map(|filters| match filters.status(info) {
                    Status::No(reason) => Some(reason.to_string()),
                    Status::Fits | Status::Unknown(_) => None,
                });
            let pool = pools::name_of(info.node, &keys);
            let row = rows
                .entry((reason.clone(), pool.clone(), reason_before.clone()))
                .or_insert(Self {
                    name: pool,
                    nodes: Vec::new(),
                    before: reason_before.is_none(),
                    after: reason.is_none(),
                    reason,
                    reason_before,
                    distance: (true, usize::MAX),
                });
            row.nodes.push(name.clone());
            row.distance = row.distance.min(after.distance(info));
        }
        rows.into_values().collect()
    }

    /// `pools` is how many it stands for.
    fn cells(&self, pools: usize) -> (Style, Vec<String>) {
        let name = if pools > 1 {
            format!("{} and {} more", self.name, pools - 1)
        } else {
            self.name.clone()
        };
        let nodes = match &*self.nodes {
            [first, _, _, ..] => format!("{first} and {} more", self.nodes.len() - 1),
            few => few.join(", "),
        };
        let why = match (&self.reason, &self.reason_before) {
            (Some(why), _) => why.clone(),
            (None, Some(why)) => format!("(before: {why})"),
            (None, None) => String::new(),
        };
        let [before, after] =
            [self.before, self.after].map(|fits| if fits { "yes" } else { "no" }.to_owned());
        (
            if self.after {
                Style::Green
            } else {
                Style::Plain
            },
            vec![name, nodes, before, after, why],
        )
    }
}
