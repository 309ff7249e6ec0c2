//! `podberth plan`

mod command;
mod document;
mod fail_on;
mod pools;
pub mod question;
pub mod report;
mod restart;
pub mod wording;

pub use command::{COMMAND, installed_policy, read_cluster};
