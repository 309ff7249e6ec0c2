//! `podberth explain`

mod command;
mod nodes;
mod report;

pub use command::COMMAND;
