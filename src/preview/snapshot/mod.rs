//! Every read of a file or a cluster. Once it is read, a snapshot does not change.

pub mod amounts;
pub mod applied;
mod choose;
pub mod class;
mod copies;
pub mod export;
pub mod fields;
mod gaps;
pub mod limits;
mod live;
pub mod manifest;
pub mod node;
pub mod node_group;
pub mod others;
mod packed;
mod reader;
pub mod redact;
pub mod selectors;
pub mod starting;
pub mod storage;
mod store;
pub mod stored_pod;
pub mod supply;
mod surroundings;
mod unjudged;
pub mod unknown_kind;
mod view;
pub mod workloads;

pub use choose::NodeChoice;
pub use live::{Selection, Unlisted, WITHOUT_REVISIONS, list_texts};
pub use reader::SnapshotReader;
pub use store::Snapshot;
pub use unjudged::Unjudged;
pub use view::HANDLERS;
