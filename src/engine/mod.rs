//! The pure decision: from policies, a review and the facts known so far, to a decision or a fact
//! that it needs.
//!
//! There is no I/O, clock or logging here. The caller fetches what is needed and asks again.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

mod actions;
pub mod as_written;
mod condition;
mod context;
mod decide;
mod decision;
mod editor;
mod edits;
pub mod fact;
mod isolation;
pub mod needs;
mod phase;
mod reach;
#[cfg(feature = "commands")]
pub mod reads;
#[cfg(feature = "commands")]
mod reason;
pub mod receipt;
mod refusal;
mod update;
mod values;
mod walk;

#[cfg(test)]
#[cfg(feature = "yaml")]
mod tests;

pub use decide::decide;
pub use decision::{Decision, DecisionInput, Endpoint, Outcome, Receipts, Splitting};
pub use fact::{Facts, Pending};
