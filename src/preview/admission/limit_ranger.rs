//! The LimitRanger plugin: it fills in the requests and limits that a container leaves out, and refuses
//! a pod that is out of bounds.

use crate::document::{Invalid, Json, quoted};
use crate::kube::meta::quantity::Quantity;
use crate::kube::pod::accessors::{CONTAINER_LISTS, Pod};
use crate::preview::snapshot::amounts::{self, Amounts, amounts_in};
use crate::preview::snapshot::limits::{LimitRangeItem, LimitType, NamespaceLimits};

pub fn apply_defaults(pod: &mut Json<'static>, limits: &NamespaceLimits) {
    for item in limits
        .ranges
        .values()
        .flatten()
        .filter(|item| item.applies_to == LimitType::Container)
    {
        for list in CONTAINER_LISTS {
            for container in pod
                .at_mut(&["spec", list])
                .map(Json::items_mut)
                .unwrap_or_default()
            {
                // A container's own limit has become its request before any plugin runs.
                let own_limits = amounts_in(container.at(&["resources", "limits"]));
                fill(container, "requests", &own_limits);
                fill(container, "requests", &item.default_request);
                fill(container, "limits", &item.default_limit);
            }
        }
    }
}

pub fn check(pod: &Json, limits: &NamespaceLimits) -> Result<(), Invalid> {
    for (name, items) in &limits.ranges {
        let refusal = |whose: &str, why| {
            Invalid(format!(
                "LimitRange {} refuses {whose}: {why}",
                quoted(name)
            ))
        };
        for item in items {
            if item.applies_to == LimitType::Pod {
                let checked =
                    check_bounds(item, &amounts::requests_of(pod), &amounts::limits_of(pod));
                checked.map_err(|why| refusal("the pod", why))?;
                continue;
            }
            for container in Pod(pod).containers() {
                let [requests, limits] = ["requests", "limits"]
                    .map(|field| amounts_in(container.at(&["resources", field])));
                let checked = check_bounds(item, &requests, &limits);
                checked.map_err(|why| {
                    refusal(
                        &format!("container {}", quoted(container.text("name"))),
                        why,
                    )
                })?;
            }
        }
    }
    Ok(())
}

fn fill(container: &mut Json<'static>, field: &'static str, defaults: &Amounts) {
    let mut amounts = container.at(&["resources", field]).clone();
    for (resource, amount) in defaults {
        if amounts.get(resource).is_null() {
            amounts.set(resource.clone(), amount.to_string().into());
        }
    }
    if !amounts.is_null() {
        container.set_at(&["resources", field], amounts);
    }
}

fn check_bounds(item: &LimitRangeItem, requests: &Amounts, limits: &Amounts) -> Result<(), String> {
    for (resource, min) in &item.min {
        match requests.get(resource) {
            None => {
                return Err(format!(
                    "it has no {resource} request, and the minimum is {min}"
                ));
            }
            Some(request) if request < min => {
                return Err(format!(
                    "its {resource} request of {request} is below the minimum of {min}"
                ));
            }
            Some(_) => {}
        }
    }
    for (resource, max) in &item.max {
        match limits.get(resource) {
            None => {
                return Err(format!(
                    "it has no {resource} limit, and the maximum is {max}"
                ));
            }
            Some(limit) if limit > max => {
                return Err(format!(
                    "its {resource} limit of {limit} is above the maximum of {max}"
                ));
            }
            Some(_) => {}
        }
    }
    for (resource, request) in requests {
        if let Some(limit) = limits.get(resource)
            && request > limit
        {
            return Err(format!(
                "its {resource} request of {request} is above its limit of {limit}"
            ));
        }
    }
    for (resource, ratio) in &item.max_ratio {
        let [request, limit] =
            [requests, limits].map(|amounts| amounts.get(resource).copied().unwrap_or_default());
        if request == Quantity::ZERO || limit == Quantity::ZERO {
            return Err(format!(
                "it needs both a request and a limit for {resource}"
            ));
        }
        let [request, limit, most] =
            [request, limit, *ratio].map(|amount| i128::from(amount.in_steps(1000)));
        if limit * 1000 > request * most {
            return Err(format!(
                "its {resource} limit is more than {} times its request",
                ratio.units()
            ));
        }
    }
    Ok(())
}
