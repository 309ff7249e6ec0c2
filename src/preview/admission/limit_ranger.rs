//! The LimitRanger plugin: it fills in the requests and limits that a container leaves out, and refuses
//! a pod that is out of bounds.

use crate::document::{Invalid, Json, quoted};
use crate::kube::meta::quantity::Quantity;
use crate::kube::pod::accessors::{CONTAINER_LISTS, Pod};
use crate::preview::snapshot::amounts::{self, Amounts, amounts_in};
use crate::preview::snapshot::limits::{LimitRangeItem, LimitType, NamespaceLimits};
use crate::preview::snapshot::storage::VolumeClaim;

pub fn apply_defaults(pod: &mut Json<'static>, limits: &NamespaceLimits) {
    // A pod's own limit has given it a request before any plugin runs.
    let own_limits = amounts_in(pod.at(&["spec", "resources", "limits"]));
    if !own_limits.is_empty() && !limits.ranges.is_empty() {
        let mut requests = amounts::requests_of(&without(pod, "overhead"));
        requests.retain(|resource, _| own_limits.contains_key(resource));
        if let Some(spec) = pod.get_mut("spec") {
            fill(spec, "requests", &requests);
        }
    }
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
            match item.applies_to {
                LimitType::Container => {}
                LimitType::Claim => continue,
                LimitType::Pod => {
                    let pod = without(pod, "overhead");
                    let checked =
                        check_bounds(item, &amounts::requests_of(&pod), &amounts::limits_of(&pod));
                    checked.map_err(|why| refusal("the pod", why))?;
                    continue;
                }
            }
            check_within_pod(pod)
                .map_err(|why| refusal("the pod, once it has the defaults", why))?;
            for container in Pod(pod).containers() {
                let [requests, limits] = ["requests", "limits"]
                    .map(|field| amounts_in(container.at(&["resources", field])));
                let checked = check_bounds(item, &requests, &limits)
                    .and_then(|()| check_order(&requests, &limits));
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
    for (resource, max) in &item.max {
        if let Some(request) = requests.get(resource).filter(|it| *it > max) {
            return Err(format!(
                "its {resource} request of {request} is above the maximum of {max}"
            ));
        }
    }
    for (resource, min) in &item.min {
        if let Some(limit) = limits.get(resource).filter(|it| *it < min) {
            return Err(format!(
                "its {resource} limit of {limit} is below the minimum of {min}"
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

fn check_order(requests: &Amounts, limits: &Amounts) -> Result<(), String> {
    for (resource, request) in requests {
        if let Some(limit) = limits.get(resource)
            && request > limit
        {
            return Err(format!(
                "its {resource} request of {request} is above its limit of {limit}"
            ));
        }
    }
    Ok(())
}

/// Containers must stay within what the pod states for itself.
fn check_within_pod(pod: &Json) -> Result<(), String> {
    let [own_requests, own_limits] =
        ["requests", "limits"].map(|it| amounts_in(pod.at(&["spec", "resources", it])));
    if own_requests.is_empty() && own_limits.is_empty() {
        return Ok(());
    }
    let requests = amounts::requests_of(&without(&without(pod, "resources"), "overhead"));
    let limits = Pod(pod)
        .containers()
        .flat_map(|it| amounts_in(it.at(&["resources", "limits"])));
    let limits = limits.map(|it| (it, "limit", &own_limits));
    for ((resource, amount), what, own) in requests
        .into_iter()
        .map(|it| (it, "request", &own_requests))
        .chain(limits)
    {
        if let Some(most) = own.get(&resource).filter(|most| amount > **most) {
            return Err(format!(
                "its containers' {resource} {what} of {amount} is above the pod's of {most}"
            ));
        }
    }
    Ok(())
}

/// For a claim that a StatefulSet has to make before it can make its pod.
pub fn check_claim(claim: &VolumeClaim, limits: &NamespaceLimits) -> Result<(), Invalid> {
    let size = claim.wanted.size;
    for (name, items) in &limits.ranges {
        for item in items.iter().filter(|it| it.applies_to == LimitType::Claim) {
            let why = match (item.min.get("storage"), item.max.get("storage")) {
                (Some(min), _) if size < *min => format!("below the minimum of {min}"),
                (_, Some(max)) if size > *max => format!("above the maximum of {max}"),
                _ => continue,
            };
            return Err(Invalid(format!(
                "LimitRange {} refuses its claim: {size} is {why}",
                quoted(name)
            )));
        }
    }
    Ok(())
}

fn without<'p>(pod: &Json<'p>, field: &str) -> Json<'p> {
    let mut spec = pod.get("spec").clone();
    spec.take(field);
    spec.under(&["spec"])
}
