//! The verdict for each kind of scenario, and then the few causes behind the failures.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::commands::plan::wording::{self, first_few};
use crate::commands::report::document::{Block, Document, Entry, MapNode, MapRow};
use crate::commands::report::terminal::Style;
use crate::commands::report::words::counted;
use crate::preview::scenario::NodesNeeded;
use crate::preview::scenario::resilience::Resilience;
use crate::preview::scenario::spare::PoolSpare;
use crate::preview::scenario::verdict::{Played, ScenarioKind, Stranded, Verdict};
use crate::preview::scheduler::Cause;

const MAX_NAMED: usize = 3;

/// All that one cause does, over every scenario.
#[derive(Default)]
struct Effects<'f> {
    objects: BTreeSet<String>,
    scenarios: BTreeMap<ScenarioKind, BTreeSet<&'f str>>,
    is_certain: bool,
    /// From the scenario in which it strands most pods: its rank, the example, and the cure.
    worst: (usize, String, String),
}

pub fn of(found: &Resilience, is_full: bool) -> Document {
    let most = if is_full { usize::MAX } else { MAX_NAMED };
    let failing = found
        .scenarios
        .iter()
        .filter(|it| it.verdict.is_finding())
        .count();
    let worst = found
        .scenarios
        .iter()
        .map(|it| it.verdict)
        .min()
        .unwrap_or(Verdict::Ok);
    let is_well = failing == 0 && found.not_judged.is_empty();
    let headline = match worst {
        Verdict::Down | Verdict::Blocked | Verdict::Degraded => "Not safe",
        Verdict::AtRisk => "At risk",
        Verdict::NotJudged | Verdict::Launches | Verdict::Ok if !is_well => "Not all was judged",
        Verdict::NotJudged | Verdict::Launches | Verdict::Ok => "All is well",
    };
    let named = |pick: fn(&Played) -> Vec<String>| {
        let names: BTreeSet<String> = found
            .scenarios
            .iter()
            .filter(|it| it.kind == ScenarioKind::Node)
            .flat_map(pick)
            .collect();
        Vec::from_iter(
            (!names.is_empty()).then(|| first_few(names.into_iter().collect(), most).join(", ")),
        )
    };
    let mut pools = vec![(
        Style::Dim,
        ["POOL", "NODES", "SPARE"].map(str::to_owned).to_vec(),
    )];
    pools.extend(found.pools.iter().map(|it| {
        (
            Style::Plain,
            vec![it.name.clone(), it.nodes.to_string(), it.spare.to_string()],
        )
    }));
    let kept = found
        .pools
        .iter()
        .flat_map(|it| &it.kept_by)
        .map(|it| format!("{}: {}: {}", it.node, it.object, it.reason));
    let blocks = vec![
        Block::Table("Verdicts", verdicts(found)),
        Block::Entries("Cause", causes(found, most)),
        Block::Map("Nodes", map(found)),
        Block::List(
            "Not judged",
            first_few(wording::unjudged(&found.not_judged), most.saturating_mul(2)),
        ),
        Block::List(
            "One node's loss leaves these with no ready pod for a while",
            named(|it| it.interrupted.iter().map(ToString::to_string).collect()),
        ),
        Block::Table("Nodes that could go, with every pod still running", pools),
        Block::List(
            "What keeps an autoscaler from removing the emptiest nodes",
            first_few(kept.collect(), most.saturating_mul(2)),
        ),
    ];
    let verdict = format!(
        "{headline}. Of {} on {}, {failing} {} a finding",
        counted(found.scenarios.len(), "scenario"),
        counted(found.nodes.len(), "node"),
        if failing == 1 { "has" } else { "have" }
    );
    Document {
        command: "resilience",
        verdict,
        is_well,
        blocks,
    }
}

fn verdicts(found: &Resilience) -> Vec<(Style, Vec<String>)> {
    let mut rows = vec![(
        Style::Dim,
        ["IF", "VERDICT", "SCENARIOS"].map(str::to_owned).to_vec(),
    )];
    for played in found.scenarios.chunk_by(|a, b| a.kind == b.kind) {
        let Some(worst) = played.iter().min_by_key(|it| it.verdict) else {
            continue;
        };
        let question = match worst.kind {
            ScenarioKind::Node => "one node is lost",
            ScenarioKind::Zone => "one zone is lost",
            ScenarioKind::Spot => "all spot nodes are lost",
            ScenarioKind::Drain => "one node is drained",
            ScenarioKind::Scale => "every HPA is at its most",
        };
        let counts = Verdict::NAMED.map(|(name, verdict)| {
            (
                played.iter().filter(|it| it.verdict == verdict).count(),
                name,
            )
        });
        let counts: Vec<String> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, name)| format!("{count} {name}"))
            .collect();
        let style = match worst.verdict {
            Verdict::Down | Verdict::Blocked => Style::Red,
            Verdict::Degraded | Verdict::AtRisk | Verdict::NotJudged => Style::Yellow,
            Verdict::Launches | Verdict::Ok => Style::Green,
        };
        rows.push((
            style,
            vec![
                question.to_owned(),
                worst.verdict.name().to_owned(),
                counts.join(", "),
            ],
        ));
    }
    rows
}

fn causes(found: &Resilience, most: usize) -> Vec<Entry> {
    let mut all: BTreeMap<&str, Effects> = BTreeMap::new();
    for played in &found.scenarios {
        for problem in &played.blocked {
            let (title, cure) = match problem.object.split(' ').next() {
                Some("Node") => (
                    "A dead node cannot be drained",
                    "delete the Node once its machine is off",
                ),
                Some("PodDisruptionBudget") => (
                    "A disruption budget blocks a drain",
                    "let the budget allow one disruption, add a replica, or see that its pods can come back",
                ),
                _ => (
                    "Two budgets cover one pod",
                    "narrow their selectors, so that each pod has one budget",
                ),
            };
            let example = format!("{}: {}", problem.object, problem.reason);
            all.entry(title).or_default().add(
                played,
                problem.object.clone(),
                true,
                (1, example, cure.to_owned()),
            );
        }
        for (list, is_certain) in [(&played.stranded, true), (&played.at_risk, false)] {
            for stranded in list {
                let pods = list
                    .iter()
                    .take(200)
                    .filter(|it| it.cause == stranded.cause)
                    .map(|it| it.pods)
                    .sum::<usize>();
                // Of equals, a zone's cure is the more likely to serve for the others too.
                let pods = 2 * pods + usize::from(played.kind == ScenarioKind::Zone);
                let effects = all.entry(title(stranded)).or_default();
                let mut worst = Default::default();
                if (is_certain, pods) > (effects.is_certain, effects.worst.0) {
                    worst = (
                        pods,
                        format!("{}: {}", stranded.workload, stranded.reason),
                        cure(played, stranded),
                    );
                }
                effects.add(played, stranded.workload.to_string(), is_certain, worst);
            }
        }
    }
    let mut all: Vec<_> = all.into_iter().collect();
    all.sort_by_key(|(_, it)| (!it.is_certain, std::cmp::Reverse(it.objects.len())));
    all.into_iter()
        .map(|(title, effects)| effects.entry(title, most))
        .collect()
}

fn title(stranded: &Stranded) -> &'static str {
    match (stranded.cause, &*stranded.workload.kind) {
        (Cause::Room | Cause::Size, _) => "Too little room",
        (Cause::Spread, _) => "A hard topology spread",
        (Cause::Volume, _) => "A volume that cannot follow its pod",
        (Cause::Affinity, _) => "Pod affinity or anti-affinity",
        (Cause::Device, _) => "Too few devices",
        (Cause::Port, _) => "A host port",
        (Cause::Selector | Cause::Taint, _) => "No other node that the pod may use",
        (Cause::Denied, _) => "Admission refuses the new pod",
        (Cause::Quota, _) => "A quota",
        (Cause::Controller, "Job") => "A Job fails when it loses a pod",
        (Cause::Controller, _) => "Nothing makes the pod again",
        (Cause::Node | Cause::Starting, _) => "A node on which the pod cannot start",
        (Cause::Stale | Cause::Gate | Cause::Scheduler | Cause::Unknown, _) => "Another cause",
    }
}

/// The number of nodes is for all the pods of one scenario.
fn cure(played: &Played, stranded: &Stranded) -> String {
    if stranded.advice == NodesNeeded::advice(&played.nodes_needed) {
        let names = BTreeSet::from([&*played.name]);
        return format!(
            "for {}, {}",
            occasion(played.kind, names, 1),
            stranded.advice
        );
    }
    stranded.advice.clone()
}

/// `the loss of 3 nodes`.
fn occasion(kind: ScenarioKind, names: BTreeSet<&str>, most: usize) -> String {
    let which = match names.first() {
        Some(name) if names.len() == 1 && kind == ScenarioKind::Zone => format!("zone {name}"),
        Some(name) if names.len() == 1 => (*name).to_owned(),
        _ if most == usize::MAX => Vec::from_iter(names).join(", "),
        _ => counted(
            names.len(),
            if kind == ScenarioKind::Zone {
                "zone"
            } else {
                "node"
            },
        ),
    };
    match kind {
        ScenarioKind::Node | ScenarioKind::Zone | ScenarioKind::Spot => {
            format!("the loss of {which}")
        }
        ScenarioKind::Drain => format!("the drain of {which}"),
        ScenarioKind::Scale => "every HPA at its most".to_owned(),
    }
}

impl<'f> Effects<'f> {
    fn add(
        &mut self,
        played: &'f Played,
        object: String,
        is_certain: bool,
        worst: (usize, String, String),
    ) {
        if (is_certain, worst.0) > (self.is_certain, self.worst.0) {
            self.worst = worst;
        }
        self.is_certain |= is_certain;
        self.objects.insert(object);
        self.scenarios
            .entry(played.kind)
            .or_default()
            .insert(&played.name);
    }

    fn entry(self, title: &str, most: usize) -> Entry {
        let (_, example, cure) = self.worst;
        let scenarios: usize = self.scenarios.values().map(BTreeSet::len).sum();
        let mut lines = vec![format!(
            "what: {}",
            first_few(self.objects.into_iter().collect(), most).join(", ")
        )];
        let mut when = Vec::new();
        for (kind, names) in self.scenarios {
            when.push(occasion(kind, names, most));
        }
        lines.extend([
            format!("when: {}", when.join("; ")),
            format!("example: {example}"),
            format!("cure: {cure}"),
        ]);
        let result = format!(
            "{}in {}",
            if self.is_certain { "" } else { "a risk " },
            counted(scenarios, "scenario")
        );
        Entry {
            subjects: vec![(title.to_owned(), result)],
            lines,
            is_trouble: self.is_certain,
        }
    }
}

fn map(found: &Resilience) -> Vec<MapRow> {
    let verdicts: HashMap<_, _> = found
        .scenarios
        .iter()
        .map(|it| ((it.kind.name(), &*it.name), it.verdict))
        .collect();
    let mut pools: Vec<BTreeMap<&str, Vec<MapNode>>> =
        found.pools.iter().map(|_| BTreeMap::new()).collect();
    for it in &found.nodes {
        let own = [("node", "loss"), ("drain", "drain")]
            .map(|(kind, word)| Some((*verdicts.get(&(kind, it.node.name()))?, word)));
        let node = MapNode {
            name: it.node.name().to_owned(),
            load: it.load,
            verdict: own
                .iter()
                .flatten()
                .min()
                .map_or("", |(verdict, _)| verdict.name()),
            details: Vec::from_iter(
                own.iter()
                    .flatten()
                    .map(|(verdict, word)| format!("{word}: {}", verdict.name())),
            )
            .join("; "),
        };
        if let Some(zones) = pools.get_mut(it.pool) {
            zones
                .entry(it.node.zone().unwrap_or("no zone"))
                .or_default()
                .push(node);
        }
    }
    let row = |(pool, zones): (&PoolSpare, BTreeMap<&str, Vec<MapNode>>)| MapRow {
        pool: pool.name.clone(),
        zones: zones
            .into_iter()
            .map(|(zone, nodes)| (zone.to_owned(), nodes))
            .collect(),
    };
    found.pools.iter().zip(pools).map(row).collect()
}
