//! What is stuck, on one screen: an entry for each cause, and in it a paragraph for each reason.

use std::collections::HashSet;

use crate::cli::output::CommandError;
use crate::commands::plan::wording;
use crate::commands::report::terminal::{Report, Style};
use crate::commands::report::words::counted;
use crate::preview::diagnosis::{Diagnosis, Stuck};
use crate::preview::scheduler::Cause;

/// Of the reasons for one cause, and of the workloads with one reason, so many are shown.
const MAX_SHOWN: usize = 3;

pub fn print(
    diagnosis: &Diagnosis,
    namespace: Option<&str>,
    is_full: bool,
) -> Result<(), CommandError> {
    let mut report = Report::new();
    let all: Vec<&Stuck> = diagnosis.stuck.iter().collect();
    let place = namespace
        .map(|name| format!(" in namespace {name}"))
        .unwrap_or_default();
    if all.is_empty() && !diagnosis.not_judged.is_empty() {
        report.heading(&format!("Not all was judged, so pods may be stuck{place}."));
    } else if all.is_empty() {
        report.heading(&format!("Nothing is stuck{place}."));
    } else {
        report.heading(&format!("Stuck{place}: {}", tally(&all)));
    }
    let most = if is_full { usize::MAX } else { MAX_SHOWN };
    for of_cause in grouped(&all, |stuck| stuck.cause) {
        let Some(first) = of_cause.first() else {
            continue;
        };
        report.heading(&format!("{}: {}", first.cause.name(), tally(&of_cause)));
        let by_reason = grouped(&of_cause, |it| (&it.reason, &it.advice, it.only_clue()));
        for of_reason in by_reason.iter().take(most) {
            report.wrapped(Style::Red, &format!("  {}", names(of_reason, most)));
            if let Some(stuck) = of_reason.first() {
                write_why(&mut report, stuck, 4);
            }
        }
        let rest: Vec<&Stuck> = by_reason.into_iter().skip(most).flatten().collect();
        if !rest.is_empty() {
            report.wrapped(
                Style::Red,
                &format!("  And {}, which --full shows.", tally(&rest)),
            );
        }
    }
    report.section("Not judged", &wording::unjudged(&diagnosis.not_judged));
    report.finish()
}

pub fn write_why(report: &mut Report, stuck: &Stuck, indent: usize) {
    let speaker = if stuck.pod_names.is_empty() {
        "controller"
    } else if stuck.cause == Cause::Starting {
        "kubelet"
    } else {
        "scheduler"
    };
    let rule = stuck
        .rule
        .as_ref()
        .map(|rule| format!("it would run without rule {rule}"));
    for (style, label, text) in [
        (Style::Plain, "why", Some(&*stuck.reason)),
        (
            Style::Dim,
            speaker,
            stuck.said.as_deref().map(without_post_filters),
        ),
        (Style::Plain, "policy", rule.as_deref()),
        (Style::Green, "to do", Some(&*stuck.advice)),
    ] {
        if let Some(text) = text {
            report.wrapped(style, &format!("{:indent$}{label}: {text}", ""));
        }
    }
}

/// The scheduler ends each message by saying that preemption did not help, which would double the report.
fn without_post_filters(mut message: &str) -> &str {
    for start in [" preemption: 0/", " no new claims to deallocate"] {
        if let Some((before, _)) = message.split_once(start) {
            message = before;
        }
    }
    message
}

/// The group with the most pods comes first.
fn grouped<'s, K: Ord>(all: &[&'s Stuck], key: impl Fn(&'s Stuck) -> K) -> Vec<Vec<&'s Stuck>> {
    let mut all = all.to_vec();
    all.sort_by_key(|stuck| key(stuck));
    let mut groups: Vec<Vec<&Stuck>> = all
        .chunk_by(|a, b| key(a) == key(b))
        .map(<[_]>::to_vec)
        .collect();
    groups.sort_by_key(|group| std::cmp::Reverse(pods(group)));
    groups
}

fn pods(all: &[&Stuck]) -> usize {
    all.iter().map(|stuck| stuck.pods).sum()
}

fn tally(all: &[&Stuck]) -> String {
    let workloads: HashSet<_> = all
        .iter()
        .map(|it| (&it.namespace, &it.kind, &it.name))
        .collect();
    format!(
        "{} of {}",
        counted(pods(all), "pod"),
        counted(workloads.len(), "workload")
    )
}

fn names(all: &[&Stuck], most: usize) -> String {
    let name = |it: &&Stuck| {
        format!(
            "{} {}/{} ({})",
            it.kind,
            it.namespace,
            it.name,
            counted(it.pods, "pod")
        )
    };
    let mut names: Vec<String> = all.iter().take(most).map(name).collect();
    if all.len() > most {
        names.push(format!("and {} more", all.len() - most));
    }
    names.join(", ")
}
