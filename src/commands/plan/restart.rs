//! `plan -o restart`: the kubectl commands that would put the changes into effect.

use crate::cli::output::{self, CommandError, one_line};
use crate::commands::flags::sources::Sources;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::syntax;
use crate::preview::diff::Outcome;
use crate::preview::scenario::{Plan, Row};

pub fn print(plan: &Plan, sources: &Sources) -> Result<(), CommandError> {
    let kubectl = kubectl(sources);
    let mut lines = String::new();
    for rows in plan.rows.chunk_by(|a, b| a.name == b.name) {
        let is_due = |row: &Row| {
            row.finding.outcome != Outcome::Unchanged
                || row.count.unplaced + row.count.must_move > 0
        };
        let Some(row) = rows.iter().find(|row| is_due(row)) else {
            continue;
        };
        let name = row.name;
        lines += &one_line(&match why_not(row, rows) {
            Some(why) => format!("# {}: {why}", name.to_string().escape_debug()),
            None => format!(
                "{kubectl} -n {} rollout restart {}/{}",
                name.namespace,
                name.kind.to_lowercase(),
                name.name
            ),
        });
        lines.push('\n');
    }
    output::print(&lines)
}

/// A restart would take down a workload whose new pods cannot run, so that one gets a comment.
fn why_not(row: &Row, rows: &[Row]) -> Option<String> {
    // The lines are for a shell, and a name in a file can be anything.
    let is_plain = syntax::is_namespace_name(&row.name.namespace)
        && syntax::dns_subdomain(&row.name.name).is_ok();
    let has_rollout = matches!(
        WorkloadKind::named(&row.name.kind),
        Some(WorkloadKind::Deployment | WorkloadKind::StatefulSet | WorkloadKind::DaemonSet)
    );
    if rows
        .iter()
        .any(|row| row.finding.outcome.is_failure() || row.count.no_room > 0)
    {
        Some("not restarted, as its new pods would not run".to_owned())
    } else if let Some(stalls) = rows.iter().find_map(|row| row.finding.stalls.as_ref()) {
        Some(format!("not restarted, as {stalls}"))
    } else if let Some(why) = row.no_restart {
        Some(why.to_owned())
    } else if !is_plain || !has_rollout {
        Some("has no rollout; its next pods are placed anew".to_owned())
    } else {
        None
    }
}

/// The start of a shell command that acts on the same cluster as `plan` did.
fn kubectl(sources: &Sources) -> String {
    let mut command = "kubectl".to_owned();
    if let Some(path) = &sources.kubeconfig {
        command += &format!(" --kubeconfig {}", shell_word(&path.to_string_lossy()));
    }
    if let Some(context) = &sources.context {
        command += &format!(" --context {}", shell_word(context));
    }
    command
}

fn shell_word(text: &str) -> String {
    if text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/._-@:".contains(c))
    {
        return text.to_owned();
    }
    crate::commands::report::words::shell_quoted(text)
}
