//! A pod's placement as a set of separate settings, which can be compared and taken off one by one.

use std::fmt;

use super::affinity::{self, TERM_PARTS};
use super::field::{Layout, Place, PodField};
use super::pod::{CONTAINER_LISTS, DEFAULT_SCHEDULER, Pod};
use super::selector::{Requirement, Tags};
use super::toleration::Toleration;
use crate::document::{Json, quoted};

/// One thing that a rule could have put into a pod.
#[derive(Clone)]
pub struct Setting<'p> {
    pub field: PodField,
    pub place: &'static Place,
    /// In a map. Otherwise empty.
    pub key: &'p str,
    pub value: &'p Json<'p>,
}

/// All of a pod's. Those that can repeat, in several terms or containers, come last.
pub fn all<'p>(pod: &'p Json<'p>) -> Vec<Setting<'p>> {
    let (mut single, mut repeated) = (Vec::new(), Vec::new());
    for field in PodField::ALWAYS_PARSED {
        for place in field.row().places {
            let found = pod.at(place.path);
            let item = |value| Setting {
                field,
                place,
                key: "",
                value,
            };
            match place.layout {
                Layout::List => single.extend(found.items().iter().map(item)),
                Layout::Map => {
                    for (key, value) in found.entries() {
                        single.push(Setting { key, ..item(value) });
                    }
                }
                Layout::Name => {
                    if !matches!(found.as_str(), None | Some("" | DEFAULT_SCHEDULER)) {
                        single.push(item(found));
                    }
                }
                Layout::Terms => {
                    for term in found.items() {
                        for part in TERM_PARTS {
                            repeated.extend(term.get(part).items().iter().map(item));
                        }
                    }
                }
                Layout::Variables => {
                    for container in Pod(pod).containers() {
                        repeated.extend(container.get("env").items().iter().map(item));
                    }
                }
            }
        }
    }
    single.extend(repeated);
    single
}

impl Setting<'_> {
    /// What is left empty goes too.
    pub fn remove_from(&self, pod: &mut Json) {
        let Some(found) = pod.at_mut(self.place.path) else {
            return;
        };
        match self.place.layout {
            Layout::List => self.remove_from_list(Some(found)),
            Layout::Map => {
                found.take(self.key);
            }
            Layout::Name => *found = Json::Null,
            Layout::Terms => {
                let mut kept = Vec::new();
                for mut term in std::mem::take(found).into_items() {
                    for part in TERM_PARTS {
                        self.remove_from_list(term.get_mut(part));
                    }
                    if !affinity::is_empty(&term) && !affinity::has(&kept, &term) {
                        kept.push(term);
                    }
                }
                *found = Json::Array(kept);
            }
            Layout::Variables => {
                for list in CONTAINER_LISTS {
                    for container in found.get_mut(list).map(Json::items_mut).unwrap_or_default() {
                        self.remove_from_list(container.get_mut("env"));
                    }
                }
            }
        }
        prune(pod, self.place.path);
    }

    fn remove_from_list(&self, list: Option<&mut Json>) {
        if let Some(Json::Array(items)) = list {
            items.retain(|item| item != self.value);
        }
    }
}

/// Removes what is empty along `path`, from the inside out, but never the spec or the metadata.
fn prune(pod: &mut Json, mut path: &[&str]) {
    while let [parent @ .., last] = path
        && !parent.is_empty()
    {
        let found = pod.at(path);
        if !found.items().is_empty() || !found.entries().is_empty() {
            return;
        }
        if let Some(parent) = pod.at_mut(parent) {
            parent.take(last);
        }
        path = parent;
    }
}

impl<'b> PartialEq<Setting<'b>> for Setting<'_> {
    fn eq(&self, other: &Setting<'b>) -> bool {
        self.place.noun == other.place.noun && self.key == other.key && self.value == other.value
    }
}

/// As reports show it.
impl fmt::Display for Setting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            field,
            place,
            key,
            value,
        } = self;
        let text = value.as_str().unwrap_or_default();
        write!(f, "{} ", place.noun)?;
        match field {
            PodField::Tags(Tags::Annotations) => write!(f, "{key}={}", quoted(text)),
            PodField::Tags(Tags::Labels) | PodField::NodeSelector => write!(f, "{key}={text}"),
            PodField::Scalar(_) => f.write_str(text),
            PodField::Tolerations => Toleration::of(value).fmt(f),
            // Not a variable's value, which may be a secret.
            PodField::Env | PodField::Gates => f.write_str(value.text("name")),
            _ if place.layout == Layout::Terms => match Requirement::from_json(value) {
                Ok(requirement) => requirement.fmt(f),
                Err(why) => why.fmt(f),
            },
            _ if !value.text("topologyKey").is_empty() => {
                write!(f, "by {}", value.text("topologyKey"))
            }
            _ => value.fmt(f),
        }
    }
}
