//! Tells whoever applies a workload what will become of its pods. A refusal of a pod would show only
//! in its controller's status.

use super::admission::Admission;
use super::dry_run::{ApiServer, DryRun};
use super::failure::Failure;
use crate::document::{Invalid, Json};
use crate::engine::Endpoint;
use crate::kube::admission::review::Review;
use crate::kube::admission::user::User;
use crate::kube::controller::{self, CreatedPod, PodIdentity};
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::pod::field::{POD, PodField};
use crate::kube::pod::{defaults, setting};
use crate::objects::Objects;
use crate::policy::PolicySet;

/// The API server as the webhook knows it, which reads no classes.
struct DefaultsOnly<'p>(&'p PolicySet);

impl ApiServer for DefaultsOnly<'_> {
    fn mutate(&self, pod: &mut Json<'static>) -> Result<(), Invalid> {
        defaults::apply(pod, self.0.default_toleration_seconds);
        Ok(())
    }

    fn calls(&self, _: Endpoint, _: &Json) -> bool {
        true
    }
}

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
    let CreatedPod { pod, between } = controller::make_pod(
        kind,
        &review.object,
        template,
        review.namespace(),
        PodIdentity::first(kind, &review.object),
    );
    let mut owners = Objects::default();
    for (kind, object) in between.into_iter().chain([(kind, review.object.owned())]) {
        owners.add(Kind::Workload(kind), object);
    }

    let dry_run = DryRun::new(Admission {
        new_owners: Some(&owners),
        ..admission
    });
    let creator = User::controller_of(kind.child().unwrap_or(kind));
    let mut admitted = match dry_run.create(pod, &creator, &DefaultsOnly(admission.policies)) {
        Ok(admitted) => admitted,
        Err(failure @ Failure::Needs(_)) => return Err(failure),
        Err(failure) => return Ok(vec![format!("its pods could not be judged: {failure}")]),
    };
    if let Some((_, why)) = admitted.denial {
        return Ok(vec![format!("its pods would be denied: {why}")]);
    }
    if kind == WorkloadKind::DaemonSet {
        let warning = misplaced_daemon(&admitted.before, &admitted.after, admission.policies);
        admitted.warnings.extend(warning);
    }
    Ok(admitted.warnings)
}

/// The controller picks nodes by the template, before any webhook has edited a pod.
fn misplaced_daemon(made: &Json, placed: &Json, policies: &PolicySet) -> Option<String> {
    let own = setting::identities(&setting::all(made));
    let mut lacking = Vec::new();
    for setting in setting::all(placed) {
        let opens_own_nodes = setting.field == PodField::Tolerations
            && policies
                .reservation(setting.value.text("key"), false)
                .is_some()
            && !placed
                .at(PodField::NodeSelector.path())
                .get(setting.value.text("key"))
                .is_null();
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
