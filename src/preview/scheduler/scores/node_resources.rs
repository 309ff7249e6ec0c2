//! NodeResourcesFit and NodeResourcesBalancedAllocation. Amounts are of CPU and memory, and include the new pod.

use crate::document::Json;
use crate::kube::meta::quantity::Quantity;
use crate::kube::pod::accessors::{CONTAINER_LISTS, Pod};
use crate::preview::scheduler::filters::node_resources_fit::{self, in_steps};

/// What a container that requests none counts as, for Fit.
const DEFAULTS: [(&str, &str); 2] = [("cpu", "100m"), ("memory", "200Mi")];

/// The scoring strategy. It is in the scheduler's configuration, which the API does not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    LeastAllocated,
    MostAllocated,
}

/// The pod's `requests`, and the same with the defaults.
pub fn requests(pod: Pod, requests: &[(String, Quantity)]) -> [[i64; 2]; 2] {
    let amounts = |all: &[(String, Quantity)]| {
        DEFAULTS.map(|(resource, _)| {
            all.iter()
                .find(|(name, _)| name == resource)
                .map_or(0, |(_, it)| in_steps(resource, *it))
        })
    };
    let lacks = |container: &Json, resource| {
        ["requests", "limits"]
            .iter()
            .all(|it| container.at(&["resources", it, resource]).is_null())
    };
    if !pod
        .containers()
        .any(|it| DEFAULTS.iter().any(|(resource, _)| lacks(it, resource)))
    {
        return [amounts(requests); 2];
    }
    let mut filled = Json::Null;
    for field in CONTAINER_LISTS.into_iter().chain(["resources", "overhead"]) {
        let mut value = pod.spec().get(field).clone();
        for container in value.items_mut() {
            for (resource, amount) in DEFAULTS {
                if lacks(container, resource) && lacks(pod.spec(), resource) {
                    container.set_at(&["resources", "requests", resource], amount.into());
                }
            }
        }
        filled.set_at(&["spec", field], value);
    }
    [
        amounts(requests),
        amounts(&node_resources_fit::requests(&filled)),
    ]
}

/// A resource that the node does not have is left out.
pub fn fit(strategy: Strategy, used: [i64; 2], size: [i64; 2]) -> i64 {
    let (mut sum, mut count) = (0, 0);
    for (used, size) in used.into_iter().zip(size).filter(|(_, size)| *size > 0) {
        let used = used.clamp(0, size);
        let part = match strategy {
            Strategy::LeastAllocated => size - used,
            Strategy::MostAllocated => used,
        };
        sum += part.saturating_mul(100) / size;
        count += 1;
    }
    if count == 2 { sum / 2 } else { sum }
}

pub fn balanced([cpu, memory]: [i64; 2], [cpus, bytes]: [i64; 2]) -> i64 {
    if cpus == 0 || bytes == 0 {
        return 100;
    }
    let share = |used: i64, size: i64| (used as f64 / size as f64).min(1.0);
    ((1.0 - ((share(cpu, cpus) - share(memory, bytes)) / 2.0).abs()) * 100.0) as i64
}
