//! Receipts: the annotation that records what podberth did to a pod, and what a later pass makes of it.
//!
//! Anyone can write one, so it is a hint and never a proof. `reinvocation` says how far it is heeded.

mod claims;
mod format;
mod reinvocation;
mod successor;
mod write;

pub use format::{Entry, Receipt, find, parse};
pub(super) use reinvocation::place_again;
pub(super) use write::write;
