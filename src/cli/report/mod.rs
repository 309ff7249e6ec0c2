//! Writing results, for a terminal or for a CI system.

pub mod junit;
pub mod output;
pub mod terminal;
