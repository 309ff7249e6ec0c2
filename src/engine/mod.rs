//! The pure decision: from policies, a review and the facts known so far, to a decision or a fact
//! that it needs.
//!
//! There is no I/O, clock or logging here. The caller fetches what is needed and asks again.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

mod actions;
mod as_written;
mod condition;
mod credits;
mod decide;
mod decision;
mod editor;
mod edits;
mod evidence;
pub mod fact;
mod facts;
mod halt;
mod isolation;
pub mod needs;
mod phase;
mod reach;
mod reason;
mod refusal;
mod scope;
mod succession;
mod update;
mod values;
mod walk;
mod yielding;

#[cfg(test)]
#[cfg(feature = "yaml")]
mod tests;

pub use as_written::unplace;
pub use decide::decide;
pub use decision::{Decision, Endpoint, Outcome, Question, Splitting};
pub use facts::Facts;
pub use halt::Pending;
