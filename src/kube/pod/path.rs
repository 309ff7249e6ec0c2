//! A path into a pod, as `pod.fields` spells it.

use std::fmt;

use super::field::PodField;
use crate::document::{Invalid, Json, View, require_is};

/// A line for each of the API's types: its name, and then `field` or `field:Type` for each field.
/// `[]` is a list and `{}` a map of texts.
const TYPES: &str = include_str!("pod_types.txt");
/// The API server does not store these when they are false.
const DROPPED_IF_FALSE: [&str; 6] = [
    "hostNetwork",
    "hostPID",
    "hostIPC",
    "stdin",
    "stdinOnce",
    "tty",
];
const MAX_STEPS: usize = 32;

/// Keys and indexes from a pod's root, with `*` for any.
#[derive(Clone)]
pub struct PodPath {
    written: String,
    pub steps: Vec<String>,
    /// For each of the first steps, as far as the types say: whether it is into a list.
    into_list: Vec<bool>,
    /// The first step that no pod of a known version has.
    pub unknown: Option<String>,
}

impl PodPath {
    /// It starts at the spec, unless its first key is `spec`, `metadata`, `labels` or `annotations`.
    pub fn parse(written: &str) -> Result<Self, Invalid> {
        let root = match written.split('.').next() {
            Some("spec" | "metadata") => "",
            Some("labels" | "annotations") => "metadata.",
            _ => "spec.",
        };
        let whole = format!("{root}{written}");
        let mut path = Self {
            written: written.to_owned(),
            steps: Vec::new(),
            into_list: Vec::new(),
            unknown: None,
        };
        let mut parts = whole.split('.');
        let mut kind = Some("Pod");
        while let Some(step) = parts.next() {
            if kind == Some("{}") {
                // A map's key may have dots of its own.
                let key: Vec<&str> = [step].into_iter().chain(parts.by_ref()).collect();
                path.steps.push(key.join("."));
            } else {
                kind = kind.and_then(|kind| path.enter(kind, step));
                path.steps.push(step.to_owned());
            }
        }
        let names_a_field = path.steps.get(1).is_some_and(|step| step != "*");
        let is_valid =
            names_a_field && path.steps.len() <= MAX_STEPS && !path.steps.contains(&String::new());
        let what = "a path, such as hostNetwork or volumes.*.csi.driver";
        require_is(is_valid, written, what)?;
        Ok(path)
    }

    /// The type that `step` leads to, if that is known.
    fn enter(&mut self, kind: &'static str, step: &str) -> Option<&'static str> {
        let item = kind.strip_prefix("[]");
        let next = match item {
            Some(_) if step == "*" || step.parse::<usize>().is_ok() => item,
            Some(_) => None,
            None if step == "*" && !kind.is_empty() => return None,
            None => field_type(kind, step),
        };
        if next.is_none() {
            self.unknown = Some(step.to_owned());
        }
        if next.is_some() || item.is_none() {
            self.into_list.push(item.is_some());
        }
        next
    }

    /// What has to be parsed of a pod.
    pub fn view(&self) -> View {
        let mut view = View::Whole;
        for (step, is_item) in self.steps.iter().zip(&self.into_list).rev() {
            view = if *is_item {
                View::list(view)
            } else {
                View::Object {
                    named: vec![(step.clone().into(), view)],
                    others: None,
                }
            };
        }
        view
    }

    /// The field that actions could change it by, and for a map the key.
    pub fn field(&self) -> (PodField, &str) {
        for field in PodField::ALWAYS_PARSED {
            let row = field.row();
            if row.path.len() == 2
                && !row.places.is_empty()
                && self.steps.iter().take(2).eq(row.path)
            {
                let is_map = matches!(field, PodField::NodeSelector | PodField::Tags(_));
                if is_map && let Some(key) = self.steps.get(2) {
                    return (field, key);
                }
                return (field, "*");
            }
        }
        match self.steps.get(3).map(String::as_str) {
            Some("env") => (PodField::Env, "*"),
            Some(_) | None => (PodField::Other, "*"),
        }
    }

    /// The field of the spec or the metadata that it goes through.
    pub fn top(&self) -> &str {
        self.steps.get(1).map_or("", String::as_str)
    }

    /// All that is there and is not empty. A list stands for its items.
    pub fn find<'p>(&self, pod: &'p Json<'p>) -> Vec<&'p Json<'p>> {
        let mut found = vec![pod];
        for step in &self.steps {
            let mut next = Vec::new();
            for parent in found {
                if step == "*" {
                    next.extend(parent.items());
                    next.extend(parent.entries().iter().map(|(_, value)| value));
                } else if let Json::Array(items) = parent {
                    next.extend(step.parse().ok().and_then(|index: usize| items.get(index)));
                } else {
                    next.push(parent.get(step));
                }
            }
            found = next;
        }
        let last = self.steps.last().map_or("", String::as_str);
        let mut values = Vec::new();
        for value in found {
            match value {
                Json::Array(items) => values.extend(items),
                Json::Null => {}
                Json::Bool(false) if DROPPED_IF_FALSE.contains(&last) => {}
                Json::String(text) if text.is_empty() => {}
                Json::Object(entries) if entries.is_empty() => {}
                Json::Bool(_) | Json::Number(_) | Json::String(_) | Json::Object(_) => {
                    values.push(value)
                }
            }
        }
        values
    }
}

/// The type of a field of this type. Empty for a text, a number or a flag.
fn field_type(kind: &str, name: &str) -> Option<&'static str> {
    let mut lines = TYPES.lines();
    let fields = lines.find_map(|line| line.strip_prefix(kind)?.strip_prefix(' '))?;
    for field in fields.split(' ') {
        let (known, kind) = field.split_once(':').unwrap_or((field, ""));
        if known == name {
            return Some(kind);
        }
    }
    None
}

impl fmt::Display for PodPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.escape_debug().fmt(f)
    }
}
