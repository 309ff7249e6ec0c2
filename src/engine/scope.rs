//! Whether a policy is for the request's namespace.

use super::fact::{Facts, Pending};
use crate::document::quoted;
use crate::kube::admission::review::Review;
use crate::kube::meta::metadata;
use crate::kube::meta::selector::Tags;
use crate::policy::Scope;

/// `None` if the request is in scope. A scope that cannot read its namespace lets the policy run: a
/// failure must not be a way around it.
pub fn why_outside(
    scope: &Scope,
    review: &Review,
    facts: &Facts,
) -> Result<Option<String>, Pending> {
    let name = review.namespace();
    let selector = &scope.selector;
    if !name.is_empty() && scope.excluded.matches(name) {
        return Ok(Some(format!(
            "out of scope: namespace {} is excluded",
            quoted(name)
        )));
    }
    let is_selected = if review.writes_namespace() {
        selector.matches(|key| metadata::tag(&review.object, Tags::Labels, key))
    } else if name.is_empty() || selector.0.is_empty() {
        true
    } else {
        match facts.namespace() {
            Ok(Some(namespace)) => selector.matches(|key| namespace.tag(Tags::Labels, key)),
            Err(need @ Pending::Need(_)) => return Err(need),
            Ok(None) | Err(Pending::Unavailable(_)) => true,
        }
    };
    if is_selected {
        return Ok(None);
    }
    Ok(Some(format!(
        "out of scope: namespace {} does not match {selector}",
        quoted(name)
    )))
}
