//! Where facts come from and effects go: objects read from files, a live API server, or both.

pub mod address;
mod api_error;
mod client;
mod credentials;
mod event;
mod flights;
pub mod keptn;
pub mod kubeconfig;
mod list;
mod live;
mod lookup;
mod namespaces;
mod owners;
mod plugin;
mod ration;

pub use api_error::ApiError;
pub use client::{Client, Method};
pub use credentials::{CredentialError, Credentials};
pub use event::WarningEvent;
pub use list::{Detail, ListError, ListQuery, ListTemper, list};
pub use live::Live;
pub use lookup::{Cluster, among};
