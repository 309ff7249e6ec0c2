//! Flags and operands, and the policies and objects that they name.

pub mod inputs;
pub mod installed;
pub mod operands;
pub mod policies;
pub mod scope;
pub mod sources;
pub mod stdin;
mod stored;
