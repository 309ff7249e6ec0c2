//! Every read of a file or a cluster. Once it is read, a snapshot does not change.

pub mod amounts;
mod choose;
pub mod class;
pub mod export;
mod gaps;
pub mod limits;
mod live;
pub mod manifest;
pub mod node;
pub mod node_group;
mod packed;
mod reader;
pub mod redact;
pub mod starting;
pub mod storage;
mod store;
pub mod stored_pod;
mod unjudged;
pub mod unknown_kind;
mod view;
pub mod workloads;

pub use choose::NodeChoice;
pub use live::{Selection, Unlisted, WITHOUT_REVISIONS, list_texts};
pub use reader::SnapshotReader;
pub use store::Snapshot;
pub use unjudged::Unjudged;
