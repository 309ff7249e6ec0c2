//! The part of an explanation that says where the pod can run.

use serde::Serialize;

use super::output::counted;
use super::terminal::{Report, Style};
use crate::document::Json;
use crate::kube::receipt::{self, Receipt};
use crate::policy::PolicySet;
use crate::preview::fleet::Fleet;
use crate::preview::subject::Subject;
use crate::preview::world::World;
use crate::preview::{pools, unjudged};

/// All that one pod is explained with.
#[derive(Clone, Copy)]
pub struct Scene<'s> {
    /// What the pod is made from.
    pub subject: &'s Subject,
    pub stored: Option<&'s Subject>,
    pub world: &'s World,
    pub fleet: &'s Fleet,
    pub policies: &'s PolicySet,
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
}

impl NodeVerdict {
    pub fn of(
        Scene {
            subject,
            stored,
            world,
            fleet,
            ..
        }: Scene,
        written: &Json,
        placed: &Json,
    ) -> Self {
        let [before, after] = [written, placed].map(|pod| world.constraints(subject, pod));
        let mut verdict = Self {
            not_judged: unjudged::of_pod(placed, &after, &world.cluster.objects),
            ..Self::default()
        };
        if !fleet.is_known() {
            verdict
                .not_judged
                .push("whether any node can take it, as none is known".to_owned());
            return verdict;
        }
        for pool in pools::of(&world.nodes(), &before, &after) {
            verdict.pools.push(PoolRow {
                name: pool.name,
                nodes: pool.nodes.into_iter().map(str::to_owned).collect(),
                before: pool.before.is_none(),
                after: pool.after.is_none(),
                reason: pool.after,
                reason_before: pool.before,
            });
        }
        let (outlook, had_a_node) = (fleet.outlook(&after), !fleet.outlook(&before).is_nowhere());
        if outlook.is_nowhere() && had_a_node {
            verdict.cause = Some(
                "The policy is the cause: as its owner wrote it, the pod has a node.".to_owned(),
            );
        } else if let Some(stored) = stored.filter(|it| had_a_node && it.bound_to.is_none())
            && fleet
                .outlook(&world.constraints(subject, &stored.pod))
                .is_nowhere()
        {
            verdict.cause = Some(earlier_cause(&stored.pod));
        }
        if outlook.pools.is_empty() {
            verdict.launches = outlook.launches;
        }
        verdict
    }

    pub fn write(&self, report: &mut Report) {
        if !self.pools.is_empty() {
            self.write_pools(report);
        }
        if !self.launches.is_empty() {
            report.line(
                Style::Green,
                &format!(
                    "  No node fits now, and {} may launch one.",
                    self.launches.join(" or ")
                ),
            );
        }
        if let Some(cause) = &self.cause {
            report.line(Style::Red, &format!("  {cause}"));
        }
        for reason in &self.not_judged {
            report.line(Style::Yellow, &format!("  Not judged: {reason}."));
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
        let (all, before, after) = (count(|_| true), count(|it| it.before), count(|it| it.after));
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
        report.table(&rows);
        report.line(
            Style::Dim,
            &format!(
                "  Judged on {} as the scheduler does, short of free room and other pods.",
                counted(all, "node")
            ),
        );
    }
}

/// For a stored pod that has no node, though a new one would.
fn earlier_cause(pod: &Json) -> String {
    let tree = receipt::find(pod).unwrap_or_default();
    let receipt = Receipt::of(&tree);
    let rules: Vec<&str> = receipt.rules.iter().map(|credit| credit.rule).collect();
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
