//! The flags of `rebalance`, and its loop. It reads the cluster anew before each eviction and keeps no
//! state of its own, so it can be stopped at any time.

use std::collections::BTreeSet;
use std::time::Duration;

use super::eviction::{Evictor, Moved};
use crate::cli::error::{CommandError, Status, usage};
use crate::cli::flags::args::{Args, Command, Flag};
use crate::cli::flags::inputs::{self, ClusterOptions, Connect};
use crate::cli::flags::installed::Install;
use crate::cli::flags::{operands, sources};
use crate::cli::report::output::{counted, one_line, print};
use crate::controller::ClosedPoolsMap;
use crate::document::quoted;
use crate::kube::meta::kind::Kind;
use crate::policy::PolicySet;
use crate::preview::admission::AdmissionChain;
use crate::preview::rebalance::{self, Move, Rebalance};
use crate::preview::scheduler::Scheduler;
use crate::preview::snapshot::Selection;
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::workloads::WorkloadName;

pub const COMMAND: Command = Command {
    name: "rebalance",
    summary: "Move a split's pods back to their pools, one eviction at a time",
    operands: "[KIND/NAME]",
    details: "It evicts with your own rights, and only a pod whose replacement has room. It then waits until that is ready in\n\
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
        &[sources::SPLIT_FALLBACK, ALLOW_LAUNCH, TIMEOUT, DRY_RUN],
    ],
    run,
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

/// The workloads that the command line names.
struct Target<'t> {
    cluster: &'t ClusterOptions,
    policies: &'t PolicySet,
    /// Empty for all namespaces.
    namespace: &'t str,
    workload: Option<(Kind, &'t str)>,
    may_launch: bool,
}

fn run(args: &Args) -> Result<Status, CommandError> {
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
    let mut install = None;
    if cluster.sources.policies.is_empty() {
        install = Install::in_cluster(&client)?;
    } else if !args.has(sources::SPLIT_FALLBACK) {
        install = Install::in_cluster(&client).ok().flatten();
    }
    let policies = match &install {
        Some(install) if cluster.sources.policies.is_empty() => {
            sources::load_with_warnings(&install.sources)?
        }
        Some(_) | None => cluster.policies()?,
    };
    let map_name = args
        .value(sources::SPLIT_FALLBACK)
        .or(install.as_ref().and_then(Install::split_fallback));
    let evictor = Evictor {
        client: &client,
        closed_pools: map_name.map(|name| ClosedPoolsMap::new(&name, &client)),
        timeout,
    };
    let mut namespace = cluster
        .namespace
        .as_deref()
        .or(client.default_namespace())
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
    let (moved, stops) = if args.has(DRY_RUN) {
        rehearse(&target)?
    } else {
        carry_out(&target, &evictor)?
    };
    for (workload, why) in &stops {
        say(&format!("{workload}: stopped, as {why}"))?;
    }
    let verb = if args.has(DRY_RUN) {
        "would be moved"
    } else {
        "moved"
    };
    let ending = match (stops.len(), args.has(DRY_RUN)) {
        (0, false) => "every split is exact".to_owned(),
        (0, true) => "every split would be exact".to_owned(),
        (count, _) => format!("stopped for {}", counted(count, "workload")),
    };
    say(&format!("{} {verb}; {ending}", counted(moved, "pod")))?;
    Ok(Status::finding_if(!stops.is_empty()))
}

/// How many pods moved, and for which workloads it had to stop.
type Tally = (usize, Vec<(WorkloadName, String)>);

fn rehearse(target: &Target) -> Result<Tally, CommandError> {
    let (mut moved, mut stops) = Tally::default();
    for Rebalance {
        workload,
        moves,
        stop,
    } in target.plan()?
    {
        for step in &moves {
            say(&format!("{workload}: would evict {}", describe(step)))?;
        }
        moved += moves.len();
        stops.extend(stop.map(|why| (workload, why)));
    }
    Ok((moved, stops))
}

fn carry_out(target: &Target, evictor: &Evictor) -> Result<Tally, CommandError> {
    let (mut moved, mut stops) = Tally::default();
    // A pod that has to be moved twice shows that the server does not split as this policy does.
    let mut replacements = BTreeSet::new();
    loop {
        let mut rebalances = target.plan()?;
        rebalances.retain(|it| stops.iter().all(|(stopped, _)| *stopped != it.workload));
        let Some((
            Rebalance {
                workload, moves, ..
            },
            step,
        )) = rebalances
            .iter()
            .find_map(|it| Some((it, it.moves.first()?)))
        else {
            stops.extend(
                rebalances
                    .into_iter()
                    .filter_map(|it| Some((it.workload, it.stop?))),
            );
            return Ok((moved, stops));
        };
        if replacements.contains(&(workload.clone(), step.pod.clone())) {
            stops.push((
                workload.clone(),
                format!("its pod {} would have to be moved again", step.pod),
            ));
            continue;
        }
        say(&format!(
            "{workload}: evicting {} ({} to go)",
            describe(step),
            moves.len()
        ))?;
        match evictor.make(&workload.namespace, step)? {
            Moved::To(replacement) => {
                replacements.insert((workload.clone(), replacement));
                moved += 1;
            }
            Moved::Refused(why) => stops.push((workload.clone(), why)),
            Moved::Missed(why) => {
                stops.push((workload.clone(), why));
                return Ok((moved, stops));
            }
        }
    }
}

impl Target<'_> {
    fn plan(&self) -> Result<Vec<Rebalance>, CommandError> {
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
        // Without every pod and node, no room can be promised.
        reader.list(Kind::Pod, Selection::default(), Role::Background)?;
        reader.list_all(Kind::Node)?;
        let snapshot = self.cluster.finish(reader);
        let scheduler = Scheduler::new(&snapshot);
        Ok(rebalance::plan(
            &scheduler,
            AdmissionChain::new(&snapshot, self.policies),
            self.may_launch,
        )?)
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
