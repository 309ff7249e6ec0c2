//! Plays the loss and the drain of every node, the loss of every zone and of all spot nodes, and every autoscaler at its most.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde::Serialize;

use super::bearing::Bearing;
use super::context::PolicySets;
use super::plan::{self, Prepared};
use super::pool_load::PoolLoads;
use super::question::{Question, Scale, Scenario};
use super::simulation::Simulation;
use super::spare::{self, PoolSpare};
use super::verdict::{Played, ScenarioKind};
use crate::preview::PreviewError;
use crate::preview::scheduler::{NodeId, Scheduler};
use crate::preview::snapshot::Unjudged;
use crate::preview::snapshot::node::ClusterNode;
use crate::system::parallel;
use crate::system::progress::Progress;
use crate::system::threads::lock;

/// All that `resilience` finds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resilience<'s> {
    pub scenarios: Vec<Played<'s>>,
    pub pools: Vec<PoolSpare>,
    pub not_judged: BTreeSet<Unjudged>,
    #[serde(skip)]
    pub nodes: Vec<NodeLoad<'s>>,
}

/// One node, for a map of them.
pub struct NodeLoad<'s> {
    pub node: &'s ClusterNode,
    /// Its position among the pools.
    pub pool: usize,
    pub load: f64,
}

/// One piece of work for a thread.
enum Job {
    Play(ScenarioKind, String, Scenario),
    Spare(String, Vec<NodeId>),
}

/// What comes of it.
enum Done<'s> {
    Played(Played<'s>),
    Spare(PoolSpare, Vec<(NodeId, f64)>),
}

pub fn judge<'s>(
    scheduler: &'s Scheduler<'s>,
    sets: PolicySets<'s>,
    question: &Question,
    kinds: &[ScenarioKind],
) -> Result<Resilience<'s>, PreviewError> {
    let snapshot = scheduler.snapshot;
    let mut found = play_with_nodes(scheduler, sets, question, kinds)?;
    let mut autoscaled = snapshot.autoscalers.keys();
    if kinds.contains(&ScenarioKind::Scale)
        && autoscaled.any(|it| snapshot.workloads.entries.contains_key(it))
    {
        let question = Question {
            scale: vec![Scale::AutoscalersAtMost],
            ..question.clone()
        };
        found.scenarios.push(Played::of_plan(
            ScenarioKind::Scale,
            "hpa-max",
            plan::plan(scheduler, sets, &question)?,
        ));
    }
    let bearing = Bearing {
        makes_pods: true,
        lacks_nodes: found
            .scenarios
            .iter()
            .any(|it| !it.stranded.is_empty() || !it.at_risk.is_empty()),
        evicts: true,
        reads_autoscalers: kinds.contains(&ScenarioKind::Scale),
        heeds_others: false,
    };
    found.not_judged = snapshot.not_judged(|kind| bearing.includes(kind, snapshot));
    let is_in_doubt = !found.not_judged.is_empty();
    for played in &mut found.scenarios {
        played.settle(is_in_doubt);
        found.not_judged.append(&mut played.unjudged);
    }
    found
        .scenarios
        .sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
    Ok(found)
}

fn play_with_nodes<'s>(
    scheduler: &'s Scheduler<'s>,
    sets: PolicySets<'s>,
    question: &Question,
    kinds: &[ScenarioKind],
) -> Result<Resilience<'s>, PreviewError> {
    let Prepared {
        workloads,
        quotas_after,
        ..
    } = plan::prepare(
        scheduler,
        sets,
        question,
        &(0..scheduler.index.existing).collect(),
    )?;
    let simulation = Simulation::new(scheduler, &workloads, &quotas_after);
    let mut loads = PoolLoads::default();
    let pool_of = loads.add_nodes(scheduler, sets.policies, &BTreeSet::new(), question);
    let mut members = vec![Vec::new(); loads.pools.len()];
    for (node, pool) in pool_of.iter().enumerate() {
        if let Some(members) = members.get_mut(*pool) {
            members.push(node);
        }
    }
    // The longest come first, so that no thread is left with one at the end.
    let mut jobs: Vec<Job> = loads
        .pools
        .into_iter()
        .zip(members)
        .map(|(pool, nodes)| Job::Spare(pool.name, nodes))
        .collect();
    jobs.extend(
        scenarios(scheduler, question)
            .into_iter()
            .filter(|(kind, ..)| kinds.contains(kind))
            .map(|(kind, name, it)| Job::Play(kind, name, it)),
    );
    let progress = Mutex::new(Progress::new("Played", "scenarios"));
    let begin = || {
        let mut cluster = simulation.cluster();
        simulation.delete_old_pods(&mut cluster);
        cluster
    };
    let done = parallel::map_with(&jobs, begin, |cluster, job| {
        lock(&progress).advance();
        match job {
            Job::Play(kind, name, scenario) => Done::Played(Played::of_findings(
                *kind,
                name,
                simulation.play(cluster, scenario),
                &simulation,
            )),
            Job::Spare(name, nodes) => Done::Spare(
                simulation.spare(cluster, name, nodes),
                nodes
                    .iter()
                    .map(|it| (*it, spare::load_of(cluster, *it)))
                    .collect(),
            ),
        }
    });
    let mut found = Resilience {
        scenarios: Vec::new(),
        pools: Vec::new(),
        not_judged: BTreeSet::new(),
        nodes: Vec::new(),
    };
    for done in done {
        match done {
            Done::Played(played) => found.scenarios.push(played),
            Done::Spare(spare, loads) => {
                let pool = found.pools.len();
                found
                    .nodes
                    .extend(loads.into_iter().filter_map(|(id, load)| {
                        Some(NodeLoad {
                            node: scheduler.index.node(id)?,
                            pool,
                            load,
                        })
                    }));
                found.pools.push(spare);
            }
        }
    }
    Ok(found)
}

fn scenarios(scheduler: &Scheduler, question: &Question) -> Vec<(ScenarioKind, String, Scenario)> {
    let index = &scheduler.index;
    let nodes = || (0..index.existing).filter_map(|id| Some((id, index.node(id)?)));
    let loss = |nodes: Vec<NodeId>, is_gone: &dyn Fn(&ClusterNode) -> bool| {
        let mut scenario = Scenario::default();
        scenario.lose(nodes, question, scheduler);
        scenario.closed_templates.extend(
            (index.existing..index.nodes.len()).filter(|it| index.node(*it).is_some_and(is_gone)),
        );
        scenario
    };
    let mut all = Vec::new();
    let mut zones: BTreeMap<&str, Vec<NodeId>> = BTreeMap::new();
    for (id, zone) in nodes().filter_map(|(id, node)| Some((id, node.zone()?))) {
        zones.entry(zone).or_default().push(id);
    }
    let has_several = zones.len() > 1;
    for (zone, ids) in zones.into_iter().filter(|_| has_several) {
        all.push((
            ScenarioKind::Zone,
            zone.to_owned(),
            loss(ids, &|it| it.zone().is_none_or(|own| own == zone)),
        ));
    }
    let spot: Vec<NodeId> = nodes()
        .filter(|(_, node)| question.is_spot(node))
        .map(|(id, _)| id)
        .collect();
    if !spot.is_empty() {
        all.push((
            ScenarioKind::Spot,
            "spot".to_owned(),
            loss(spot, &|it| question.is_spot(it)),
        ));
    }
    for (id, node) in nodes() {
        let mut lost = Scenario::default();
        lost.lose([id], question, scheduler);
        all.push((ScenarioKind::Node, node.name().to_owned(), lost));
        all.push((
            ScenarioKind::Drain,
            node.name().to_owned(),
            Scenario {
                drained: BTreeSet::from([id]),
                ..Scenario::default()
            },
        ));
    }
    all
}
