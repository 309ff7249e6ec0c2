//! Where facts come from and effects go: a live API server or, for the commands, objects read from files.

pub mod address;
mod api_error;
mod client;
mod credentials;
mod event;
pub mod keptn;
#[cfg(feature = "commands")]
pub mod kubeconfig;
mod limits;
mod list;
mod lookup;
mod namespaces;
mod owners;
#[cfg(feature = "commands")]
pub mod retry;

pub use api_error::ApiError;
pub use client::{CALL_TIMEOUT, Client, Detail, Method};
pub use event::{EVENTS, Event};
pub use list::{ListQuery, PageSize};
pub use lookup::Cluster;
#[cfg(feature = "commands")]
pub use lookup::Live;
