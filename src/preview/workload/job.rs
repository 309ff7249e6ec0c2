//! What an eviction does to a Job.

use crate::document::Json;
use crate::kube::controller::number;

const DEFAULT_BACKOFF_LIMIT: usize = 6;
/// What a container ends with when it is told to stop, or is killed.
const EXIT_CODES: [i64; 2] = [137, 143];

/// How many of its pods can be evicted before it fails for good.
pub fn evictions_survived(job: &Json) -> usize {
    let spec = job.get("spec");
    for rule in spec.at(&["podFailurePolicy", "rules"]).items() {
        let mut conditions = rule.get("onPodConditions").items().iter();
        let is_certain = conditions.any(|it| {
            it.text("type") == "DisruptionTarget" && ["", "True"].contains(&it.text("status"))
        });
        let codes = rule.get("onExitCodes");
        let is_listed = |code: &i64| {
            codes
                .get("values")
                .items()
                .iter()
                .any(|it| it.as_i64() == Some(*code))
        };
        let is_likely = !codes.is_null()
            && EXIT_CODES
                .iter()
                .any(|code| is_listed(code) == (codes.text("operator") == "In"));
        match rule.text("action") {
            "FailJob" | "FailIndex" if is_certain || is_likely => return 0,
            "Ignore" if is_certain => return usize::MAX,
            "Count" if is_certain => break,
            _ => {}
        }
    }
    let limit = match number(spec.get("backoffLimitPerIndex")) {
        Some(0) => return 0,
        Some(_) => usize::MAX,
        None => DEFAULT_BACKOFF_LIMIT,
    };
    let failed = number(job.at(&["status", "failed"])).unwrap_or(0);
    number(spec.get("backoffLimit"))
        .unwrap_or(limit)
        .saturating_sub(failed)
}

/// Whether it replaces a pod only once that has ended. A pod on a dead node never does.
pub fn awaits_pod_end(job: &Json) -> bool {
    let spec = job.get("spec");
    spec.text("podReplacementPolicy") == "Failed" || !spec.get("podFailurePolicy").is_null()
}
