//! A pod's placement as a set of separate settings, to compare two pods or to take a policy's edits back out.

use std::fmt;

use crate::document::{Json, quoted};
use crate::kube::affinity::{self, PREFERRED, REQUIRED, REQUIRED_TERMS, TERM_PARTS};
use crate::kube::pod::{CONTAINER_LISTS, DEFAULT_SCHEDULER, Pod};
use crate::kube::selector::Requirement;
use crate::kube::toleration::Toleration;

/// A place in a pod that rules write to, and what reports call one of the things there.
#[derive(PartialEq, Eq)]
pub struct Place {
    path: &'static [&'static str],
    noun: &'static str,
}

pub static GATES: Place = Place {
    path: &["spec", "schedulingGates"],
    noun: "gate",
};
static TOLERATIONS: Place = Place {
    path: &["spec", "tolerations"],
    noun: "toleration",
};
static REQUIREMENTS: Place = Place {
    path: &REQUIRED_TERMS,
    noun: "required node affinity",
};
static ENV: Place = Place {
    path: &[],
    noun: "env",
};
static LABELS: Place = Place {
    path: &["metadata", "labels"],
    noun: "label",
};
static ANNOTATIONS: Place = Place {
    path: &["metadata", "annotations"],
    noun: "annotation",
};

/// Those that hold a list, a map or a name.
static PLAIN_PLACES: [&Place; 14] = [
    &TOLERATIONS,
    &Place {
        path: &["spec", "nodeSelector"],
        noun: "nodeSelector",
    },
    &Place {
        path: &["spec", "affinity", "nodeAffinity", PREFERRED],
        noun: "preferred node affinity",
    },
    &Place {
        path: &["spec", "affinity", "podAffinity", REQUIRED],
        noun: "required pod affinity",
    },
    &Place {
        path: &["spec", "affinity", "podAffinity", PREFERRED],
        noun: "preferred pod affinity",
    },
    &Place {
        path: &["spec", "affinity", "podAntiAffinity", REQUIRED],
        noun: "required pod anti-affinity",
    },
    &Place {
        path: &["spec", "affinity", "podAntiAffinity", PREFERRED],
        noun: "preferred pod anti-affinity",
    },
    &Place {
        path: &["spec", "topologySpreadConstraints"],
        noun: "spread",
    },
    &GATES,
    &Place {
        path: &["spec", "schedulerName"],
        noun: "schedulerName",
    },
    &Place {
        path: &["spec", "priorityClassName"],
        noun: "priorityClassName",
    },
    &Place {
        path: &["spec", "runtimeClassName"],
        noun: "runtimeClassName",
    },
    &LABELS,
    &ANNOTATIONS,
];

#[derive(Clone)]
pub struct Setting<'p> {
    pub place: &'static Place,
    /// In a map. Otherwise empty.
    key: &'p str,
    value: &'p Json<'p>,
}

pub fn settings<'p>(pod: &'p Json<'p>) -> Vec<Setting<'p>> {
    let mut all = Vec::new();
    for place in PLAIN_PLACES {
        let found = pod.at(place.path);
        let name = found
            .as_str()
            .filter(|name| !matches!(*name, "" | DEFAULT_SCHEDULER))
            .map(|_| found);
        all.extend(found.items().iter().chain(name).map(|value| Setting {
            place,
            key: "",
            value,
        }));
        all.extend(
            found
                .entries()
                .iter()
                .map(|(key, value)| Setting { place, key, value }),
        );
    }
    let requirements = pod
        .at(&REQUIRED_TERMS)
        .items()
        .iter()
        .flat_map(|term| TERM_PARTS.map(|part| term.get(part)))
        .flat_map(Json::items);
    let variables = Pod(pod)
        .containers()
        .flat_map(|container| container.get("env").items());
    for (place, value) in requirements
        .map(|value| (&REQUIREMENTS, value))
        .chain(variables.map(|value| (&ENV, value)))
    {
        all.push(Setting {
            place,
            key: "",
            value,
        });
    }
    all
}

/// What `new` has that `old` lacks, marked `+`, and the reverse, marked `-`.
pub fn changes<'p>(old: &'p Json<'p>, new: &'p Json<'p>) -> Vec<(char, Setting<'p>)> {
    let (mut removed, mut added) = (settings(old), settings(new));
    removed.retain(|setting| {
        added
            .iter()
            .position(|other| other == setting)
            .map(|index| added.remove(index))
            .is_none()
    });
    let mut changes = Vec::new();
    for change in removed
        .into_iter()
        .map(|setting| ('-', setting))
        .chain(added.into_iter().map(|setting| ('+', setting)))
    {
        // One requirement may go into several terms, and one variable into several containers.
        if !changes.contains(&change) {
            changes.push(change);
        }
    }
    changes
}

/// A stored pod without what a policy put there: without all that `place` would put back.
///
/// A value that the owner wrote and the policy also wants cannot be told from the policy's own.
pub fn unplace(
    stored: &Json<'static>,
    with_tags: bool,
    place: impl Fn(Json<'static>) -> Result<Json<'static>, String>,
) -> Result<Json<'static>, String> {
    let without = |removed: &[&Setting]| {
        let mut pod = stored.clone();
        removed
            .iter()
            .for_each(|setting| setting.remove_from(&mut pod));
        pod
    };
    let all = settings(stored);
    let is_tag = |setting: &&Setting| [&LABELS, &ANNOTATIONS, &ENV].contains(&setting.place);
    // All at once first, since a rule may skip a pod that has any one of its edits.
    let mut removed: Vec<&Setting> = all.iter().filter(|setting| !is_tag(setting)).collect();
    loop {
        let (placed, count) = (place(without(&removed))?, removed.len());
        let restored = settings(&placed);
        removed.retain(|setting| restored.contains(setting));
        if removed.len() == count {
            break;
        }
    }
    // Then one by one, since a rule may have matched on a setting that is the owner's.
    for setting in all.iter().filter(|setting| with_tags || !is_tag(setting)) {
        if !removed.contains(&setting) {
            removed.push(setting);
            let placed = place(without(&removed))?;
            let restored = settings(&placed);
            removed.truncate(
                removed.len()
                    - usize::from(!removed.iter().all(|setting| restored.contains(setting))),
            );
        }
    }
    Ok(without(&removed))
}

impl Setting<'_> {
    fn remove_from(&self, pod: &mut Json<'static>) {
        let drop_from = |list: Option<&mut Json>| {
            if let Some(Json::Array(items)) = list {
                items.retain(|item| item != self.value);
            }
        };
        match pod.at_mut(self.place.path) {
            Some(pod) if self.place == &ENV => {
                for list in CONTAINER_LISTS {
                    let containers = pod
                        .at_mut(&["spec", list])
                        .map(Json::items_mut)
                        .unwrap_or_default();
                    containers
                        .iter_mut()
                        .for_each(|container| drop_from(container.get_mut("env")));
                }
            }
            Some(Json::Array(terms)) if self.place == &REQUIREMENTS => {
                let mut kept: Vec<Json> = Vec::new();
                for mut term in terms.drain(..) {
                    TERM_PARTS
                        .iter()
                        .for_each(|part| drop_from(term.get_mut(part)));
                    kept.extend(
                        (!affinity::is_empty(&term) && !affinity::has(&kept, &term))
                            .then_some(term),
                    );
                }
                *terms = kept;
            }
            Some(map @ Json::Object(_)) => drop(map.take(self.key)),
            Some(name @ Json::String(_)) => *name = Json::Null,
            list => drop_from(list),
        }
        // What is left empty goes too, from the inside out.
        for path in (2..=self.place.path.len())
            .rev()
            .filter_map(|length| self.place.path.get(..length))
        {
            let Some((last, parent)) = path.split_last() else {
                continue;
            };
            if pod.at(path).items().is_empty() && pod.at(path).entries().is_empty() {
                pod.at_mut(parent).map(|parent| parent.take(last));
            }
        }
    }
}

impl<'b> PartialEq<Setting<'b>> for Setting<'_> {
    fn eq(&self, other: &Setting<'b>) -> bool {
        std::ptr::eq(self.place, other.place) && self.key == other.key && self.value == other.value
    }
}

impl fmt::Display for Setting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, key, value } = self;
        let detail = match value.as_str() {
            Some(text) if *place == &ANNOTATIONS => format!("{key}={}", quoted(text)),
            Some(text) if key.is_empty() => text.to_owned(),
            Some(text) => format!("{key}={text}"),
            None if *place == &TOLERATIONS => Toleration::of(value).to_string(),
            None if *place == &REQUIREMENTS => {
                Requirement::from_json(value).map_or_else(|why| why, |need| need.to_string())
            }
            // Not its value, which may be a secret.
            None if *place == &ENV || *place == &GATES => value.text("name").to_owned(),
            None if !value.text("topologyKey").is_empty() => {
                format!("by {}", value.text("topologyKey"))
            }
            None => value.to_string(),
        };
        write!(f, "{} {detail}", place.noun)
    }
}
