//! The flags that say which rules decide a pod, and how.

use super::args::{Args, Flag};
use super::output::{CommandError, usage};
use crate::config::origins::{self, Origin};
use crate::document::Invalid;
use crate::engine::Receipts;
use crate::policy::load::Source;

pub const POLICY: Flag = Flag(
    "--policy PATH",
    "A policy file, or a directory of them in name order. Repeatable.",
);
pub const PRESET: Flag = Flag(
    "--preset NAME[=FILE]",
    "statcan[=FILE], lifespan, slack, volcano[=FILE], keptn, keptn-v1alpha2 or in-tree. Repeatable.",
);

/// For the commands that answer reviews.
pub const RECEIPTS: Flag = Flag(
    "--receipts",
    "Record each pod's edits in its annotation podberth/receipt, and heed that on a later pass.",
);

pub const SPLIT: Flag = Flag(
    "--split",
    "Gate the pods of a split, to be released into their pools. Without it they go to the first pool.",
);

pub const SPLIT_FALLBACK: Flag = Flag(
    "--split-fallback [NS/]NAME",
    "The ConfigMap of the pools that are closed because they are full. Without it, a fallback only warns.",
);

pub fn receipts(args: &Args) -> Receipts {
    if args.has(RECEIPTS) {
        Receipts::On
    } else {
        Receipts::Off
    }
}

/// What a flag for files and a flag for presets name, in the order given.
pub fn origins(args: &Args, policy: Flag, preset: Flag) -> Result<Vec<Origin>, Invalid> {
    let mut origins = Vec::new();
    for (flag, value) in &args.flags {
        if *flag == policy {
            origins.push(Origin::Policy(value.into()));
        } else if *flag == preset {
            origins.push(Origin::preset(value)?);
        }
    }
    Ok(origins)
}

pub fn read(origins: &[Origin]) -> Result<Vec<Source>, CommandError> {
    if origins.is_empty() {
        return Err(usage("no policy: give --policy PATH or --preset NAME"));
    }
    Ok(origins::read_sources(origins)?)
}
