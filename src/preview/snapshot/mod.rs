//! Every read of a file or a cluster. Once it is read, a snapshot does not change.

pub mod amounts;
mod choose;
pub mod class;
pub mod limits;
mod live;
pub mod manifest;
pub mod node;
pub mod node_group;
mod packed;
mod reader;
pub mod storage;
mod store;
pub mod stored_pod;
mod unjudged;
mod view;
pub mod workloads;

pub use choose::NodeChoice;
pub use live::{Selection, Unlisted, WITHOUT_REVISIONS};
pub use reader::SnapshotReader;
pub use store::Snapshot;
pub use unjudged::Unjudged;
