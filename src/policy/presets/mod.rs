//! The built-in policies, and other systems' config files.

pub mod foreign;
pub mod preset;
pub mod volcano;
