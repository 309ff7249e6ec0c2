//! What an update newly brings.

use std::collections::HashSet;

use super::condition;
use super::evidence::Evidence;
use crate::document::Json;
use crate::kube::field::PodField;
use crate::kube::pod::Pod;
use crate::kube::request::Operation;
use crate::kube::review::Review;
use crate::kube::toleration::Toleration;
use crate::policy::access::Read;
use crate::policy::condition::Test;

/// An update that changes something which rules can read.
pub struct Update {
    /// A pod with only the tolerations and images that are new.
    additions: Json<'static>,
}

impl Update {
    /// The fields that `additions` has.
    const ITEMISED: [PodField; 2] = [PodField::Tolerations, PodField::Images];

    pub fn of(review: &Review) -> Option<Self> {
        if review.operation != Operation::Update || review.object == review.old_object {
            return None;
        }
        let (new, old) = (Pod(&review.object), Pod(&review.old_object));
        let known: HashSet<_> = old.tolerations().map(Toleration::without_seconds).collect();
        let mut tolerations = Vec::new();
        for toleration in new.tolerations() {
            if !known.contains(&toleration.without_seconds()) {
                tolerations.push(toleration.to_json());
            }
        }
        let known: HashSet<_> = old.images().collect();
        let mut containers = Vec::new();
        for image in new.images() {
            if !known.contains(image) {
                containers.push(Json::object([("image", image.to_owned().into())]));
            }
        }
        let spec = Json::object([
            ("tolerations", Json::Array(tolerations)),
            ("containers", Json::Array(containers)),
        ]);
        Some(Self {
            additions: Json::object([("spec", spec)]),
        })
    }

    pub fn additions(&self) -> Pod<'_> {
        Pod(&self.additions)
    }

    /// Whether the test holds because of this update. One more forbidden toleration is new too.
    pub fn brings(&self, evidence: Evidence, test: &Test) -> bool {
        if let Read::Pod(field, _) = test.read()
            && Self::ITEMISED.contains(&field)
        {
            let additions = Evidence {
                object: &self.additions,
                ..evidence
            };
            return matches!(condition::passes(additions, test), Ok(true));
        }
        turned(evidence, test) == Some(true)
    }
}

/// The test's new result, if the update changed it.
pub fn turned(evidence: Evidence, test: &Test) -> Option<bool> {
    match test.read() {
        // A change of owner is the garbage collector's business.
        Read::Owners(_) | Read::Request => None,
        Read::Namespace | Read::Pod(..) | Read::TagChanges(..) => {
            let now = condition::passes(evidence, test).ok()?;
            let before = condition::passes(evidence.before(), test).ok()?;
            if now == before { None } else { Some(now) }
        }
    }
}
