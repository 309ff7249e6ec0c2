//! A gated pod is released by an update, which `/validate` sees. A refusal then would strand it, so
//! all that would be said then is said when the pod is created.

use super::failure::Failure;
use crate::engine::{Decision, Endpoint};
use crate::kube::controller::User;
use crate::kube::reply::Denial;
use crate::kube::review::Review;
use crate::split::{self, Offer};

/// What an endpoint makes of a review that nobody has sent.
pub struct Foresight {
    pub offer: Option<Offer>,
    pub denial: Option<Denial>,
    pub warnings: Vec<String>,
}

/// `releaser` is the account that will send the update.
pub fn judge_ahead(
    review: &Review,
    decision: &mut Decision,
    releaser: &User,
    foresee: impl Fn(&Review, Endpoint) -> Result<Foresight, Failure>,
) -> Result<(), Failure> {
    let Some(offer) = foresee(review, Endpoint::Mutate)?.offer else {
        return Ok(());
    };
    let mut gated = review.object.owned();
    gated.set_at(
        &["metadata", "namespace"],
        review.namespace().to_owned().into(),
    );
    for pool in offer.open_to(&gated) {
        let update = Review::of_update(
            gated.clone(),
            offer.placed(&gated, pool),
            releaser.to_json(),
        );
        let Foresight {
            denial, warnings, ..
        } = foresee(&update, Endpoint::Validate)?;
        let name = offer.name(pool);
        decision.warnings.extend(
            warnings
                .iter()
                .map(|warning| format!("{warning} (in pool {name})")),
        );
        if let Some(Denial { code, message }) = denial {
            decision.deny(Denial {
                code,
                message: format!("{message} (in pool {name} of rule {})", offer.rule),
            });
            break;
        }
    }
    Ok(())
}

pub fn will_be_released(review: &Review) -> bool {
    review.creates_pod() && split::is_gated(&review.object)
}
