//! From text to a [`PolicySet`] that cannot be invalid. Nothing is parsed again when a pod arrives.
//!
//! `grammar`, `when` and `then` say what a file may hold, and `compile` turns a file that fits into
//! rules. `declarations` says what each test and action reads and writes. From that, `order` refuses
//! rules that a second pass would not leave alone.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

pub mod action;
pub mod analysis;
pub mod condition;
pub mod language;
pub mod load;
pub mod preset;
mod rule;
mod set;
pub mod split;
pub mod templates;
mod volcano;
mod wrapping;

pub use rule::{Body, Rule, Uses};
pub use set::{PolicySet, Reservation, Scope};
pub use wrapping::POLICY_CONFIG_MAP;
