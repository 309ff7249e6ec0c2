//! `podberth rebalance`

mod command;
mod eviction;
mod owner;

pub use command::COMMAND;
