//! `podberth plan`

mod command;
mod fail_on;
mod markdown;
mod pools;
pub mod report;
mod restart;
mod text;
pub mod wording;

pub use command::COMMAND;
