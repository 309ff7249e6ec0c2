//! From text to a [`PolicySet`] that cannot be invalid. Nothing is parsed again when a pod arrives.
//!
//! `grammar`, `when` and `then` say what a file may hold, and `compile` turns a file that fits into
//! rules. `declarations` says what each test and action reads and writes. From that, `order` refuses
//! rules that a second pass would not leave alone.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

pub mod access;
pub mod action;
mod compile;
pub mod condition;
mod declarations;
pub mod disjoint;
mod foreign;
pub mod fragment;
pub mod glob;
pub mod grammar;
mod keyword;
pub mod load;
pub mod name_list;
pub mod order;
mod pod_grammar;
pub mod preset;
mod rule;
mod set;
pub mod split;
pub mod template;
mod then;
mod turn;
pub mod value;
mod volcano;
mod when;
mod wrapping;
mod writes;

pub use rule::{Body, Rule, Uses};
pub use set::{PolicySet, Reservation, Scope};

pub use wrapping::POLICY_CONFIG_MAP;
