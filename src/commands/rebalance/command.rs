//! The flags of `rebalance`, and its loop. It reads the cluster anew before each eviction and keeps no
//! state of its own, so it can be stopped at any time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::eviction::{Evictor, Stop};
use crate::cli::args::{Args, Command, Flag};
use crate::cli::output::{CommandError, one_line, print, usage};
use crate::cli::rules;
use crate::commands::flags::inputs::{self, ClusterOptions, Connect};
use crate::commands::flags::installed::{Install, Installed};
use crate::commands::flags::{operands, scope, sources};
use crate::commands::plan::wording;
use crate::commands::report::words::counted;
use crate::commands::status::{self, Answer};
use crate::controller::closed_pools::ClosedPoolsMap;
use crate::document::quoted;
use crate::kube::meta::kind::Kind;
use crate::policy::PolicySet;
use crate::preview::admission::AdmissionChain;
use crate::preview::rebalance::{self, Move, Rebalance};
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::workloads::WorkloadName;
use crate::preview::snapshot::{Selection, Unjudged};

pub const COMMAND: Command = Command {
    name: "rebalance",
    summary: "Move a split's pods back to their pools, one eviction at a time",
    operands: "[KIND/NAME]",
    details: "It evicts with your own rights, and only a pod whose replacement has room. It then waits until that is available in\n\
              the right pool. The policy and --split-fallback are the install's, unless they are given.\n\
              Exits 0 when every split is exact, and 1 if it had to stop.",
    flags: &[
        sources::FLAGS,
        &[
            inputs::NAMESPACE,
            inputs::ALL_NAMESPACES,
            inputs::ADMISSION_PLUGINS,
            inputs::AUTOSCALED,
            sources::REQUEST_TIMEOUT,
        ],
        &[rules::SPLIT_FALLBACK, ALLOW_LAUNCH, TIMEOUT, DRY_RUN],
    ],
    run: |args| status::of(run(args)?),
};

const ALLOW_LAUNCH: Flag = Flag(
    "--allow-launch",
    "Also evict where no node has room now, but an autoscaler may launch one.",
);
const TIMEOUT: Flag = Flag(
    "--timeout TIME",
    "How long to wait for each new pod to be ready. Default 10m.",
);
const DRY_RUN: Flag = Flag("--dry-run", "List the moves, and change nothing.");

/// So often in a row, a pod may change or go just before its eviction.
const MAX_TRIES_IN_VAIN: usize = 5;

/// The workloads that the command line names.
struct Target<'t> {
    cluster: &'t ClusterOptions,
    policies: &'t PolicySet,
    /// Empty for all namespaces.
    namespace: &'t str,
    workload: Option<(Kind, &'t str)>,
    may_launch: bool,
}

fn run(args: &Args) -> Result<Answer, CommandError> {
    let cluster = ClusterOptions::parse(args)?;
    let timeout = args
        .duration(TIMEOUT, Duration::from_secs(1))?
        .unwrap_or(Duration::from_secs(600));
    let operand = args.operands.join("/");
    let workload = operands::live_object(&operand)
        .filter(|(kind, name)| *kind != Kind::Pod && !name.contains('/'));
    if !operand.is_empty() && workload.is_none() {
        return Err(usage(format!(
            "{} is not one workload, such as deployment/web",
            quoted(&args.operands.join(" "))
        )));
    }
    let client = cluster.sources.connect()?;
    let policies = cluster.policies()?;
    let mut install = None;
    if !args.has(rules::SPLIT_FALLBACK) {
        install = Installed::in_cluster(&client)?.found();
    }
    let map_name = args
        .value(rules::SPLIT_FALLBACK)
        .or(install.as_ref().and_then(Install::split_fallback));
    let closed_pools = map_name.map(|name| ClosedPoolsMap::new(&name, &client));
    let mut evictor = Evictor::new(&client, closed_pools, timeout, args.has(DRY_RUN));
    let mut namespace = cluster
        .namespace
        .as_deref()
        .or(client.namespace.as_deref())
        .unwrap_or("default");
    if args.has(inputs::ALL_NAMESPACES) {
        namespace = "";
    }
    let target = Target {
        cluster: &cluster,
        policies: &policies,
        namespace,
        workload,
        may_launch: args.has(ALLOW_LAUNCH),
    };
    let mut progress = Progress::default();
    let ran = if args.has(DRY_RUN) {
        rehearse(&target, &mut evictor, &mut progress)
    } else {
        carry_out(&target, &mut evictor, &mut progress)
    };
    let Progress {
        moved,
        mut stops,
        unfinished,
        last,
    } = progress;
    for workload in unfinished.into_iter().filter(|_| ran.is_err()) {
        stops
            .entry(workload)
            .or_insert("the cluster can no longer be read".to_owned());
    }
    for line in wording::unjudged(&last.not_judged) {
        say(&format!("not judged: {line}"))?;
    }
    for (workload, why) in &stops {
        say(&format!("{workload}: stopped, as {why}"))?;
    }
    ran?;
    let verb = if args.has(DRY_RUN) {
        "would be moved"
    } else {
        "moved"
    };
    let ending = match (stops.len(), args.has(DRY_RUN)) {
        (0, _) if !last.not_judged.is_empty() => "not all was judged".to_owned(),
        (0, false) => "every split is exact".to_owned(),
        (0, true) => "every split would be exact".to_owned(),
        (count, _) => format!("stopped for {}", counted(count, "workload")),
    };
    say(&format!("{} {verb}; {ending}", counted(moved, "pod")))?;
    Ok(Answer {
        read: last.read,
        findings: stops.len() + last.not_judged.len(),
    })
}

/// How far a run has got.
#[derive(Default)]
struct Progress {
    moved: usize,
    /// The workloads for which it had to stop, each with the reason.
    stops: BTreeMap<WorkloadName, String>,
    /// Those whose splits were not exact at the last reading.
    unfinished: Vec<WorkloadName>,
    last: Reading,
}

/// What one reading of the cluster has covered.
#[derive(Default)]
struct Reading {
    read: usize,
    not_judged: BTreeSet<Unjudged>,
}

fn rehearse(
    target: &Target,
    evictor: &mut Evictor,
    progress: &mut Progress,
) -> Result<(), CommandError> {
    for Rebalance {
        workload,
        moves,
        mut stop,
    } in target.plan(progress)?
    {
        for step in &moves {
            if let Err(Stop(why)) = evictor.make(&workload.namespace, std::slice::from_ref(step)) {
                stop = Some(why);
                break;
            }
            say(&format!("{workload}: would evict {}", describe(step)))?;
            progress.moved += 1;
        }
        progress.stops.extend(stop.map(|why| (workload, why)));
    }
    Ok(())
}

fn carry_out(
    target: &Target,
    evictor: &mut Evictor,
    progress: &mut Progress,
) -> Result<(), CommandError> {
    // A pod that has to be moved twice shows that the server does not split as this policy does.
    let mut replacements = BTreeSet::new();
    let mut tries_in_vain = 0;
    loop {
        let mut rebalances = target.plan(progress)?;
        rebalances.retain(|it| !progress.stops.contains_key(&it.workload));
        let Some(Rebalance {
            workload, moves, ..
        }) = rebalances.iter().find(|it| !it.moves.is_empty())
        else {
            if !rebalances.is_empty() && evictor.await_evicted() {
                continue;
            }
            progress.stops.extend(
                rebalances
                    .into_iter()
                    .filter_map(|it| Some((it.workload, it.stop?))),
            );
            return Ok(());
        };
        let unbound = moves.iter().take_while(|it| !it.is_bound).count();
        let (steps, _) = moves.split_at(unbound.max(1));
        if let Some(step) = steps
            .iter()
            .find(|it| replacements.contains(&(workload.clone(), it.pod.clone())))
        {
            progress.stops.insert(
                workload.clone(),
                format!("its pod {} would have to be moved again", step.pod),
            );
            continue;
        }
        for (done, step) in steps.iter().enumerate() {
            say(&format!(
                "{workload}: evicting {} ({} to go)",
                describe(step),
                moves.len() - done
            ))?;
        }
        let why = match evictor.make(&workload.namespace, steps) {
            Ok(moved) => {
                progress.moved += moved.count;
                replacements.extend(
                    moved
                        .replacements
                        .into_iter()
                        .map(|name| (workload.clone(), name)),
                );
                tries_in_vain = if moved.count == 0 {
                    tries_in_vain + 1
                } else {
                    0
                };
                if tries_in_vain < MAX_TRIES_IN_VAIN {
                    continue;
                }
                "its pods keep changing".to_owned()
            }
            Err(Stop(why)) => why,
        };
        tries_in_vain = 0;
        progress.stops.insert(workload.clone(), why);
    }
}

impl Target<'_> {
    fn plan(&self, progress: &mut Progress) -> Result<Vec<Rebalance>, CommandError> {
        let mut reader = self.cluster.open(Connect::Always, &[self.policies])?;
        let within = Selection::within(self.namespace);
        match self.workload {
            Some((kind, name)) => {
                reader.list(
                    kind,
                    Selection {
                        fields: &format!("metadata.name={name}"),
                        ..within
                    },
                    Role::Input,
                )?;
                if reader.snapshot.input_namespaces().is_empty() {
                    return Err(usage(format!(
                        "{}/{name} is not found; -n names another namespace",
                        kind.api().plural
                    )));
                }
            }
            None => reader.list_workloads(within, Role::Input)?,
        }
        if !self.namespace.is_empty() {
            scope::require_namespace(&reader.snapshot, self.namespace)?;
        }
        // Without every pod and node, no room can be promised.
        reader.list(Kind::Pod, Selection::default(), Role::Background)?;
        reader.list_all(Kind::Node)?;
        let snapshot = self.cluster.finish(reader)?;
        let scheduler = Scheduler::new(&snapshot);
        let chain = AdmissionChain::new(&snapshot, self.policies);
        let rebalances = rebalance::plan(&scheduler, chain, self.may_launch)?;
        progress.unfinished = rebalances.iter().map(|it| it.workload.clone()).collect();
        progress.last = Reading {
            read: snapshot.read,
            not_judged: snapshot.not_judged(|kind| {
                matches!(kind, Kind::Workload(_) | Kind::Namespace) || !rebalances.is_empty()
            }),
        };
        Ok(rebalances)
    }
}

fn describe(step: &Move) -> String {
    format!(
        "{}, from {} to {}",
        step.pod,
        step.from.as_deref().unwrap_or("no pool"),
        step.to
    )
}

fn say(line: &str) -> Result<(), CommandError> {
    print(&(one_line(line) + "\n"))
}
