//! The flags that say what is to happen to the cluster.

use crate::cli::args::{Args, Flag};
use crate::cli::output::{CommandError, usage};
use crate::commands::flags::{inputs, operands};
use crate::document::{Invalid, quoted, require};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::selector::{Selector, Tags};
use crate::objects::{self, Manifest};
use crate::preview::admission::server::AdmissionMode;
use crate::preview::scenario::{Question, Scale, UpgradeChoice};
use crate::preview::snapshot::node::ClusterNode;
use crate::preview::snapshot::{NodeChoice, SnapshotReader};

/// Kubernetes is made for no more.
const MAX_NODES: usize = 5000;

pub const FLAGS: &[Flag] = &[
    DRAIN,
    LOSE,
    SPOT,
    UPGRADE,
    SURGE,
    UNAVAILABLE,
    TO,
    SCALE,
    ADD,
    ADMISSION,
    EXACT,
];

const DRAIN: Flag = Flag(
    "--drain NODE|SELECTOR",
    "Cordon these nodes, and evict their pods. Repeatable.",
);
const LOSE: Flag = Flag("--lose NODE|SELECTOR", "These nodes die. Repeatable.");
pub const SPOT: Flag = Flag(
    "--spot SELECTOR",
    "The spot nodes, if they lack their provider's label. Repeatable.",
);
const UPGRADE: Flag = Flag(
    "--upgrade SELECTOR",
    "Replace these nodes, a step at a time. Repeatable.",
);
const SURGE: Flag = Flag(
    "--surge N",
    "How many new nodes each step adds first. Default 1.",
);
const UNAVAILABLE: Flag = Flag(
    "--unavailable N",
    "How many more it drains before their new nodes exist. Default 0.",
);
const TO: Flag = Flag(
    "--to FILE",
    "The Node that the new ones are like. Default: the one that each replaces.",
);
const SCALE: Flag = Flag(
    "--scale KIND/NAME=N|hpa-max",
    "Scale one workload, or take every autoscaler to its most. Repeatable.",
);
pub const ADD: Flag = Flag(
    "--add NODE=N",
    "Add N nodes like this one, with their DaemonSets' pods. Repeatable.",
);
pub const ADMISSION: Flag = Flag(
    "--admission server|simulated",
    "Whether templates are also tried with a dry run. Default: where you may create pods.",
);
const EXACT: Flag = Flag(
    "--exact",
    "Also report placement that a live pod has, and this policy would not give it.",
);

/// The nodes that the flags bring with them.
pub struct NewNodes {
    added: Vec<(NodeChoice, usize)>,
    successor: Option<ClusterNode>,
}

pub fn parse(args: &Args) -> Result<(Question, NewNodes), CommandError> {
    let choices = |flag: Flag, name: &str| {
        let all = args
            .all(flag)
            .into_iter()
            .map(|text| NodeChoice::parse(&text).map_err(|why| why.of(name)));
        all.collect::<Result<Vec<_>, _>>()
    };
    let mut question = Question {
        exact: args.has(EXACT),
        admission: AdmissionMode::WhereAllowed,
        drain: choices(DRAIN, "--drain")?,
        lose: choices(LOSE, "--lose")?,
        ..Question::default()
    };
    if args.has(ADMISSION) {
        question.admission = args.choice(
            ADMISSION,
            &[
                ("server", AdmissionMode::Server),
                ("simulated", AdmissionMode::Simulated),
            ],
        )?;
    }
    for text in args.all(SPOT) {
        question
            .spot
            .push(Selector::parse(&text, Tags::Labels).map_err(|why| why.of("--spot"))?);
    }
    for text in args.all(SCALE) {
        question
            .scale
            .push(scale(&text, args.value(inputs::NAMESPACE))?);
    }
    if args.has(UPGRADE) {
        let pace = |flag, name, default| {
            args.value(flag)
                .map_or(Ok(default), |text| count(&text, name, MAX_NODES))
        };
        let (surge, unavailable) = (
            pace(SURGE, "--surge", 1)?,
            pace(UNAVAILABLE, "--unavailable", 0)?,
        );
        require(surge + unavailable > 0, || {
            "--surge and --unavailable cannot both be 0".to_owned()
        })?;
        question.upgrade = Some(UpgradeChoice {
            nodes: choices(UPGRADE, "--upgrade")?,
            surge,
            unavailable,
        });
    } else if [SURGE, UNAVAILABLE, TO].into_iter().any(|it| args.has(it)) {
        return Err(usage("--surge, --unavailable and --to need --upgrade"));
    }
    let mut added = Vec::new();
    for text in args.all(ADD) {
        let (node, number) = text.rsplit_once('=').ok_or_else(|| {
            usage(format!(
                "--add takes NODE=N, such as n4=2, and not {}",
                quoted(&text)
            ))
        })?;
        added.push((
            NodeChoice::parse(node).map_err(|why| why.of("--add"))?,
            count(number, "--add", MAX_NODES)?,
        ));
    }
    Ok((
        question,
        NewNodes {
            added,
            successor: successor(args)?,
        },
    ))
}

impl NewNodes {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty()
    }

    /// Once the nodes have been read.
    pub fn add_to(&self, reader: &mut SnapshotReader) -> Result<(), Invalid> {
        for (like, count) in &self.added {
            reader.add_nodes(like, *count)?;
        }
        if let Some(successor) = &self.successor {
            reader.set_successor(successor);
        }
        Ok(())
    }
}

fn scale(text: &str, namespace: Option<String>) -> Result<Scale, Invalid> {
    if text == "hpa-max" {
        return Ok(Scale::AutoscalersAtMost);
    }
    let (workload, number) = text.rsplit_once('=').unwrap_or_default();
    match operands::live_object(workload) {
        Some((Kind::Workload(kind), name))
            if !matches!(kind, WorkloadKind::DaemonSet | WorkloadKind::CronJob) =>
        {
            Ok(Scale::Workload {
                kind,
                name: name.to_owned(),
                namespace,
                replicas: count(number, "--scale", i32::MAX as usize)?,
            })
        }
        Some(_) | None => Err(Invalid(format!(
            "--scale takes hpa-max, or a workload that has replicas, as in deployment/web=10, and not {}",
            quoted(text)
        ))),
    }
}

fn count(text: &str, flag: &str, most: usize) -> Result<usize, Invalid> {
    let count = text.trim().parse().ok().filter(|it| *it <= most);
    count.ok_or_else(|| {
        Invalid(format!(
            "{flag}: {} is not a whole number from 0 to {most}",
            quoted(text)
        ))
    })
}

fn successor(args: &Args) -> Result<Option<ClusterNode>, CommandError> {
    let Some(path) = args.path(TO) else {
        return Ok(None);
    };
    let (files, _) = objects::read_whole(&path)?;
    let manifests = files
        .iter()
        .flat_map(|it| &it.documents)
        .flat_map(Manifest::all_in);
    let nodes: Vec<ClusterNode> = manifests
        .filter(|it| it.kind() == Some(Kind::Node))
        .map(|it| ClusterNode::of(&it.node.to_json()))
        .collect();
    match &*nodes {
        [node] if !node.allocatable.is_empty() => Ok(Some(node.clone())),
        [_] => Err(usage(format!(
            "--to: the Node in {} has no status.allocatable",
            path.display()
        ))),
        _ => Err(usage(format!(
            "--to: {} must have one Node, and has {}",
            path.display(),
            nodes.len()
        ))),
    }
}
