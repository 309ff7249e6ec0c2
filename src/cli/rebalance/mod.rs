//! `podberth rebalance`

mod command;
mod eviction;

pub use command::COMMAND;
