//! `podberth resilience`

mod command;
mod document;
mod prometheus;

pub use command::COMMAND;
