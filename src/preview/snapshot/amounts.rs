//! Amounts by resource, as in a node's `allocatable` or a quota's `hard`.

use std::collections::BTreeMap;

use crate::document::Json;
use crate::kube::meta::quantity::Quantity;
use crate::kube::pod::accessors::{CONTAINER_LISTS, Pod};
use crate::kube::pod::resources::{self, Measure};

pub type Amounts = BTreeMap<String, Quantity>;

/// What is not a quantity is left out: the API server would not have stored it.
pub fn amounts_in(map: &Json) -> Amounts {
    let mut amounts = Amounts::new();
    for (name, amount) in map.entries() {
        if let Ok(amount) = Quantity::parse(amount.as_scalar().unwrap_or_default().trim()) {
            amounts.insert(name.to_string(), amount);
        }
    }
    amounts
}

/// A number, or a percentage of `total`, as in `maxSurge` or `minAvailable`.
pub fn scaled(value: &Json, total: usize, rounds_up: bool) -> Option<usize> {
    let text = value.as_scalar()?;
    let Some(percent) = text.strip_suffix('%') else {
        return text.parse().ok();
    };
    let hundredths = total.saturating_mul(percent.parse().ok()?);
    Some(if rounds_up {
        hundredths.div_ceil(100)
    } else {
        hundredths / 100
    })
}

/// Over the whole pod, as the scheduler adds them up.
pub fn requests_of(pod: &Json) -> Amounts {
    let amounts = resources::amounts(Pod(pod), Measure::Pod, &|_| true).unwrap_or_default();
    amounts
        .into_iter()
        .map(|(name, amount)| (name.to_owned(), amount))
        .collect()
}

/// Limits add up as requests do. A resource that nothing limits gets no overhead.
pub fn limits_of(pod: &Json) -> Amounts {
    let mut spec = pod.get("spec").clone();
    let overhead = amounts_in(&spec.take("overhead"));
    let of_pod = spec.take("resources").take("limits");
    spec.set_at(&["resources", "requests"], of_pod);
    for list in CONTAINER_LISTS {
        for container in spec.get_mut(list).map(Json::items_mut).unwrap_or_default() {
            container.set_at(&["resources", "requests"], Json::Null);
        }
    }
    let mut limits = requests_of(&spec.under(&["spec"]));
    for (resource, limit) in &mut limits {
        *limit = limit.plus(overhead.get(resource).copied().unwrap_or_default());
    }
    limits
}
