//! How much of a resource a pod asks for.

use std::collections::{BTreeMap, BTreeSet};

use super::pod::Pod;
use super::quantity::Quantity;
use super::syntax;
use crate::document::Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// What the scheduler reserves on a node.
    Pod,
    /// The most that any one container asks for, init containers left out.
    LargestContainer,
}

/// The amount of each resource that the pod mentions and `is_wanted` picks.
pub fn amounts<'p>(
    pod: Pod<'p>,
    measure: Measure,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<BTreeMap<&'p str, Quantity>, String> {
    let mut tallies: BTreeMap<&str, Tally> = BTreeMap::new();
    let mut count = |entries: &mut dyn Iterator<Item = (&'p str, &'p Json<'p>)>,
                     add: fn(&mut Tally, Quantity)| {
        for (name, amount) in entries.filter(|(name, _)| is_wanted(name)) {
            add(tallies.entry(name).or_default(), quantity(name, amount)?);
        }
        Ok::<(), String>(())
    };
    let spec = pod.spec();
    for container in spec.get("containers").items() {
        count(&mut requests(container).into_iter(), Tally::add_container)?;
    }
    if measure == Measure::LargestContainer {
        return Ok(tallies.into_iter().map(|(name, tally)| (name, tally.largest_container)).collect());
    }
    for container in spec.get("initContainers").items() {
        let is_sidecar = container.text("restartPolicy") == "Always";
        count(
            &mut requests(container).into_iter(),
            if is_sidecar { Tally::add_sidecar } else { Tally::add_init },
        )?;
    }
    count(&mut declared(spec, "requests"), |tally, amount| tally.pod_request = Some(amount))?;
    count(&mut declared(spec, "limits"), |tally, amount| tally.pod_limit = Some(amount))?;
    count(&mut entries(spec.get("overhead")), |tally, amount| tally.overhead = amount)?;
    Ok(tallies.into_iter().map(|(name, tally)| (name, tally.total())).collect())
}

#[derive(Default)]
struct Tally {
    /// `None` until some container names the resource.
    running: Option<Quantity>,
    sidecars: Quantity,
    init_peak: Quantity,
    largest_container: Quantity,
    pod_request: Option<Quantity>,
    pod_limit: Option<Quantity>,
    overhead: Quantity,
}

impl Tally {
    fn add_container(&mut self, amount: Quantity) {
        self.run(amount);
        self.largest_container = self.largest_container.max(amount);
    }

    fn add_sidecar(&mut self, amount: Quantity) {
        self.run(amount);
        self.sidecars = self.sidecars.plus(amount);
    }

    /// An init container runs alone, but for the sidecars that started before it.
    fn add_init(&mut self, amount: Quantity) {
        self.run(Quantity::ZERO);
        self.init_peak = self.init_peak.max(self.sidecars.plus(amount));
    }

    fn run(&mut self, amount: Quantity) {
        self.running = Some(self.running.unwrap_or_default().plus(amount));
    }

    fn total(&self) -> Quantity {
        let containers = self.running.map(|running| running.max(self.init_peak));
        self.pod_request.or(containers).or(self.pod_limit).unwrap_or_default().plus(self.overhead)
    }
}

/// A container's requests, with a limit standing in for each one that is missing.
fn requests<'p>(container: &'p Json<'p>) -> BTreeMap<&'p str, &'p Json<'p>> {
    let mut requests = BTreeMap::new();
    requests.extend(declared(container, "limits").chain(declared(container, "requests")));
    requests
}

fn declared<'p>(
    holder: &'p Json<'p>,
    field: &str,
) -> impl Iterator<Item = (&'p str, &'p Json<'p>)> + use<'p> {
    entries(holder.get("resources").get(field))
}

fn entries<'p>(map: &'p Json<'p>) -> impl Iterator<Item = (&'p str, &'p Json<'p>)> {
    map.entries().iter().map(|(name, amount)| (&**name, amount))
}

fn quantity(name: &str, amount: &Json) -> Result<Quantity, String> {
    let parsed = amount.as_scalar().map_or(Ok(Quantity::ZERO), |text| Quantity::parse(text.trim()));
    parsed.map_err(|why| format!("the pod's {}: {why}", name.escape_debug()))
}

/// The BestEffort class: no CPU or memory is asked for or limited.
pub fn is_best_effort(pod: Pod) -> bool {
    let holders = pod.containers().chain([pod.spec()]);
    !holders.flat_map(|holder| declared(holder, "requests").chain(declared(holder, "limits"))).any(
        |(name, amount)| {
            matches!(name, "cpu" | "memory")
                && quantity(name, amount).is_ok_and(|amount| amount > Quantity::ZERO)
        },
    )
}

/// The resources from outside Kubernetes, such as `nvidia.com/gpu`, that any container names.
pub fn extended<'p>(pod: Pod<'p>) -> BTreeSet<&'p str> {
    let is_extended = |name: &&str| {
        name.contains('/')
            && !name.contains("kubernetes.io/")
            && !name.starts_with("requests.")
            && syntax::label_key(&format!("requests.{name}")).is_ok()
    };
    pod.containers().flat_map(|container| requests(container).into_keys()).filter(is_extended).collect()
}
