//! How much of a resource a pod asks for.

use std::collections::BTreeSet;

use super::accessors::Pod;
use crate::document::{Invalid, Json};
use crate::kube::meta::quantity::Quantity;
use crate::kube::meta::syntax;

/// Which amount of a resource a condition is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// What the scheduler reserves on a node.
    Pod,
    /// The most that any one container asks for, init containers left out.
    LargestContainer,
}

/// Where in a pod an amount stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Requester {
    Container,
    Sidecar,
    Init,
    PodRequest,
    PodLimit,
    Overhead,
}

/// The amount of each resource that the pod mentions and `is_wanted` picks, in name order.
pub fn amounts<'p>(
    pod: Pod<'p>,
    measure: Measure,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<(&'p str, Quantity)>, Invalid> {
    let spec = pod.spec();
    let mut mentions = Vec::new();
    let mut mention = |holder: usize, requester: Requester, map: &'p Json<'p>| {
        for (name, amount) in entries(map).filter(|(name, _)| is_wanted(name)) {
            mentions.push((name, holder, requester, amount));
        }
    };
    let regular = spec.get("containers").items().len();
    for (index, container) in pod.containers().enumerate() {
        let requester = if index < regular {
            Requester::Container
        } else if container.text("restartPolicy") == "Always" {
            Requester::Sidecar
        } else {
            Requester::Init
        };
        for field in ["requests", "limits"] {
            mention(index, requester, container.get("resources").get(field));
        }
    }
    let own = spec.get("resources");
    mention(0, Requester::PodRequest, own.get("requests"));
    mention(0, Requester::PodLimit, own.get("limits"));
    mention(0, Requester::Overhead, spec.get("overhead"));
    // The sort keeps the order above, so a container's limit counts only where it has no request.
    mentions.sort_by_key(|(name, ..)| *name);
    mentions.dedup_by_key(|(name, holder, requester, _)| (*name, *holder, *requester));

    let mut amounts = Vec::new();
    for of_one_resource in mentions.chunk_by(|a, b| a.0 == b.0) {
        let mut sum = ResourceSum::default();
        for (name, _, requester, amount) in of_one_resource {
            sum.add(*requester, quantity(name, amount)?);
        }
        let amount = match measure {
            Measure::Pod => sum.total(),
            Measure::LargestContainer => sum.largest_container,
        };
        if let Some((name, ..)) = of_one_resource.first() {
            amounts.push((*name, amount));
        }
    }
    Ok(amounts)
}

/// One resource, added up over a pod.
#[derive(Default)]
struct ResourceSum {
    /// `None` until some container names the resource.
    running: Option<Quantity>,
    sidecars: Quantity,
    init_peak: Quantity,
    largest_container: Quantity,
    pod_request: Option<Quantity>,
    pod_limit: Option<Quantity>,
    overhead: Quantity,
}

impl ResourceSum {
    fn add(&mut self, requester: Requester, amount: Quantity) {
        let running = self.running.unwrap_or_default();
        match requester {
            Requester::Container => {
                self.running = Some(running.plus(amount));
                self.largest_container = self.largest_container.max(amount);
            }
            Requester::Sidecar => {
                self.running = Some(running.plus(amount));
                self.sidecars = self.sidecars.plus(amount);
            }
            // An init container runs alone, but for the sidecars that started before it.
            Requester::Init => {
                self.running = Some(running);
                self.init_peak = self.init_peak.max(self.sidecars.plus(amount));
            }
            Requester::PodRequest => self.pod_request = Some(amount),
            Requester::PodLimit => self.pod_limit = Some(amount),
            Requester::Overhead => self.overhead = amount,
        }
    }

    fn total(&self) -> Quantity {
        let containers = self.running.map(|running| running.max(self.init_peak));
        let amount = self.pod_request.or(containers).or(self.pod_limit);
        amount.unwrap_or_default().plus(self.overhead)
    }
}

/// A container's or a pod's requests and limits.
fn declared<'p>(holder: &'p Json<'p>) -> impl Iterator<Item = (&'p str, &'p Json<'p>)> {
    ["requests", "limits"]
        .into_iter()
        .flat_map(|field| entries(holder.get("resources").get(field)))
}

fn entries<'p>(map: &'p Json<'p>) -> impl Iterator<Item = (&'p str, &'p Json<'p>)> {
    map.entries().iter().map(|(name, amount)| (&**name, amount))
}

fn quantity(name: &str, amount: &Json) -> Result<Quantity, Invalid> {
    let parsed = Quantity::parse(amount.as_scalar().unwrap_or("0").trim());
    parsed.map_err(|why| why.of(format_args!("the pod's {}", name.escape_debug())))
}

/// The BestEffort class: no CPU or memory is asked for or limited.
pub fn is_best_effort(pod: Pod) -> bool {
    let holders = pod.containers().chain([pod.spec()]);
    !holders.flat_map(declared).any(|(name, amount)| {
        matches!(name, "cpu" | "memory")
            && quantity(name, amount).is_ok_and(|amount| amount > Quantity::ZERO)
    })
}

/// The resources from outside Kubernetes, such as `nvidia.com/gpu`, that any container names.
pub fn extended<'p>(pod: Pod<'p>) -> BTreeSet<&'p str> {
    let is_extended = |name: &&str| {
        name.contains('/')
            && !name.contains("kubernetes.io/")
            && !name.starts_with("requests.")
            && syntax::label_key(&format!("requests.{name}")).is_ok()
    };
    let names = pod.containers().flat_map(declared).map(|(name, _)| name);
    names.filter(is_extended).collect()
}
