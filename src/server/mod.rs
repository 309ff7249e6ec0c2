//! The webhook server: a rustls front that faces the network, and tiny_http's workers behind sealed
//! lanes.
//!
//! A request goes `listener` -> `front` -> `routes` -> `lanes` -> `worker`. Every wait on that path
//! is bounded.

mod budget;
mod connections;
mod front;
pub mod http;
mod lanes;
mod listener;
mod routes;
mod socket;
mod state;

pub use listener::{Settings, run};
pub use state::Webhook;
