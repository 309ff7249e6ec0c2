//! What a policy file may hold, and how it becomes rules.

pub mod compile;
pub mod grammar;
pub mod keyword;
pub mod pod_grammar;
pub mod then;
pub mod when;
