//! The built-in policies. Each is an ordinary policy file, or is translated from another system's config.

use super::volcano;
use crate::document::{self, Invalid, Node, Problems, did_you_mean, quoted};

/// A policy that is built in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Preset {
    name: &'static str,
    /// JSON, which every build can read. Empty when the config file is all there is.
    text: &'static str,
}

macro_rules! built_in {
    ($name:literal) => {
        Preset {
            name: $name,
            text: include_str!(concat!("../../manifests/presets/", $name, ".json")),
        }
    };
}

const PRESETS: [Preset; 7] = [
    built_in!("statcan"),
    built_in!("lifespan"),
    built_in!("slack"),
    Preset {
        name: "volcano",
        text: "",
    },
    built_in!("keptn"),
    built_in!("keptn-v1alpha2"),
    built_in!("in-tree"),
];

impl Preset {
    pub fn named(name: &str) -> Result<Self, Invalid> {
        if let Some(preset) = PRESETS.into_iter().find(|preset| preset.name == name) {
            return Ok(preset);
        }
        let hint = did_you_mean(name, PRESETS.map(|preset| preset.name));
        Err(Invalid(format!("{} is not a preset{hint}", quoted(name))))
    }

    pub fn takes_a_file(self) -> bool {
        matches!(self.name, "statcan" | "volcano")
    }

    /// A key that its system's config file has, and others do not.
    pub fn marker(self) -> &'static str {
        if self.has_rules() {
            "bigCPUns"
        } else {
            "resourceGroups"
        }
    }

    pub fn has_rules(self) -> bool {
        !self.text.is_empty()
    }

    pub fn file_name(self) -> String {
        if self.has_rules() {
            format!("presets/{}.json", self.name)
        } else {
            format!("preset {}", self.name)
        }
    }

    /// `config` is null when no file was given.
    pub fn document(self, config: &Node, warnings: &mut Problems) -> Result<Node, Problems> {
        if !config.is_null() && !config.is_map() {
            return Err(vec![config.is_not("a map")]);
        }
        if !self.has_rules() {
            return volcano::translate(config, warnings);
        }
        let mut document = document::parse_one(self.text).map_err(|problem| vec![problem])?;
        // Each list in the policy's values comes from the config file.
        let values = document
            .entries_mut()
            .iter_mut()
            .filter(|it| it.0.text() == "values");
        for (name, list) in values.flat_map(|(_, values)| values.entries_mut()) {
            let given = config.get(name.text());
            if !list.is_list() {
                continue;
            }
            if !given.is_null() && !given.is_list() {
                let why = format!("{} must be a list of namespaces", name.text());
                return Err(vec![given.problem(why)]);
            }
            *list = volcano::namespaces(given, warnings);
        }
        Ok(document)
    }
}
