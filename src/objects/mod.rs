//! The one reader of cluster objects, for `--objects`, manifests and live lists, and their store.

#[cfg(feature = "commands")]
mod chunk;
#[cfg(feature = "commands")]
mod dump;
#[cfg(feature = "commands")]
mod fill;
#[cfg(feature = "commands")]
mod logs;
#[cfg(feature = "commands")]
mod manifest;
#[cfg(feature = "commands")]
mod paths;
#[cfg(feature = "commands")]
mod read;
#[cfg(feature = "commands")]
mod split_json;
#[cfg(feature = "commands")]
mod split_yaml;
mod store;

#[cfg(feature = "commands")]
pub use chunk::MAX_FILE_BYTES;
#[cfg(feature = "commands")]
pub use manifest::Manifest;
#[cfg(feature = "commands")]
pub use paths::{FileDocuments, Reading, is_dump, mentions, read_path, read_whole};
#[cfg(feature = "commands")]
pub use read::{Sink, parse_listed, read_listed, read_start};
pub use store::Objects;
