//! What an update newly brings.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::context::RuleContext;
use super::refusal::Halt;
use super::{condition, values};
use crate::document::Json;
use crate::kube::admission::request::Operation;
use crate::kube::admission::review::Review;
use crate::kube::meta::quantity::Quantity;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::PodField;
use crate::kube::scheduling::toleration::Toleration;
use crate::policy::analysis::access::Read;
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
        let new = Pod(&review.object);
        let old = Pod(&review.old_object);
        let known: HashSet<_> = old.tolerations().map(Toleration::without_seconds).collect();
        let mut additions = Json::Null;
        for toleration in new.tolerations() {
            if !known.contains(&toleration.without_seconds()) {
                additions.push_at(PodField::Tolerations.path(), toleration.to_json());
            }
        }
        for image in gained(old.images(), new.images()) {
            let container = Json::from(image.to_owned()).under(&["image"]);
            additions.push_at(&["spec", "containers"], container);
        }
        Some(Self { additions })
    }

    pub fn additions(&self) -> Pod<'_> {
        Pod(&self.additions)
    }

    /// Whether the test holds because of this update. One more forbidden toleration is new too.
    pub fn brings(&self, context: RuleContext, test: &Test) -> bool {
        if let Read::Pod(field, _) = test.read()
            && Self::ITEMISED.contains(&field)
            && !matches!(test, Test::Field(..))
        {
            let additions = RuleContext {
                object: &self.additions,
                ..context
            };
            return matches!(condition::passes(additions, test), Ok(true));
        }
        changed_result(context, test) == Some(true)
            || matches!(goes_further(context, test), Ok(true))
    }
}

/// For a test that held already: whether the update adds a matching value, or moves an amount further
/// past its bound.
fn goes_further(context: RuleContext, test: &Test) -> Result<bool, Halt> {
    let old = context.before().pod();
    let new = context.pod();
    if let Test::Field(path, list) = test {
        let names = values::names(context, list)?;
        let [old, new] = [old, new].map(|pod| condition::matching_values(pod, path, &names));
        return Ok(!gained(old.iter(), new.iter()).is_empty());
    }
    let Test::Resource(test) = test else {
        return Ok(false);
    };
    let old: HashMap<&str, Quantity> = condition::amounts(old, test)?.into_iter().collect();
    let mut new = condition::amounts(new, test)?.into_iter();
    Ok(new.any(|(name, amount)| {
        test.goes_further(old.get(name).copied().unwrap_or_default(), amount)
    }))
}

/// What `new` has, or has more often.
fn gained<T: Eq + Hash>(old: impl Iterator<Item = T>, new: impl Iterator<Item = T>) -> Vec<T> {
    let mut counts: HashMap<T, usize> = HashMap::new();
    for text in old {
        *counts.entry(text).or_default() += 1;
    }
    let mut gained = Vec::new();
    for text in new {
        match counts.get_mut(&text) {
            Some(count @ 1..) => *count -= 1,
            Some(_) | None => gained.push(text),
        }
    }
    gained
}

/// The test's new result, if the update changed it.
pub fn changed_result(context: RuleContext, test: &Test) -> Option<bool> {
    match test.read() {
        // A change of owner is the garbage collector's business.
        Read::Owners | Read::Request => None,
        Read::Namespace(_) | Read::Pod(..) | Read::TagChanges(..) => {
            let now = condition::passes(context, test).ok()?;
            let before = condition::passes(context.before(), test).ok()?;
            if now == before { None } else { Some(now) }
        }
    }
}
