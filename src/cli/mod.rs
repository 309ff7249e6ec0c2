//! The command line: a file or a folder for each command. Results go to stdout, and everything else to stderr.

#[cfg(feature = "commands")]
mod certs;
#[cfg(feature = "commands")]
mod check;
#[cfg(feature = "commands")]
mod completion;
mod dispatch;
mod error;
#[cfg(feature = "commands")]
mod explain;
mod flags;
#[cfg(feature = "commands")]
mod mutate;
#[cfg(feature = "commands")]
mod pending;
#[cfg(feature = "commands")]
mod plan;
#[cfg(feature = "commands")]
mod rebalance;
mod report;
#[cfg(feature = "commands")]
mod resilience;
#[cfg(feature = "commands")]
mod review;
mod serve;
#[cfg(feature = "commands")]
mod snapshot;
mod status;
#[cfg(feature = "commands")]
mod test;
#[cfg(feature = "commands")]
mod ungate;

pub use dispatch::run;
