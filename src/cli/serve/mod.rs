//! `podberth serve`: its flags, and what it starts.

mod cluster;
mod command;
mod policy;
mod rights;
mod tls;

pub use command::COMMAND;
