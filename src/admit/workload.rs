//! Tells whoever applies a workload what will become of its pods. A refusal of a pod would show only
//! in its controller's status.

use super::admission::Admission;
use super::calls::Failure;
use crate::document::Json;
use crate::engine::{Endpoint, Receipts};
use crate::kube::admission::patch::PatchOp;
use crate::kube::admission::reply::Denial;
use crate::kube::admission::request::User;
use crate::kube::admission::review::Review;
use crate::kube::controller::{self, PodIdentity};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::pod::field::{POD, PodField};
use crate::kube::pod::{defaults, setting};
use crate::policy::PolicySet;

/// None for any other request, or for an update that leaves the template alone. The workload itself is
/// never refused for its pods.
pub fn warnings(review: &Review, admission: Admission) -> Result<Vec<String>, Failure> {
    let Some(Kind::Workload(kind)) = review.resource.kind else {
        return Ok(Vec::new());
    };
    let template = review.object.at(kind.template_path());
    let is_new = !template.is_null() && template != review.old_object.at(kind.template_path());
    if !is_new || review.resource.is_subresource || POD.check(template).is_err() {
        return Ok(Vec::new());
    }
    match first_pod(kind, review, admission) {
        Err(failure @ (Failure::Malformed(_) | Failure::Unavailable(_))) => {
            Ok(vec![format!("its pods could not be judged: {failure}")])
        }
        result => result,
    }
}

/// Sends the workload's first pod to both endpoints. A second call of `/mutate` would change nothing more, as the webhook
/// reads no classes, and so knows of no plugin that could edit the pod in between.
fn first_pod(
    kind: WorkloadKind,
    review: &Review,
    admission: Admission,
) -> Result<Vec<String>, Failure> {
    let workload = &review.object;
    let template = workload.at(kind.template_path());
    let identity = PodIdentity::first(kind, workload);
    let mut made = controller::make_pod(kind, workload, template, review.namespace(), identity);
    defaults::apply(&mut made.pod, admission.policies.default_toleration_seconds);
    let mut admission = Admission {
        new_owners: &made.owners,
        receipts: Receipts::Off,
        ..admission
    };
    let creator = User::controller_of(kind.child().unwrap_or(kind));
    let mut pod = made.pod.clone();
    let mut warnings = Vec::new();
    for endpoint in Endpoint::ALL {
        admission.endpoint = endpoint;
        let review = Review::of_new_pod(pod, creator.to_json());
        let mut decision = admission.decide(&review)?;
        if endpoint == Endpoint::Validate {
            admission.judge_release(&review, &mut decision)?;
        }
        if let Some(Denial { message, .. }) = decision.denial() {
            return Ok(vec![format!("its pods would be denied: {message}")]);
        }
        let patch: Vec<PatchOp> = decision.patch().iter().map(PatchOp::owned).collect();
        warnings.extend(decision.warnings);
        pod = review.into_patched(&patch);
    }
    if kind == WorkloadKind::DaemonSet {
        warnings.extend(misplaced_daemon(&made.pod, &pod, admission.policies));
    }
    Ok(warnings)
}

/// The controller picks nodes by the template, before any webhook has edited a pod.
fn misplaced_daemon(made: &Json, placed: &Json, policies: &PolicySet) -> Option<String> {
    let own = setting::identities(&setting::all(made));
    let mut lacking = Vec::new();
    for setting in setting::all(placed) {
        let key = setting.value.text("key");
        let opens_own_nodes = setting.field == PodField::Tolerations
            && policies.reservation(key, false).is_some()
            && !placed.at(PodField::NodeSelector.path()).get(key).is_null();
        if (opens_own_nodes || setting.requirement().is_some())
            && !own.contains(&setting.identity())
        {
            lacking.push(setting.to_string());
        }
    }
    if lacking.is_empty() {
        return None;
    }
    Some(format!(
        "its pods may never run: a DaemonSet picks nodes by its template, which lacks {}",
        lacking.join(" and ")
    ))
}
