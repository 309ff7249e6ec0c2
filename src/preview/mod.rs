//! What the commands that try a policy beforehand are built from. The server uses none of it.
//!
//! A manifest becomes the pod that a webhook would see (`subject`), in the cluster as far as it is
//! known (`world`), and that pod goes through `admit` like any other (`trial`).

pub mod case;
pub mod case_update;
mod ceiling;
pub mod diff;
mod error;
pub mod expect;
pub mod fit;
pub mod fleet;
pub mod forecast;
pub mod judge;
mod latest;
mod launch;
mod origin;
pub mod pool_load;
mod roster;
mod storage;
pub mod stored;
pub mod tally;
pub mod unjudged;

pub mod lint;
mod logic;
mod never;
pub mod placement;
pub mod pools;
pub mod schema;
pub mod subject;
pub mod survey;
pub mod trial;
pub mod world;

pub use error::PreviewError;
