//! Users' test cases: reading them, running them, and rewriting what they expect.

pub mod case;
pub mod expect;
pub mod update;
