//! `podberth ungate`

use super::args::{Args, Command, Flag};
use super::error::{CommandError, Status};
use super::output::{counted, diagnose, print, printable};
use super::sources::{self, Sources};
use crate::cluster::Detail;
use crate::kube::field::POD;
use crate::releaser::{list_pods, patch_pod};
use crate::split::{self, release};

pub const COMMAND: Command = Command {
    name: "ungate",
    summary: "Let every pod go that waits at a split's gate, with no pool",
    operands: "",
    details: "For an emergency or an uninstall. Other gates stay. Exits 1 if a pod could not be released.",
    flags: &[&[sources::KUBECONFIG, sources::CONTEXT, NAMESPACE, DRY_RUN]],
    run,
};

const NAMESPACE: Flag = Flag(
    "-n, --namespace NAME",
    "Only in this namespace. Default: in all.",
);
const DRY_RUN: Flag = Flag("--dry-run", "List the pods, and change nothing.");
/// A pod that changes between the list and its patch is in the next list.
const MAX_ROUNDS: usize = 5;

fn run(args: &Args) -> Result<Status, CommandError> {
    let client = Sources::parse(args)?.connect()?.client;
    let (namespace, is_dry_run) = (args.value(NAMESPACE).unwrap_or_default(), args.has(DRY_RUN));
    let (mut released, mut failures) = (0, Vec::new());
    for _ in 0..MAX_ROUNDS {
        // By the gate, not the label, which may have been taken off.
        let mut gated = Vec::new();
        list_pods(&client, &namespace, "", Detail::Whole, &POD, |pod| {
            gated.extend(split::is_gated(&pod).then_some(pod))
        })
        .map_err(|error| CommandError::Api("pods cannot be listed".to_owned(), error))?;
        failures.clear();
        for pod in gated {
            let name = format!(
                "{}/{}",
                pod.get("metadata").text("namespace"),
                pod.get("metadata").text("name")
            );
            if !is_dry_run && let Err(error) = patch_pod(&client, &pod, &release::lift(&pod)) {
                failures.push((name, error));
                continue;
            }
            released += 1;
            print(&printable(&format!("{name}\n")))?;
        }
        if !failures
            .iter()
            .any(|(_, error)| matches!(error.status, Some(404 | 409)))
        {
            break;
        }
    }
    for (name, error) in &failures {
        diagnose(format_args!("{name}: {error}"));
    }
    let verb = if is_dry_run {
        "would be released"
    } else {
        "released"
    };
    print(&format!("{} {verb}\n", counted(released, "pod")))?;
    Ok(Status::finding_if(!failures.is_empty()))
}
