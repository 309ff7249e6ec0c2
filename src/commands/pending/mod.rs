//! `podberth pending`

mod command;
pub mod text;

pub use command::COMMAND;
