//! What a preview needs to know of a workload, and admission does not.

use crate::document::Json;
use crate::kube::controller::{
    MADE_UP, REVISION_HASH, ROLLOUT_HASH, TEMPLATE_HASH, label, number, spec_of,
};
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;

/// Makes a pod one of a new revision, which is what a restart's pods are.
pub fn renew_hash(pod: &mut Json<'static>) {
    for key in [TEMPLATE_HASH, ROLLOUT_HASH, REVISION_HASH] {
        if Pod(pod).tag(Tags::Labels, key).is_some() {
            label(pod, key, MADE_UP);
        }
    }
}

/// Why `kubectl rollout restart` would not replace its pods a few at a time.
pub fn why_no_rolling_restart(kind: WorkloadKind, workload: &Json) -> Option<&'static str> {
    let spec = spec_of(kind, workload);
    if !matches!(
        kind,
        WorkloadKind::Deployment | WorkloadKind::StatefulSet | WorkloadKind::DaemonSet
    ) {
        Some("has no rollout; its next pods are placed anew")
    } else if spec.get("paused").is_true() {
        Some("not restarted, as it is paused; resume it first")
    } else if is_recreated(workload) {
        Some("not restarted, as its strategy is Recreate, which stops every pod at once")
    } else if spec.get("updateStrategy").text("type") == "OnDelete" {
        Some("not restarted, as its strategy is OnDelete; delete its pods one at a time")
    } else if spec
        .at(&["updateStrategy", "rollingUpdate", "partition"])
        .as_i64()
        > Some(0)
    {
        Some("not restarted, as its partition would keep some of its old pods")
    } else {
        None
    }
}

/// Whether an update stops all of its pods before it makes any.
pub fn is_recreated(workload: &Json) -> bool {
    ["strategy", "updateStrategy"]
        .iter()
        .any(|it| workload.at(&["spec", it]).text("type") == "Recreate")
}

/// The first field that should hold a count and does not, such as `replicas: ${COUNT}`.
pub fn unreadable_count(kind: WorkloadKind, workload: &Json) -> Option<String> {
    let paths: [&[&str]; 4] = [
        &["replicas"],
        &["parallelism"],
        &["completions"],
        &["ordinals", "start"],
    ];
    for path in paths {
        let value = spec_of(kind, workload).at(path);
        if !value.is_null() && number(value).is_none() {
            return Some(path.join("."));
        }
    }
    None
}
