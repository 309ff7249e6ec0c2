//! The findings of a plan, and which of them count for its exit status.

use crate::cli::args::{Args, Flag};
use crate::document::{Invalid, did_you_mean, quoted};
use crate::preview::diff::Outcome;
use crate::preview::scenario::Plan;

pub const FAIL_ON: Flag = Flag(
    "--fail-on LIST",
    "Exit 1 only for these: denied, noNode, noRoom, atRisk, preempts, stalls, mustMove, changed, unplaced, notJudged.",
);

/// A kind of finding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FailOn {
    Denied,
    NoNode,
    NoRoom,
    AtRisk,
    Preempts,
    Stalls,
    MustMove,
    Changed,
    Unplaced,
    NotJudged,
}

const NAMES: [(&str, FailOn); 10] = [
    ("denied", FailOn::Denied),
    ("noNode", FailOn::NoNode),
    ("noRoom", FailOn::NoRoom),
    ("atRisk", FailOn::AtRisk),
    ("preempts", FailOn::Preempts),
    ("stalls", FailOn::Stalls),
    ("mustMove", FailOn::MustMove),
    ("changed", FailOn::Changed),
    ("unplaced", FailOn::Unplaced),
    ("notJudged", FailOn::NotJudged),
];

/// Empty without the flag.
pub fn parse(args: &Args) -> Result<Vec<FailOn>, Invalid> {
    let mut named = Vec::new();
    for list in args.all(FAIL_ON) {
        for name in list.split(',').map(str::trim) {
            let Some((_, finding)) = NAMES.iter().find(|(known, _)| *known == name) else {
                let hint = did_you_mean(name, NAMES.map(|(known, _)| known));
                return Err(Invalid(format!(
                    "--fail-on does not take {}{hint}",
                    quoted(name)
                )));
            };
            named.push(*finding);
        }
    }
    Ok(named)
}

/// How many kinds of finding the plan has, of those that count.
pub fn findings(plan: &Plan, named: &[FailOn]) -> usize {
    let mut findings = 0;
    for (_, finding) in NAMES {
        if finding.counts(named, plan.is_about_nodes()) && finding.is_in(plan) {
            findings += 1;
        }
    }
    if plan.is_about_nodes() {
        findings += plan.drain.as_ref().map_or(0, |it| it.blocked.len());
        findings += plan.upgrade.as_ref().map_or(0, |it| it.stuck_at.len());
        // What could not be read may hide a pod that would not come back, or a budget.
        findings += plan
            .unjudged
            .iter()
            .filter(|it| it.unread.is_some())
            .count();
    }
    findings
}

impl FailOn {
    fn counts(self, named: &[Self], is_about_nodes: bool) -> bool {
        match self {
            Self::Denied | Self::NoNode | Self::NoRoom if is_about_nodes => true,
            // A drain is meant to move pods, and they come back as today's policy places them.
            Self::MustMove | Self::Changed | Self::Unplaced if is_about_nodes => {
                named.contains(&self)
            }
            _ => named.is_empty() || named.contains(&self),
        }
    }

    fn is_in(self, plan: &Plan) -> bool {
        match self {
            Self::Denied => plan.totals.contains_key(&Outcome::Denied),
            Self::NoNode => plan.totals.contains_key(&Outcome::NoNode),
            Self::NoRoom => plan.total().no_room > 0,
            Self::AtRisk => plan.total().at_risk > 0,
            Self::Preempts => plan.total().preempts > 0,
            Self::Stalls => plan.rows.iter().any(|row| row.finding.stalls.is_some()),
            Self::MustMove => plan.total().must_move > 0,
            Self::Changed => plan.totals.contains_key(&Outcome::Changed),
            Self::Unplaced => plan.total().unplaced > 0,
            Self::NotJudged => !plan.unjudged.is_empty(),
        }
    }
}
