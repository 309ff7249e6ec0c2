//! Where facts come from and effects go: objects read from files, a live API server, or both.

pub mod address;
mod api_error;
mod client;
mod concurrency;
mod credentials;
mod event;
pub mod keptn;
#[cfg(feature = "commands")]
pub mod kubeconfig;
#[cfg(feature = "commands")]
mod kuberc;
mod list;
mod live;
mod lookup;
mod namespaces;
mod owners;
#[cfg(feature = "commands")]
mod plugin;
mod rate_limiter;
#[cfg(feature = "commands")]
mod retry;
mod singleflight;
mod version;
mod volumes;

pub use api_error::ApiError;
pub use client::{CALL_TIMEOUT, Client, Detail, Method};
pub use credentials::{CredentialError, Credentials};
pub use event::Event;
pub use list::{ListError, ListQuery, ListRetry, list};
pub use live::Live;
pub use lookup::{Cluster, among};
pub use version::server_version;
