//! What each rule reads and writes, and what follows from that at load.

pub mod access;
#[cfg(feature = "commands")]
pub mod branches;
pub mod declarations;
pub mod disjoint;
pub mod flip;
pub mod gives;
pub mod order;
pub mod writes;
