//! All the pods that a workload would make, grouped by what the policy does to them.

use super::PreviewError;
use super::fleet::Fleet;
use super::subject::{MAX_MEMBERS, Subject};
use super::trial::{Trial, Trier};
use crate::kube::controller::{self, Member};

/// One pod that could be told from the others, and how many it stands for.
pub struct Forecast<'f> {
    pub member: Member<'f>,
    pub count: usize,
    pub trial: Trial,
}

/// Of the first member and of those that `is_wanted` picks, with what could not be judged about them.
pub fn of<'f>(
    trier: Trier,
    subject: &Subject,
    fleet: &'f Fleet,
    is_wanted: impl Fn(Member) -> bool,
) -> Result<(Vec<Forecast<'f>>, Vec<String>), PreviewError> {
    let (mut forecasts, mut unjudged) = (Vec::new(), Vec::new());
    for (member, count) in subject.members(fleet.nodes.iter().map(|it| &it.node)) {
        if forecasts.is_empty() || is_wanted(member) {
            forecasts.push(Forecast {
                member,
                count,
                trial: trier.pod(subject, subject.pod_for(member))?,
            });
        }
    }
    if let Some(first) = forecasts.first() {
        unjudged.extend(trier.invented(subject, first.member, &first.trial)?);
    }
    if let Some((kind, object)) = subject.object() {
        if controller::ordinals(kind, object).is_some_and(|all| all.len() > MAX_MEMBERS) {
            unjudged.push(format!("its pods after the first {MAX_MEMBERS}"));
        }
        if let Some(field) = controller::unreadable_count(kind, object) {
            unjudged.push(format!(
                "which pods it makes, as its {field} is not written as a count"
            ));
        }
    }
    Ok((forecasts, unjudged))
}

/// How many pods each pool of a split gets, in the rule's order. Empty if no split owns them.
pub fn pool_counts<'f>(forecasts: &'f [Forecast]) -> Vec<(&'f str, usize)> {
    let offer = forecasts.iter().find_map(|it| it.trial.offer.as_ref());
    let mut counts: Vec<(&str, usize)> = offer
        .iter()
        .flat_map(|offer| &offer.pools)
        .map(|pool| (&*pool.name, 0))
        .collect();
    for (pool, share) in forecasts.iter().flat_map(|it| it.trial.shares(it.count)) {
        if let Some((_, count)) = counts.iter_mut().find(|(name, _)| Some(*name) == pool) {
            *count += share;
        }
    }
    counts
}

/// `7 on spot, 3 on demand`.
pub fn describe_split(counts: &[(&str, usize)]) -> Option<String> {
    let parts: Vec<String> = counts
        .iter()
        .map(|(name, count)| format!("{count} on {}", name.strip_prefix("on-").unwrap_or(name)))
        .collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}
