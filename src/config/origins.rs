//! Reads the policy files and presets that the command line names.

use std::path::{Path, PathBuf};

use crate::document::Invalid;
use crate::policy::load::{MAX_POLICY_BYTES, PolicyFile, Source};
use crate::policy::preset::Preset;
use crate::system::files::{self, FileError};

/// Where a policy comes from.
#[derive(Clone)]
pub enum Origin {
    Policy(PathBuf),
    Preset(Preset, Option<PathBuf>),
}

impl Origin {
    /// `NAME` or `NAME=FILE`.
    pub fn preset(text: &str) -> Result<Self, Invalid> {
        let Some((name, file)) = text.split_once('=') else {
            return Ok(Self::Preset(Preset::named(text)?, None));
        };
        let preset = Preset::named(name)?;
        if !preset.takes_a_file() {
            return Err(Invalid(format!("the preset {name} takes no file")));
        }
        Ok(Self::Preset(preset, Some(file.into())))
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Policy(path) => Some(path),
            Self::Preset(_, path) => path.as_deref(),
        }
    }
}

/// In the order given, a directory's files in name order.
pub fn read_sources(origins: &[Origin]) -> Result<Vec<Source>, FileError> {
    let mut sources = Vec::new();
    for origin in origins {
        match origin {
            Origin::Preset(preset, None) => sources.push(Source::Preset(*preset, None)),
            Origin::Preset(preset, Some(path)) => {
                sources.push(Source::Preset(*preset, Some(read(path)?)))
            }
            Origin::Policy(path) => {
                for path in files::expand(path)? {
                    sources.push(Source::Policy(read(&path)?));
                }
            }
        }
    }
    Ok(sources)
}

fn read(path: &Path) -> Result<PolicyFile, FileError> {
    Ok(PolicyFile {
        name: files::name(path),
        bytes: files::read(path, MAX_POLICY_BYTES)?,
    })
}
