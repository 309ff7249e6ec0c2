//! A pod's placement as a set of separate settings, which can be compared and taken off one by one.

use std::collections::HashSet;
use std::fmt;

use super::accessors::{CONTAINER_LISTS, DEFAULT_SCHEDULER, Pod};
use super::canonical::canonical;
use super::field::{Layout, PLACES, Place, PodField};
use crate::document::{Json, quoted};
use crate::kube::admission::patch::{Draft, PatchOp, Segment, child, path};
use crate::kube::meta::metadata::RECEIPT;
use crate::kube::meta::selector::{Requirement, Tags};
use crate::kube::scheduling::affinity::{self, TERM_PARTS};
use crate::kube::scheduling::toleration::Toleration;

/// One thing that a rule could have put into a pod.
#[derive(Clone)]
pub struct Setting<'p> {
    pub field: PodField,
    pub place: &'static Place,
    /// Its key, if it is an entry of a map. Otherwise empty.
    pub key: &'p str,
    pub value: &'p Json<'p>,
}

/// What tells a setting from every other, however it is spelt.
pub type Identity = (&'static str, String);

/// All of a pod's. Those that can repeat, in several terms or containers, come last.
pub fn all<'p>(pod: &'p Json<'p>) -> Vec<Setting<'p>> {
    let mut settings = at(&[], pod);
    for &(field, place) in &*PLACES {
        if place.layout == Layout::Variables {
            for container in Pod(pod).containers() {
                settings.extend(in_place(field, place, container.get("env")));
            }
        }
    }
    settings.sort_by_key(|it| matches!(it.place.layout, Layout::Terms | Layout::Variables));
    settings
}

pub fn identities(settings: &[Setting]) -> HashSet<Identity> {
    settings.iter().map(Setting::identity).collect()
}

/// Whether two pods have the same, each as often, and admit the same nodes.
pub fn are_same(a: &Json, b: &Json) -> bool {
    let sorted = |pod: &Json| {
        let mut settings = all(pod);
        settings.retain(|it| it.place.layout != Layout::Terms);
        let mut identities: Vec<Identity> = settings.iter().map(Setting::identity).collect();
        identities.sort_unstable();
        identities
    };
    sorted(a) == sorted(b) && affinity::are_equivalent(a, b)
}

/// Those in a value that stands at `path` of a pod, but for variables.
pub fn at<'p>(path: &'p [Segment], value: &'p Json<'p>) -> Vec<Setting<'p>> {
    let mut settings = Vec::new();
    for &(field, place) in &*PLACES {
        let mut steps = path.iter().zip(place.path);
        let is_on_the_way =
            steps.all(|(step, key)| matches!(step, Segment::Key(own) if own == key));
        if !is_on_the_way || place.layout == Layout::Variables {
            continue;
        }
        let whole = |key| Setting::new(field, place, key, value);
        match (place.path.get(path.len()..), path.last()) {
            (Some(rest), _) if place.layout == Layout::Terms => {
                for term in value.at(rest).items() {
                    for part in TERM_PARTS {
                        settings.extend(in_place(field, place, term.get(part)));
                    }
                }
            }
            (Some(rest), _) => settings.extend(in_place(field, place, value.at(rest))),
            (None, _) if value.is_null() => {}
            (None, Some(Segment::Key(key))) => settings.push(whole(key)),
            (None, _) => settings.push(whole("")),
        }
    }
    settings
}

/// Those that an operation writes, but for variables.
pub fn added_by<'p>(operation: &'p PatchOp) -> Vec<Setting<'p>> {
    at(&operation.path, operation.value().unwrap_or(&Json::Null))
}

/// `found` is a map, a name, or a list of items, requirements or variables.
pub fn in_place<'p>(
    field: PodField,
    place: &'static Place,
    found: &'p Json<'p>,
) -> Vec<Setting<'p>> {
    let setting = |key, value| Setting::new(field, place, key, value);
    match place.layout {
        Layout::List | Layout::Terms | Layout::Variables => {
            found.items().iter().map(|item| setting("", item)).collect()
        }
        Layout::Map => {
            let entries = found.entries().iter().filter(|(key, _)| key != RECEIPT);
            entries.map(|(key, value)| setting(key, value)).collect()
        }
        Layout::Name => match found.as_str() {
            None | Some("" | DEFAULT_SCHEDULER) => Vec::new(),
            Some(_) => vec![setting("", found)],
        },
    }
}

/// Edits the draft until it has the settings of `target`, but for variables.
pub fn adopt(draft: &mut Draft, target: &Json) {
    for field in PodField::ALWAYS_PARSED {
        let row = field.row();
        let own = draft.current().at(row.path);
        let wanted = target.at(row.path);
        if row.places.is_empty() || field == PodField::Env || own == wanted {
            continue;
        }
        if wanted.is_null() {
            draft.remove(path(row.path));
        } else if let PodField::Tags(_) = field {
            // Annotations can be large, so only those that differ are written.
            let own = own.owned();
            let entry = |key: &str| child(path(row.path), Segment::Key(key.to_owned().into()));
            for (key, _) in own.pairs() {
                if wanted.entry_text(key).is_none() {
                    draft.remove(entry(key));
                }
            }
            for (key, value) in wanted.entries() {
                draft.set(entry(key), value.owned());
            }
        } else {
            draft.set(path(row.path), wanted.owned());
        }
    }
}

impl<'p> Setting<'p> {
    fn new(field: PodField, place: &'static Place, key: &'p str, value: &'p Json<'p>) -> Self {
        Self {
            field,
            place,
            key,
            value,
        }
    }

    pub fn identity(&self) -> Identity {
        let value = match self.value {
            Json::Null => "\"\"".to_owned(),
            value => canonical(value),
        };
        (self.place.name, format!("{}={value}", self.key))
    }

    /// Its value, if that is a string.
    pub fn text(&self) -> &'p str {
        self.value.as_str().unwrap_or_default()
    }

    /// Its requirement on a node, if it is an entry of the selector or part of the required affinity.
    pub fn requirement(&self) -> Option<Requirement> {
        if self.field == PodField::NodeSelector {
            Some(Requirement::equals(self.key, self.text()))
        } else if self.place.layout == Layout::Terms {
            Requirement::from_json(self.value).ok()
        } else {
            None
        }
    }

    /// Adds it, unless something else holds its key or name. Requirements and variables are never
    /// replaced, and so never put back.
    pub fn put_back(&self, pod: &mut Json<'static>) {
        let path = self.place.path;
        let value = self.value.owned();
        let found = pod.at(path);
        match self.place.layout {
            Layout::List if !affinity::has(found.items(), &value) => pod.push_at(path, value),
            Layout::Map if found.entry_text(self.key).is_none() => {
                let mut map = found.clone();
                map.set(self.key.to_owned(), value);
                pod.set_at(path, map);
            }
            Layout::Name if found.is_null() => pod.set_at(path, value),
            Layout::List | Layout::Map | Layout::Name | Layout::Terms | Layout::Variables => {}
        }
    }
}

/// Those that the pod has. What is left empty goes too.
pub fn remove_all(settings: &[&Setting], pod: &mut Json) {
    let identities: HashSet<Identity> = settings.iter().map(|it| it.identity()).collect();
    for &(field, place) in &*PLACES {
        if settings.iter().all(|it| it.place.name != place.name) {
            continue;
        }
        let stays = |key: &str, value: &Json| {
            !identities.contains(&Setting::new(field, place, key, value).identity())
        };
        let remove_from = |list: Option<&mut Json>| {
            if let Some(Json::Array(items)) = list {
                items.retain(|item| stays("", item));
            }
        };
        let Some(found) = pod.at_mut(place.path) else {
            continue;
        };
        match place.layout {
            Layout::List => remove_from(Some(found)),
            Layout::Map => {
                if let Json::Object(entries) = found {
                    entries.retain(|(key, value)| stays(key, value));
                }
            }
            Layout::Name if stays("", found) => continue,
            Layout::Name => *found = Json::Null,
            Layout::Terms => {
                let mut terms = std::mem::take(found).into_items();
                let mut any_emptied = false;
                for term in terms.iter_mut().filter(|term| !affinity::is_empty(term)) {
                    for part in TERM_PARTS {
                        remove_from(term.get_mut(part));
                    }
                    any_emptied |= affinity::is_empty(term);
                }
                // An empty term matches no node. It is the pod's own only if the pod had terms.
                let mut seen = HashSet::new();
                terms.retain(|term| {
                    !(any_emptied && affinity::is_empty(term)) && seen.insert(canonical(term))
                });
                *found = Json::Array(terms);
            }
            Layout::Variables => {
                for list in CONTAINER_LISTS {
                    for container in found.get_mut(list).map(Json::items_mut).unwrap_or_default() {
                        remove_from(container.get_mut("env"));
                    }
                }
            }
        }
        prune(pod, place.path);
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

/// As reports show it.
impl fmt::Display for Setting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (place, key, value, text) = (self.place, self.key, self.value, self.text());
        write!(f, "{} ", place.noun)?;
        match self.field {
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
