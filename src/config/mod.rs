//! The files that the command line names: reading policies from them, and noticing when they change.

pub mod origins;
pub mod reload;
