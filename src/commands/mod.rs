//! The commands, with a file or a folder for each. None of this is in the webhook.

mod all;
mod certs;
mod check;
mod completion;
mod explain;
mod flags;
mod mutate;
mod pending;
mod plan;
mod rebalance;
mod report;
mod resilience;
pub mod review;
mod serve;
mod snapshot;
mod status;
mod test;
mod ungate;

pub use all::COMMANDS;
