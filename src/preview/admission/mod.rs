//! A pod's way through the API server: its defaults, its plugins, podberth, and its last checks.

mod admitted;
mod chain;
mod classes;
pub mod dry_run;
pub mod forecast;
mod limit_ranger;
pub mod plugins;
pub mod pod_security;
pub mod quota;
pub mod server;

pub use chain::AdmissionChain;
