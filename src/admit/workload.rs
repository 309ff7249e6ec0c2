//! Tells whoever applies a workload what will become of its pods. A refusal of a pod would show only
//! in its controller's status.

use super::failure::Failure;
use crate::document::Json;
use crate::engine::{Decision, Endpoint};
use crate::kube::controller::{self, Made, Member, User};
use crate::kube::field::{POD, PodField};
use crate::kube::kind::{Kind, Workload};
use crate::kube::review::Review;
use crate::kube::{defaults, setting};
use crate::objects::Objects;
use crate::policy::PolicySet;

/// What one endpoint would make of a pod.
pub struct Rehearsal {
    pod: Json<'static>,
    denial: Option<String>,
    warnings: Vec<String>,
}

impl Rehearsal {
    pub fn of(decision: Decision, review: &Review) -> Self {
        let mut pod = review.object.clone();
        for operation in decision.patch() {
            operation.apply(&mut pod);
        }
        Self {
            pod: pod.owned(),
            denial: decision.denial().map(|denial| denial.message.clone()),
            warnings: decision.warnings,
        }
    }
}

/// None for any other request, or for an update that leaves the template alone. The workload itself is
/// never refused for its pods.
pub fn warnings(
    review: &Review,
    policies: &PolicySet,
    rehearse: impl Fn(&Review, Endpoint, &Objects) -> Result<Rehearsal, Failure>,
) -> Result<Vec<String>, Failure> {
    let Some(Kind::Workload(kind)) = review.resource.kind else {
        return Ok(Vec::new());
    };
    let template = review.object.at(kind.template_path());
    let is_new = !template.is_null() && template != review.old_object.at(kind.template_path());
    if !is_new || review.resource.is_subresource || POD.check(template).is_err() {
        return Ok(Vec::new());
    }
    let Made { mut pod, between } = controller::make_pod(
        kind,
        &review.object,
        template,
        review.namespace(),
        Member::first(kind, &review.object),
    );
    defaults::apply(&mut pod, policies.default_toleration_seconds);
    let mut owners = Objects::default();
    for (kind, object) in between.into_iter().chain([(kind, review.object.owned())]) {
        owners.add(Kind::Workload(kind), object);
    }

    let (user, made) = (
        User::controller_of(kind.child().unwrap_or(kind)),
        pod.clone(),
    );
    let mut warnings = Vec::new();
    for endpoint in Endpoint::ALL {
        let rehearsal = match rehearse(&Review::of_new_pod(pod, user.to_json()), endpoint, &owners)
        {
            Ok(rehearsal) => rehearsal,
            Err(failure @ Failure::MustWait(_)) => return Err(failure),
            Err(failure) => return Ok(vec![format!("its pods could not be judged: {failure}")]),
        };
        if let Some(why) = rehearsal.denial {
            return Ok(vec![format!("its pods would be denied: {why}")]);
        }
        warnings.extend(rehearsal.warnings);
        pod = rehearsal.pod;
    }
    if kind == Workload::DaemonSet {
        warnings.extend(misplaced_daemon(&made, &pod, policies));
    }
    Ok(warnings)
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
