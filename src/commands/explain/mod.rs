//! `podberth explain`

mod command;
mod node;
mod nodes;
mod report;

pub use command::COMMAND;
