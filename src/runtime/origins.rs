//! Reads the policy files and presets that the command line names.

use std::path::{Path, PathBuf};

use super::files::{expand, name, read};
use crate::policy::load::{File, MAX_POLICY_BYTES, Source};
use crate::policy::preset::Preset;

/// Where a policy comes from.
#[derive(Clone)]
pub enum Origin {
    Policy(PathBuf),
    Preset(Preset, Option<PathBuf>),
}

impl Origin {
    /// `NAME` or `NAME=FILE`.
    pub fn preset(text: &str) -> Result<Self, String> {
        let (name, file) = text
            .split_once('=')
            .map_or((text, None), |(name, file)| (name, Some(file.into())));
        let preset = Preset::named(name)?;
        if file.is_some() && !preset.takes_a_file() {
            return Err(format!("the preset {name} takes no file"));
        }
        Ok(Self::Preset(preset, file))
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Policy(path) => Some(path),
            Self::Preset(_, path) => path.as_deref(),
        }
    }
}

pub fn read_sources(origins: &[Origin]) -> Result<Vec<Source>, String> {
    let file = |path: &Path| {
        read(path, MAX_POLICY_BYTES).map(|bytes| File {
            name: name(path),
            bytes,
        })
    };
    let mut sources = Vec::new();
    for origin in origins {
        match origin {
            Origin::Preset(preset, path) => sources.push(Source::Preset(
                *preset,
                path.as_deref().map(file).transpose()?,
            )),
            Origin::Policy(path) => {
                for path in expand(path)? {
                    sources.push(Source::Policy(file(&path)?));
                }
            }
        }
    }
    Ok(sources)
}
