//! `podberth plan`

use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::args::{Args, Command, Flag};
use super::terminal::{Report, Style};
use super::{Outcome, print, sources, world};
use crate::cluster::client::{self, Detail};
use crate::document::{Json, Position};
use crate::preview::counted;
use crate::preview::stream::{self, Item, Stop};
use crate::preview::subject::{STORED_POD, Subject};
use crate::preview::survey::{Count, Fate, Finding, Survey};
use crate::preview::world::{NODES, World};
use crate::runtime::files;
use crate::runtime::origins::Origin;

pub const COMMAND: Command = Command {
    name: "plan",
    summary: "Show what a policy would change across many pods",
    operands: "[FILE...]",
    details: "Reads manifests or the output of `kubectl get pods -A -o json`, from FILEs or standard input.\n\
              With neither, it lists the live cluster's pods: all of them, or those in -n. Exits 1 when anything would change.",
    flags: &[
        sources::POLICY_FLAGS,
        sources::CLUSTER_FLAGS,
        world::FLAGS,
        &[
            Flag(
                "--against PATH",
                "Compare with this policy, the one in force today. Repeatable.",
            ),
            Flag(
                "--against-preset NAME[=FILE]",
                "The same, for a preset. Repeatable.",
            ),
            Flag(
                "-A, --all-namespaces",
                "List the pods of every namespace, even with -n.",
            ),
            world::OUTPUT,
        ],
    ],
    run,
};

/// Pods are held back until this many are read, since their namespaces and nodes may come later in the input.
const LOOKAHEAD: usize = 2000;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

fn run(args: &Args) -> Result<Outcome, String> {
    let wants_json = world::wants_json(args)?;
    let policies = sources::policies(&sources::origins(args)?)?.set;
    let old = sources::origins_under(args, ["--against", "--against-preset"])?;
    let old = Some(old)
        .filter(|old: &Vec<Origin>| !old.is_empty())
        .map(|old| sources::policies(&old))
        .transpose()?;
    let names_a_cluster =
        args.has("--kubeconfig") || args.has("--context") || args.has("--all-namespaces");
    let has_piped_input = || {
        !io::stdin().is_terminal()
            && io::stdin()
                .lock()
                .fill_buf()
                .is_ok_and(|start| !start.is_empty())
    };
    let is_live = args.operands.is_empty() && (names_a_cluster || !has_piped_input());
    let mut world = world::open(args, is_live)?;
    world.list(NODES);
    let survey = Survey::new(&policies, old.as_ref().map(|old| &old.set));
    let shown = io::stderr().is_terminal().then(Instant::now);
    let mut reader = Reader {
        world,
        survey,
        held: Some(Vec::new()),
        has_stored_pods: false,
        is_late: false,
        count: 0,
        shown,
    };
    if is_live {
        reader.read_cluster(
            args.value("--namespace")
                .filter(|_| !args.has("--all-namespaces"))
                .unwrap_or_default(),
        )?;
    }
    for operand in args
        .operands
        .iter()
        .map(String::as_str)
        .chain((args.operands.is_empty() && !is_live).then_some("-"))
    {
        for path in files::expand(operand.as_ref())? {
            let count = stream::each_object(&path, &mut |item| reader.read(item))?;
            reader.world.note_if_empty(&files::name(&path), count);
        }
    }
    let survey = reader.finish()?;
    if wants_json {
        print_json(&survey)
    } else {
        print_text(&survey)
    }?;
    Ok(Outcome::finding_if(survey.has_effect))
}

struct Reader<'p> {
    world: World,
    survey: Survey<'p>,
    /// `None` once judging has begun.
    held: Option<Vec<Subject>>,
    has_stored_pods: bool,
    /// Whether a namespace or node came too late to count for every pod.
    is_late: bool,
    count: usize,
    /// When progress was last shown, if there is a terminal to show it on.
    shown: Option<Instant>,
}

impl<'p> Reader<'p> {
    fn read_cluster(&mut self, namespace: &str) -> Result<(), String> {
        let live = self
            .world
            .cluster
            .live
            .as_ref()
            .ok_or("no pods: give a file, or a cluster")?;
        if namespace.is_empty() {
            live.namespaces
                .sync()
                .map_err(|error| format!("namespaces cannot be listed: {error}"))?;
        }
        let listed = Arc::clone(&live.client).list(
            &client::path("v1", namespace, "pods", ""),
            Detail::Whole,
            |text| {
                self.read(Item::Text(text, Position::START))
                    .map_err(|stop| match stop {
                        Stop::At(problem) => problem.message,
                        Stop::Other(message) => message,
                    })
            },
        );
        listed.map_err(|error| format!("pods cannot be listed: {error}"))
    }

    fn read(&mut self, item: Item) -> Result<(), Stop> {
        let subject = match item {
            Item::Text(text, at) => match STORED_POD.read_typed(text) {
                Ok((pod, true)) if is_pod(&pod) => Some(Subject::of_pod(
                    STORED_POD.keep(&pod),
                    &self.world.namespace,
                )),
                _ => return stream::parse_part(text, at, &mut |item| self.read(item)),
            },
            Item::Parsed(node, "") if node.get("spec").find("containers").is_some() => {
                Subject::of(node, "Pod", &self.world.namespace)?
            }
            Item::Parsed(node, "") => {
                return Err(node
                    .problem("not a Kubernetes object: it has no kind")
                    .into());
            }
            Item::Parsed(node, kind) => {
                self.world.learn_if_useful(node, kind)?;
                self.is_late |= self.held.is_none() && matches!(kind, "Namespace" | "Node");
                // A Deployment's ReplicaSets would count its pods again.
                let is_a_link = matches!(kind, "ReplicaSet" | "Job")
                    && !node
                        .get("metadata")
                        .get("ownerReferences")
                        .items()
                        .is_empty();
                Subject::of(node, kind, &self.world.namespace)?.filter(|_| !is_a_link)
            }
        };
        let Some(subject) = subject else {
            return Ok(());
        };
        self.has_stored_pods |= subject.is_stored_pod();
        match &mut self.held {
            Some(held) if held.len() < LOOKAHEAD => held.push(subject),
            _ => self.release().and_then(|()| self.judge(subject))?,
        }
        Ok(())
    }

    fn release(&mut self) -> Result<(), String> {
        let Some(held) = self.held.take() else {
            return Ok(());
        };
        self.survey.set_nodes(self.world.nodes());
        held.into_iter().try_for_each(|subject| self.judge(subject))
    }

    fn judge(&mut self, subject: Subject) -> Result<(), String> {
        // Beside its pods, a stored workload is there as their owner.
        if self.has_stored_pods && subject.is_stored && !subject.is_stored_pod() {
            return Ok(());
        }
        self.count += 1;
        if let Some(shown) = self
            .shown
            .as_mut()
            .filter(|shown| shown.elapsed() > PROGRESS_INTERVAL)
        {
            *shown = Instant::now();
            _ = write!(io::stderr(), "\r{} pods...", self.count);
        }
        self.survey.add(&mut self.world, subject)
    }

    fn finish(mut self) -> Result<Survey<'p>, String> {
        self.release()?;
        if self.shown.is_some() {
            _ = write!(io::stderr(), "\r{:20}\r", "");
        }
        if self.is_late {
            self.world.notes.push(format!(
                "namespaces or nodes came after the first {LOOKAHEAD} pods; put them first, or in --objects"
            ));
        }
        world::print_notes(&mut self.world);
        Ok(self.survey)
    }
}

/// The items of a PodList do not name their kind.
fn is_pod(object: &Json) -> bool {
    matches!(object.text("kind"), "Pod" | "") && !object.at(&["spec", "containers"]).is_null()
}

fn totals(survey: &Survey) -> ([(Fate, usize); 5], usize, usize) {
    let by_fate =
        Fate::ALL.map(|fate| (fate, survey.totals.get(&fate).map_or(0, |count| count.pods)));
    let all = by_fate
        .iter()
        .fold(0_usize, |sum, (_, pods)| sum.saturating_add(*pods));
    (
        by_fate,
        all,
        survey.totals.values().map(|count| count.unplaced).sum(),
    )
}

fn print_text(survey: &Survey) -> Result<(), String> {
    let phrase = |fate| match fate {
        Fate::Changed => "would change",
        Fate::Denied => "would be denied",
        Fate::NoNode => "would have no node",
        Fate::Unchanged => "unchanged",
        Fate::Finished => "finished",
    };
    let mut report = Report::new();
    for ((namespace, kind, name, fate, detail), Count { pods, unplaced }) in &survey.findings {
        let running = if *unplaced > 0 {
            format!(" ({unplaced} running without placement)")
        } else {
            String::new()
        };
        let style = if *fate < Fate::Changed {
            Style::Red
        } else {
            Style::Bold
        };
        report.line(
            style,
            &format!(
                "{kind} {namespace}/{name}: {} {}{running}",
                counted(*pods, "pod"),
                phrase(*fate)
            ),
        );
        detail.lines().for_each(|line| report.change(2, line));
        report.flush_if_long()?;
    }
    let unmatched = survey.unmatched_rules();
    if !unmatched.is_empty() {
        report.heading("Rules that match no pod");
        report.table(
            &unmatched
                .iter()
                .map(|rule| (Style::Yellow, vec![rule.id.clone(), rule.place.to_string()]))
                .collect::<Vec<_>>(),
        );
    }
    let (by_fate, all, unplaced) = totals(survey);
    let is_shown = |(fate, pods): &&(Fate, usize)| {
        *pods > 0
            || !(*fate == Fate::Finished || (*fate == Fate::NoNode && survey.node_count() == 0))
    };
    let parts: Vec<String> = by_fate
        .iter()
        .filter(is_shown)
        .map(|(fate, pods)| format!("{pods} {}", phrase(*fate)))
        .collect();
    let running = if unplaced > 0 {
        format!("; {unplaced} running without placement")
    } else {
        String::new()
    };
    let gap = if survey.findings.is_empty() && unmatched.is_empty() {
        ""
    } else {
        "\n"
    };
    report.line(
        Style::Bold,
        &format!(
            "{gap}{}: {}{running}",
            counted(all, "pod"),
            parts.join(", ")
        ),
    );
    report.finish()
}

/// A workload to a line, so that a long report is never in memory whole.
fn print_json(survey: &Survey) -> Result<(), String> {
    let workload = |((namespace, kind, name, fate, detail), count): (&Finding, &Count)| {
        let texts = [
            ("namespace", &**namespace),
            ("kind", kind),
            ("name", name),
            ("outcome", fate.name()),
        ];
        let rest = [
            ("pods", count.pods.into()),
            ("unplaced", count.unplaced.into()),
            ("details", Json::array(detail.lines())),
        ];
        Json::object(
            texts
                .map(|(key, text)| (key, text.into()))
                .into_iter()
                .chain(rest),
        )
        .to_string()
    };
    print("{\"workloads\":[")?;
    for (index, finding) in survey.findings.iter().enumerate() {
        print(&format!(
            "{}\n{}",
            if index > 0 { "," } else { "" },
            workload(finding)
        ))?;
    }
    let (by_fate, all, unplaced) = totals(survey);
    let counts = [("pods", all)]
        .into_iter()
        .chain(by_fate.map(|(fate, pods)| (fate.name(), pods)))
        .chain([("unplaced", unplaced)]);
    let unmatched = Json::array(survey.unmatched_rules().iter().map(|rule| rule.id.as_str()));
    print(&format!(
        "\n],\"unmatchedRules\":{unmatched},\"totals\":{}}}\n",
        Json::object(counts.map(|(key, pods)| (key, pods.into())))
    ))
}
