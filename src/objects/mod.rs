//! The one reader of cluster objects, for `--objects`, manifests and live lists, and their store.

mod chunk;
mod manifest;
mod read;
mod split_json;
mod split_yaml;
mod store;

pub use chunk::MAX_FILE_BYTES;
pub use manifest::Manifest;
pub use read::{Sink, read_file, read_listed, read_whole};
pub use store::Objects;
