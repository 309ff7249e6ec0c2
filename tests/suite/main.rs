//! Tests of the built binary. They talk only to loopback, and stop every process that they start.
#![cfg(all(feature = "commands", feature = "yaml"))]

mod api_faults;
mod client_faults;
mod cluster;
mod commands;
mod completion;
mod credentials;
mod damage;
mod docs;
mod dumps;
mod edges;
mod layers;
mod lints;
mod objects;
mod plans;
mod release;
mod released;
mod room;
mod serving;
mod simulator;
mod soak;
mod statuses;
mod stuck;
mod support;
mod vectors;
mod yaml;
