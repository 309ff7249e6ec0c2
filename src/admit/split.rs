//! What admission would say of a split's pod later: whose it is, and whether it can be released.

use super::admission::Admission;
use super::calls::Failure;
use crate::document::Json;
use crate::engine::{Decision, Endpoint, Receipts, Splitting};
use crate::kube::admission::registration::DEFAULT_NAME;
use crate::kube::admission::reply::Denial;
use crate::kube::admission::request::User;
use crate::kube::admission::review::Review;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::pod::accessors::Pod;
use crate::split::{self, ResolvedSplit};

impl Admission<'_> {
    /// The split that owns a pod which has been through admission. Its labels prove nothing, so the
    /// policy is asked again, about the pod as its controller sent it.
    pub fn split_of(self, mut pod: Json<'static>) -> Result<Option<ResolvedSplit>, Failure> {
        let splitting = if split::is_gated(&pod) {
            Splitting::Gate
        } else {
            Splitting::Placed
        };
        split::set_labels(&mut pod, None, None);
        if let Some(metadata) = pod.get_mut("metadata")
            && !metadata.text("generateName").is_empty()
        {
            metadata.take("name");
        }
        if let Some(spec) = pod.get_mut("spec") {
            spec.take("nodeName");
        }
        let kind = Pod(&pod).owner_kinds().find_map(WorkloadKind::named);
        let creator = kind.map(|kind| User::controller_of(kind).to_json());
        let review = Review::of_new_pod(pod, creator.into());
        let admission = Admission {
            endpoint: Endpoint::Mutate,
            splitting,
            explain: false,
            receipts: Receipts::Off,
            ..self
        };
        Ok(admission.decide(&review)?.split)
    }

    /// A gated pod is released by an update, which `/validate` sees. A refusal then would strand it, so
    /// all that would be said then is added to the `decision` on its creation.
    pub fn judge_release(self, review: &Review, decision: &mut Decision) -> Result<(), Failure> {
        if decision.denial().is_some() || !review.creates_pod() || !split::is_gated(&review.object)
        {
            return Ok(());
        }
        let mut gated = review.object.owned();
        let namespace = review.namespace().to_owned();
        gated.set_at(&["metadata", "namespace"], namespace.into());
        let Some(split) = self.split_of(gated.clone())? else {
            return Ok(());
        };
        let account = User::service_account(self.cluster.own_namespace(), DEFAULT_NAME);
        let admission = Admission {
            endpoint: Endpoint::Validate,
            explain: false,
            receipts: Receipts::Off,
            ..self
        };
        for pool in split.open_to(&gated) {
            let placed = split.placed(&gated, pool);
            let update = Review::of_update(gated.clone(), placed, account.to_json());
            let release = admission.decide(&update)?;
            let name = split.name(pool);
            for warning in &release.warnings {
                let warning = format!("{warning} (in pool {name})");
                decision.warnings.push(warning);
            }
            if let Some(Denial { code, message }) = release.denial() {
                decision.deny(Denial {
                    code: *code,
                    message: format!("{message} (in pool {name} of rule {})", split.rule),
                });
                break;
            }
        }
        Ok(())
    }
}
