//! What `check` says of a policy that loads: its warnings, and the schema for editors.

mod fallback;
mod literal;
mod logic;
mod never;
pub mod schema;
mod warnings;

pub use warnings::warnings;
