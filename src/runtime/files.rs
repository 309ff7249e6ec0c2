//! Reading files within limits, and noticing when they change.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use super::{metrics, threads};
use crate::policy::load::{File, MAX_POLICY_BYTES, Source};
use crate::policy::preset::Preset;

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
const SETTLE_TIME: Duration = Duration::from_millis(100);

/// `-` is standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>, String> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(fs::File::open(path).map_err(|error| unreadable(path, &error))?))
}

pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    if bytes.len() > limit {
        return Err(format!("{}: larger than the limit of {} MiB", name(path), limit >> 20));
    }
    Ok(bytes)
}

pub fn unreadable(path: &Path, error: &io::Error) -> String {
    format!("{}: cannot be read: {error}", name(path))
}

/// As messages call it.
pub fn name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// A file itself, or a directory's YAML and JSON files in name order. The kubelet's `..data` is passed over.
pub fn expand(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let files: Vec<PathBuf> = entries(path)?.into_iter().filter(|file| is_document(file)).collect();
    if files.is_empty() {
        return Err(format!("{}: no .yaml, .yml or .json file in this directory", name(path)));
    }
    Ok(files)
}

/// What a directory holds, in name order and without hidden entries.
pub fn entries(directory: &Path) -> Result<Vec<PathBuf>, String> {
    let listed = fs::read_dir(directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|error| unreadable(directory, &error))?;
    paths.retain(|path| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    paths.sort();
    Ok(paths)
}

pub fn is_document(path: &Path) -> bool {
    let has = |wanted: &str| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
    ["yaml", "yml", "json"].into_iter().any(has) && !path.is_dir()
}

/// Where a policy comes from.
#[derive(Clone)]
pub enum Origin {
    Policy(PathBuf),
    Preset(Preset, Option<PathBuf>),
}

impl Origin {
    /// `NAME` or `NAME=FILE`.
    pub fn preset(text: &str) -> Result<Self, String> {
        let (name, file) =
            text.split_once('=').map_or((text, None), |(name, file)| (name, Some(file.into())));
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
    let file = |path: &Path| read(path, MAX_POLICY_BYTES).map(|bytes| File { name: name(path), bytes });
    let mut sources = Vec::new();
    for origin in origins {
        match origin {
            Origin::Preset(preset, path) => {
                sources.push(Source::Preset(*preset, path.as_deref().map(file).transpose()?))
            }
            Origin::Policy(path) => {
                for path in expand(path)? {
                    sources.push(Source::Policy(file(&path)?));
                }
            }
        }
    }
    Ok(sources)
}

/// Calls `apply` whenever `read` gives something new. A failure leaves the last good state in service.
///
/// Content is compared, not times: the kubelet swaps a symlink. It must read the same twice, since one reading
/// can straddle that swap or catch a file half written.
pub fn watch<T: PartialEq + Send + 'static>(
    what: &'static str,
    loaded: T,
    read: impl Fn() -> Result<T, String> + Send + 'static,
    apply: impl Fn(&T) -> Result<(), String> + Send + 'static,
) -> io::Result<()> {
    metrics::RELOAD_OK.set(&[what], 1.0);
    threads::spawn_vital(what, move || {
        let mut seen = Ok(loaded);
        loop {
            thread::sleep(WATCH_INTERVAL);
            let found = read();
            if found == seen {
                continue;
            }
            thread::sleep(SETTLE_TIME);
            if found != read() {
                continue;
            }
            let applied = found.as_ref().map_err(String::clone).and_then(&apply);
            match &applied {
                Ok(()) => log::info!("reloaded the {what}"),
                Err(why) => log::error!("could not reload the {what}, and kept the last good one: {why}"),
            }
            metrics::RELOAD_OK.set(&[what], f64::from(applied.is_ok()));
            metrics::RELOADS.add(&[what, if applied.is_ok() { "ok" } else { "error" }], 1.0);
            seen = found;
        }
    })
}
