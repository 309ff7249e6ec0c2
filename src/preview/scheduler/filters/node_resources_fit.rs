//! NodeResourcesFit: each request must fit in what the other pods leave of a node's `allocatable`.

use crate::document::Json;
use crate::kube::meta::quantity::Quantity;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::resources::{self, Measure};
use crate::kube::stored::STATUS_LISTS;
use crate::preview::scheduler::status::{Reason, Status};
use crate::preview::snapshot::node::ClusterNode;
use crate::preview::snapshot::supply;

/// Every pod takes one.
pub const PODS: &str = "pods";
/// More than any number of pods can ask for.
pub const UNLIMITED: i128 = 1 << 110;
pub const UNKNOWN_SIZE: &str = "its size, as its nodes have no status.allocatable";

/// Amounts by column, as the scheduler keeps them.
pub type Requests = Vec<(usize, i64)>;

/// Those above zero. A pod that is being resized holds what its status says.
pub fn requests(pod: &Json) -> Vec<(String, Quantity)> {
    let held = pod.at(&["status", "held"]);
    if held.is_null() {
        return requests_in_spec(pod);
    }
    let mut resized = pod.clone();
    if !held.get("").is_null() {
        resized.set_at(&["spec", "resources", "requests"], held.get("").clone());
    }
    for (list, _) in STATUS_LISTS {
        for container in resized
            .at_mut(&["spec", list])
            .map(Json::items_mut)
            .unwrap_or_default()
        {
            let amounts = held.get(container.text("name"));
            if !amounts.is_null() {
                container.set_at(&["resources", "requests"], amounts.clone());
            }
        }
    }
    requests_in_spec(&resized)
}

fn requests_in_spec(pod: &Json) -> Vec<(String, Quantity)> {
    let mut requests = Vec::new();
    for (name, amount) in resources::amounts(Pod(pod), Measure::Pod, &|_| true).unwrap_or_default()
    {
        if amount > Quantity::ZERO {
            requests.push((name.to_owned(), amount));
        }
    }
    requests
}

/// The scheduler counts CPU in thousandths, and all else in whole units.
pub fn in_steps(resource: &str, amount: Quantity) -> i64 {
    amount.in_steps(if resource == "cpu" { 1000 } else { 1 })
}

/// Whether the pod would fit if the node were empty. `is_served` says which resources it would get from devices.
pub fn filter_size<'r>(
    requests: &'r [(String, Quantity)],
    node: &ClusterNode,
    is_served: impl Fn(&str) -> bool,
) -> Status<'r> {
    if node.allocatable.is_empty() && !requests.is_empty() {
        return Status::Unknown(UNKNOWN_SIZE);
    }
    for (resource, amount) in requests {
        match node.allocatable.get(resource).copied() {
            None | Some(Quantity::ZERO) if is_served(resource) => {}
            None | Some(Quantity::ZERO) => {
                return Status::No(Reason::NoResource(resource, *amount));
            }
            Some(size) if size < *amount => return Status::No(Reason::TooSmall(resource, *amount)),
            Some(_) => {}
        }
    }
    Status::Fits
}

pub fn filter(requests: &Requests, free: &[i128]) -> Status<'static> {
    if fits(requests, free) {
        Status::Fits
    } else {
        Status::No(Reason::Insufficient)
    }
}

pub fn fits(requests: &Requests, free: &[i128]) -> bool {
    requests.iter().all(|(column, amount)| {
        free.get(*column)
            .is_none_or(|free| *free >= i128::from(*amount))
    })
}

/// How many such pods fit. With 5 CPUs and 3 slots free, two of 2 CPUs do.
pub fn copies(requests: &Requests, free: &[i128]) -> usize {
    let mut copies = usize::MAX;
    for (column, amount) in requests {
        let free = free.get(*column).copied().unwrap_or(UNLIMITED).max(0);
        if let Some(count) = free.checked_div(i128::from(*amount)) {
            copies = copies.min(usize::try_from(count).unwrap_or(usize::MAX));
        }
    }
    copies
}

/// An amount in the scheduler's steps, for a report. It is rounded down, so that what is free never looks like enough.
pub fn amount_text(resource: &str, amount: i128) -> String {
    if resource == "cpu" {
        return (amount as f64 / 1000.0).to_string();
    }
    let is_in_bytes = ["memory", "ephemeral-storage"].contains(&resource)
        || resource.starts_with(&supply::capacity_of(""))
        || resource.starts_with("hugepages-");
    for (suffix, unit) in [("Gi", 1 << 30), ("Mi", 1 << 20)] {
        if is_in_bytes && amount >= unit {
            return format!("{}{suffix}", (amount * 100 / unit) as f64 / 100.0);
        }
    }
    amount.to_string()
}
