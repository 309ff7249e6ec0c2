//! Reads the policy files and presets that the command line names.

use std::path::{Path, PathBuf};
use std::slice;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::document::{Invalid, Json};
use crate::policy::load::{MAX_POLICY_BYTES, PolicyFile, Source};
use crate::policy::preset::Preset;
use crate::system::files::{self, FileError};

/// Where the shipped manifests mount the policies' ConfigMap.
const SHIPPED_DIRECTORY: &str = "/etc/podberth/policy";

/// Where a policy comes from.
#[derive(Clone)]
pub enum Origin {
    Policy(PathBuf),
    Preset(Preset, Option<PathBuf>),
}

impl Origin {
    /// Parses the value of `--preset`, which is `NAME` or `NAME=FILE`.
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
            Origin::Preset(preset, path) => {
                let file = path.as_deref().map(read).transpose()?;
                sources.push(Source::Preset(*preset, file));
            }
            Origin::Policy(path) => {
                for path in files::expand(path)? {
                    sources.push(Source::Policy(read(&path)?));
                }
                if !path.is_dir() {
                    continue;
                }
                for other in files::entries(path)? {
                    if other.is_file() && !files::is_document(&other) {
                        sources.extend(read(&other).map(Source::PassedOver));
                    }
                }
            }
        }
    }
    Ok(sources)
}

/// What [`read_sources`] would give once the kubelet has mounted these files. They take the place of
/// the first directory of policies, and of any file that has one of their names.
pub fn read_with(origins: &[Origin], mounted: &[PolicyFile]) -> Result<Vec<Source>, FileError> {
    let is_shipped = |origin: &Origin| origin.path() == Some(Path::new(SHIPPED_DIRECTORY));
    let is_directory = |origin: &Origin| origin.path().is_some_and(Path::is_dir);
    let shipped = origins.iter().position(is_shipped);
    let directory = shipped.or_else(|| origins.iter().position(is_directory));
    let is_policy = |file: &PolicyFile| files::is_document(file.name.as_ref());
    let mut sources = Vec::new();
    for (index, origin) in origins.iter().enumerate() {
        let name = origin.path().and_then(Path::file_name);
        let same = mounted.iter().find(|file| name == Some(file.name.as_ref()));
        match (origin, same.cloned()) {
            (Origin::Policy(path), _) if directory == Some(index) => {
                if !mounted.iter().any(is_policy) {
                    return Err(FileError::EmptyDirectory(path.clone()));
                }
                sources.extend(mounted.iter().cloned().map(in_directory));
            }
            (Origin::Policy(_), Some(file)) => sources.push(Source::Policy(file)),
            (Origin::Preset(preset, _), file @ Some(_)) => {
                sources.push(Source::Preset(*preset, file))
            }
            // One that cannot be read now is not this change's doing.
            (_, None) => sources.extend(read_sources(slice::from_ref(origin)).unwrap_or_default()),
        }
    }
    Ok(sources)
}

/// What a file is, when it stands in a directory of policies.
pub fn in_directory(file: PolicyFile) -> Source {
    if files::is_document(file.name.as_ref()) {
        Source::Policy(file)
    } else {
        Source::PassedOver(file)
    }
}

fn read(path: &Path) -> Result<PolicyFile, FileError> {
    Ok(PolicyFile {
        name: files::name(path),
        bytes: files::read(path, MAX_POLICY_BYTES)?,
    })
}

/// A ConfigMap's files as a pod that mounts it finds them: in name order, each named by its key. Hidden ones are passed over, as in a directory.
pub fn files_of(config_map: &Json) -> Vec<PolicyFile> {
    let mut files = Vec::new();
    let mut add = |name: &str, bytes| {
        let name = name.to_owned();
        files.push(PolicyFile { name, bytes });
    };
    for (name, text) in config_map.get("data").pairs() {
        add(name, text.into());
    }
    for (name, encoded) in config_map.get("binaryData").pairs() {
        add(name, STANDARD.decode(encoded).unwrap_or_default());
    }
    files.retain(|file| !file.name.starts_with('.'));
    files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    files
}
