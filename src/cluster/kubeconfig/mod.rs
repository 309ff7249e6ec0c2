//! Reaching a cluster as kubectl does. The webhook has none of this.

mod agent;
mod credentials;
mod kuberc;
mod parse;
mod plugin;

#[cfg(feature = "internals")]
pub use parse::parse;
pub use parse::{default_paths, load};
