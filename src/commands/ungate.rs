//! `podberth ungate`

use std::time::Duration;

use super::flags::sources::{self, Sources};
use super::report::words::counted;
use super::status::{self, Answer};
use crate::cli::args::{Args, Command, Flag};
use crate::cli::output::{CommandError, diagnose, one_line, print};
use crate::cluster::ApiError;
use crate::controller::patches;
use crate::controller::pods::{Pods, UNBOUND};
use crate::kube::pod::field::POD;
use crate::split;

pub const COMMAND: Command = Command {
    name: "ungate",
    summary: "Let every pod go that waits at a split's gate, with no pool",
    operands: "",
    details: "For an emergency or an uninstall. Other gates stay. Exits 1 if a pod could not be released.",
    flags: &[&[sources::KUBECONFIG, sources::CONTEXT, NAMESPACE, DRY_RUN]],
    run: |args| status::of(run(args)?),
};

const NAMESPACE: Flag = Flag(
    "-n, --namespace NAME",
    "Only in this namespace. Default: in all.",
);
const DRY_RUN: Flag = Flag("--dry-run", "List the pods, and change nothing.");
/// A pod that changes between the list and its patch is in the next list.
const MAX_ROUNDS: usize = 5;
/// The time limit for the list of pods, and for each patch.
const TIMEOUT: Duration = Duration::from_secs(120);

fn run(args: &Args) -> Result<Answer, CommandError> {
    let client = Sources::parse(args)?.connect()?;
    let namespace = args.value(NAMESPACE).unwrap_or_default();
    let is_dry_run = args.has(DRY_RUN);
    let pods = Pods::new(&client, &namespace, TIMEOUT);
    let mut lists = 0;
    let mut released = 0;
    let mut failures = Vec::new();
    for _ in 0..MAX_ROUNDS {
        // By the gate, not the label, which may have been taken off.
        let mut gated = Vec::new();
        pods.list("", UNBOUND, Some(&POD), |pod| {
            if split::is_gated(pod) {
                gated.push(pod.owned());
            }
        })
        .map_err(|error| CommandError(format!("pods cannot be listed: {error}")))?;
        lists += 1;
        failures.clear();
        for pod in gated {
            let name = format!(
                "{}/{}",
                pod.get("metadata").text("namespace"),
                pod.get("metadata").text("name")
            );
            if !is_dry_run && let Err(error) = pods.patch(&pod, &patches::lift(&pod)) {
                failures.push((name, error));
                continue;
            }
            released += 1;
            print(&(one_line(&name) + "\n"))?;
        }
        if !failures
            .iter()
            .any(|(_, error)| matches!(error.status, Some(404 | 409)))
        {
            break;
        }
    }
    for (name, error) in &failures {
        diagnose(format_args!("{name}: {error}{}", advice(error)));
    }
    let verb = if is_dry_run {
        "would be released"
    } else {
        "released"
    };
    print(&format!("{} {verb}\n", counted(released, "pod")))?;
    Ok(Answer {
        read: lists,
        findings: failures.len(),
    })
}

/// PodTolerationRestriction refuses every update of a pod in which one toleration covers another.
fn advice(error: &ApiError) -> &'static str {
    if error
        .message
        .contains("existing toleration can not be modified")
    {
        "; no update can change this pod, so delete it and let its controller make another"
    } else {
        ""
    }
}
