//! The one reader of cluster objects, for `--objects`, manifests and live lists, and their store.

mod manifest;
mod part;
mod read;
mod split_json;
mod split_yaml;
mod store;

pub use manifest::Manifest;
pub use part::MAX_FILE_BYTES;
pub use read::{Sink, SinkError, read_file, read_listed, read_whole};
pub use store::Objects;
