//! The one reader of cluster objects, for `--objects`, manifests and live lists, and their store.

mod chunk;
mod dump;
mod fill;
mod logs;
mod manifest;
mod paths;
mod read;
mod split_json;
mod split_yaml;
mod store;

pub use chunk::MAX_FILE_BYTES;
pub use manifest::Manifest;
pub use paths::{FileDocuments, Reading, is_dump, mentions, read_path, read_whole};
pub use read::{Sink, parse_listed, read_listed, read_start};
pub use store::Objects;
