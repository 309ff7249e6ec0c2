//! What the commands that try a policy beforehand are built from. The server uses none of it.
//!
//! A manifest becomes the pod that a webhook would see (`subject`, `defaults`), and that pod goes through
//! `admit` like any other (`world`).

pub mod case_update;
pub mod cases;
mod defaults;
pub mod diff;
pub mod fit;
pub mod lint;
mod logic;
pub mod needs;
pub mod placement;
pub mod schema;
pub mod stream;
pub mod subject;
pub mod survey;
pub mod world;

/// `1 pod`, `2 pods`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
