//! What some claims ask for, with each selector already tried on every device.

use std::collections::HashMap;

use super::cel;
use super::evaluate::{self, Failure};
use super::inventory::{Device, DeviceId, Inventory};
use crate::document::{Json, quoted};
use crate::kube::scheduling::toleration::{Taint, Toleration};

/// The requests of all of one pod's claims, which are solved together.
#[derive(Default)]
pub struct Requests {
    pub list: Vec<Request>,
    /// For each `matchAttribute`: a number for the value that each device has.
    pub attributes: Vec<Vec<Option<usize>>>,
    /// Devices with the same number here are alike to every request and constraint.
    pub sorts: Vec<usize>,
    /// Why the pod would wait whichever devices were free.
    pub stuck: Option<String>,
    /// Worded for `notJudged`.
    pub unknown: Option<String>,
}

/// One request of one claim.
pub struct Request {
    /// The position of its claim among the pod's.
    pub claim: usize,
    /// For an extended resource. A node that has it in `allocatable` needs no device.
    pub resource: Option<String>,
    /// The first that can be met is taken.
    pub alternatives: Vec<Alternative>,
}

/// An exact request, or one of `firstAvailable`.
pub struct Alternative {
    pub class: String,
    /// `None` for all that match.
    pub count: Option<usize>,
    /// The positions of the attributes in which its devices must agree with others.
    pub attributes: Vec<usize>,
    fits: Vec<Fit>,
}

/// How near a device comes to an alternative.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Fit {
    OtherClass,
    NotSelected,
    Tainted,
    Usable,
}

impl Requests {
    /// Each claim is its spec. `class` gives a DeviceClass by its name.
    pub fn of<'c>(
        claims: &[Json],
        class: impl Fn(&str) -> &'c Json<'static>,
        inventory: &Inventory,
    ) -> Self {
        let mut all = Self::default();
        for (claim, spec) in claims.iter().enumerate() {
            let constraints = spec.at(&["devices", "constraints"]).items();
            let first_attribute = all.attributes.len();
            all.attributes.extend(
                constraints
                    .iter()
                    .map(|it| attribute_values(it.text("matchAttribute"), inventory)),
            );
            for request in spec.at(&["devices", "requests"]).items() {
                let mut alternatives = Vec::new();
                let exactly = Some(request.get("exactly")).filter(|it| !it.is_null());
                for written in exactly
                    .into_iter()
                    .chain(request.get("firstAvailable").items())
                {
                    let names = [
                        request.text("name").to_owned(),
                        format!("{}/{}", request.text("name"), written.text("name")),
                    ];
                    let mut alternative =
                        all.alternative(written, class(written.text("deviceClassName")), inventory);
                    for (constraint, position) in constraints.iter().zip(first_attribute..) {
                        let bound = constraint.get("requests");
                        if bound.items().is_empty()
                            || bound.strings().any(|it| names.iter().any(|own| own == it))
                        {
                            alternative.attributes.push(position);
                        }
                    }
                    alternatives.push(alternative);
                }
                let resource = request.entry_text("resource").map(str::to_owned);
                all.list.push(Request {
                    claim,
                    resource,
                    alternatives,
                });
            }
        }
        let mut sorts = HashMap::new();
        for id in 0..inventory.devices.len() {
            let alternatives = all.list.iter().flat_map(|it| &it.alternatives);
            let fits = Vec::from_iter(alternatives.map(|it| it.fit(id)));
            let values = Vec::from_iter(all.attributes.iter().map(|it| it.get(id).copied()));
            all.sorts.push(*sorts.entry((fits, values)).or_insert(id));
        }
        all
    }

    fn alternative(&mut self, written: &Json, class: &Json, inventory: &Inventory) -> Alternative {
        let name = written.text("deviceClassName");
        if class.is_null() {
            self.stuck = Some(format!("there is no DeviceClass {}", quoted(name)));
        }
        let mut fits = vec![Fit::OtherClass; inventory.devices.len()];
        self.narrow(
            &mut fits,
            [Fit::OtherClass, Fit::NotSelected],
            class.at(&["spec", "selectors"]),
            inventory,
        );
        self.narrow(
            &mut fits,
            [Fit::NotSelected, Fit::Tainted],
            written.get("selectors"),
            inventory,
        );
        for (fit, device) in fits.iter_mut().zip(&inventory.devices) {
            if *fit == Fit::Tainted && is_tolerated(device, written.get("tolerations")) {
                *fit = Fit::Usable;
            }
            if *fit >= Fit::Tainted && device.unknown.is_some() {
                self.unknown.clone_from(&device.unknown);
            }
        }
        let count = written
            .get("count")
            .as_i64()
            .and_then(|it| usize::try_from(it).ok());
        if count.is_none() && !written.get("count").is_null() {
            self.unknown = Some("a count of devices that is not a number".to_owned());
        }
        Alternative {
            class: name.to_owned(),
            count: (written.text("allocationMode") != "All").then_some(count.unwrap_or(1).max(1)),
            attributes: Vec::new(),
            fits,
        }
    }

    /// The devices that have come as far as `from`, and that pass these selectors, go on `to` the next step.
    fn narrow(
        &mut self,
        fits: &mut [Fit],
        [from, to]: [Fit; 2],
        selectors: &Json,
        inventory: &Inventory,
    ) {
        const OUTSIDE: &str = "a device selector that is outside podberth's subset of CEL";
        let parsed = selectors
            .items()
            .iter()
            .map(|it| cel::parse(it.get("cel").text("expression")));
        let Some(selectors) = parsed.collect::<Option<Vec<_>>>() else {
            self.unknown = Some(OUTSIDE.to_owned());
            return;
        };
        let (mut error, mut has_answers) = (None, false);
        for (fit, device) in fits
            .iter_mut()
            .zip(&inventory.devices)
            .filter(|(it, _)| **it == from)
        {
            let mut answers = selectors.iter().map(|it| evaluate::selects(it, device));
            match answers.find(|it| *it != Ok(true)).unwrap_or(Ok(true)) {
                Ok(true) => (*fit, has_answers) = (to, true),
                Ok(false) => has_answers = true,
                Err(Failure::Error(why)) => error = Some(why),
                Err(Failure::OutsideTheSubset) => self.unknown = Some(OUTSIDE.to_owned()),
            }
        }
        // The scheduler gives up on the pod whenever it meets an error, which it may not if other devices come first.
        match error {
            Some(why) if has_answers => {
                self.unknown = Some(format!(
                    "a device selector that fails on some devices: {why}"
                ))
            }
            Some(why) => self.stuck = Some(format!("its device selector fails: {why}")),
            None => {}
        }
    }
}

impl Alternative {
    pub fn is_in_class(&self, device: DeviceId) -> bool {
        self.fit(device) >= Fit::NotSelected
    }

    pub fn selects(&self, device: DeviceId) -> bool {
        self.fit(device) >= Fit::Tainted
    }

    pub fn can_use(&self, device: DeviceId) -> bool {
        self.fit(device) == Fit::Usable
    }

    /// `2 devices of class "gpu"`.
    pub fn text(&self) -> String {
        let devices = match self.count {
            Some(1) => "1 device".to_owned(),
            Some(count) => format!("{count} devices"),
            None => "all of a node's devices".to_owned(),
        };
        format!("{devices} of class {}", quoted(&self.class))
    }

    fn fit(&self, device: DeviceId) -> Fit {
        self.fits.get(device).copied().unwrap_or(Fit::OtherClass)
    }
}

fn is_tolerated(device: &Device, tolerations: &Json) -> bool {
    let taints = device.object.get("taints").items().iter().map(Taint::of);
    let mut hard = taints.filter(|it| ["NoSchedule", "NoExecute"].contains(&it.effect));
    hard.all(|taint| {
        tolerations
            .items()
            .iter()
            .any(|it| Toleration::of(it).tolerates(taint))
    })
}

fn attribute_values(attribute: &str, inventory: &Inventory) -> Vec<Option<usize>> {
    let (domain, name) = attribute.split_once('/').unwrap_or_default();
    let mut firsts = HashMap::new();
    let mut values = Vec::new();
    for (id, device) in inventory.devices.iter().enumerate() {
        let value = device.field("attributes", domain, name);
        values.push((!value.is_null()).then(|| *firsts.entry(value.to_string()).or_insert(id)));
    }
    values
}
