//! The annotation in which podberth records what it did to a pod. It is a stored format, and anyone
//! can write it.

use std::collections::HashMap;

use crate::document::{Json, View, write_json};
use crate::kube::meta::metadata::RECEIPT;
use crate::kube::meta::selector::Tags;
use crate::kube::pod::accessors::Pod;
use crate::kube::pod::field::{Layout, PLACES, PodField};
use crate::kube::pod::setting::{self, Identity, Setting};

const VERSION: i64 = 1;
const MAX_BYTES: usize = 4 << 10;

/// What a policy did to one pod.
#[derive(Default)]
pub struct Receipt<'r> {
    /// The digest of the policy that wrote it.
    pub policy: &'r str,
    /// The pod came with an `affinity` that had nothing in it, which `hasAffinity` can tell.
    pub had_empty_affinity: bool,
    pub rules: Vec<Entry<'r>>,
}

/// What one rule did.
#[derive(Clone, Default)]
pub struct Entry<'r> {
    pub rule: &'r str,
    pub added: Vec<Setting<'r>>,
    pub replaced: Vec<Setting<'r>>,
    /// The container and the name of each variable that it set. A value may be a secret.
    pub variables: Vec<(&'r str, &'r str)>,
}

/// The pod's receipt as a tree, if it has one that this release can read.
pub fn find(pod: &Json) -> Option<Json<'static>> {
    parse(Pod(pod).tag(Tags::Annotations, RECEIPT)?)
}

/// Parses the annotation's text. `None` if this release cannot read it.
pub fn parse(text: &str) -> Option<Json<'static>> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let tree = View::Whole.read(text).ok()?;
    (tree.get("v").as_i64() == Some(VERSION)).then(|| tree.owned())
}

impl<'r> Receipt<'r> {
    /// `tree` comes from [`find`]. What is misshapen in it is passed over.
    pub fn of(tree: &'r Json<'r>) -> Self {
        let mut rules = Vec::new();
        for rule in tree.get("rules").items() {
            let mut variables = Vec::new();
            for (container, names) in rule.get("env").entries() {
                variables.extend(names.strings().map(|name| (&**container, name)));
            }
            rules.push(Entry {
                rule: rule.text("name"),
                added: read_settings(rule.get("added")),
                replaced: read_settings(rule.get("replaced")),
                variables,
            });
        }
        Self {
            policy: tree.text("policy"),
            had_empty_affinity: tree.get("emptyAffinity").is_true(),
            rules,
        }
    }

    /// All that its rules added.
    pub fn added(&self) -> impl Iterator<Item = &Setting<'r>> {
        self.rules.iter().flat_map(|entry| &entry.added)
    }

    /// The pod as it was before, as far as `is_wanted` lets settings go or come back.
    pub fn undo(&self, pod: &Json, is_wanted: impl Fn(&Setting) -> bool) -> Json<'static> {
        let mut undone = pod.owned();
        let own = setting::all(pod).into_iter().map(|it| (it.identity(), it));
        let own: HashMap<Identity, Setting> = own.collect();
        for entry in self.rules.iter().rev() {
            let added: Vec<&Setting> = entry.added.iter().filter(|it| is_wanted(it)).collect();
            setting::remove_all(&added, &mut undone);
            for setting in entry.replaced.iter().filter(|it| is_wanted(it)) {
                // In the pod's own spelling, if it has one: the receipt's may be anything.
                own.get(&setting.identity())
                    .unwrap_or(setting)
                    .put_back(&mut undone);
            }
        }
        let [before, after] =
            [pod, &undone].map(|pod| Pod(pod).field(PodField::Affinity).is_null());
        if self.had_empty_affinity && after && !before {
            undone.set_at(PodField::Affinity.path(), Json::Object(Vec::new()));
        }
        undone
    }

    /// As much of it as fits, which may be nothing. `spare` is what the pod's other annotations leave.
    pub fn text_within(&self, spare: usize) -> Option<String> {
        let room = spare.saturating_sub(RECEIPT.len());
        // Later webhooks need room too.
        let roomy = room.saturating_sub(MAX_BYTES).min(MAX_BYTES);
        let (whole, count) = self.write(roomy, true);
        if count == self.rules.len() && whole.len() <= roomy {
            return Some(whole);
        }
        let (names, count) = self.write(room.min(MAX_BYTES), false);
        (count > 0).then_some(names)
    }

    /// With as many rules as fit in `limit`, and how many that is.
    fn write(&self, limit: usize, in_full: bool) -> (String, usize) {
        const END: &str = "]}";
        let mut out = String::with_capacity(512);
        out += &format!("{{\"v\":{VERSION},\"policy\":");
        write_json(&mut out, self.policy);
        if self.had_empty_affinity && in_full {
            out += ",\"emptyAffinity\":true";
        }
        out += ",\"rules\":[";
        let mut count = 0;
        for entry in &self.rules {
            let length = out.len();
            if count > 0 {
                out.push(',');
            }
            write_json(&mut out, &entry.to_json(in_full));
            if out.len() + END.len() > limit {
                out.truncate(length);
                break;
            }
            count += 1;
        }
        (out + END, count)
    }
}

impl Entry<'_> {
    pub fn is_bare(&self) -> bool {
        self.added.is_empty() && self.replaced.is_empty() && self.variables.is_empty()
    }

    fn to_json(&self, in_full: bool) -> Json<'_> {
        let mut json = Json::object([("name", self.rule.into())]);
        if !in_full {
            return json;
        }
        for (part, settings) in [("added", &self.added), ("replaced", &self.replaced)] {
            // No more could fit, and a pod chooses how many there are.
            for setting in settings.iter().take(MAX_BYTES) {
                let (name, value) = (setting.place.name, setting.value.clone());
                match setting.place.layout {
                    Layout::Map => json.set_at(&[part, name, setting.key], value),
                    Layout::Name => json.set_at(&[part, name], value),
                    Layout::List | Layout::Terms | Layout::Variables => {
                        json.push_at(&[part, name], value)
                    }
                }
            }
        }
        for (container, name) in self.variables.iter().take(MAX_BYTES) {
            json.push_at(&["env", container], (*name).into());
        }
        json
    }
}

fn read_settings<'r>(part: &'r Json<'r>) -> Vec<Setting<'r>> {
    let mut settings = Vec::new();
    for &(field, place) in &*PLACES {
        if place.layout != Layout::Variables {
            settings.extend(setting::in_place(field, place, part.get(place.name)));
        }
    }
    settings
}
