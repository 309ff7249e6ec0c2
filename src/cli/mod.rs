//! The command line: a file or a folder for each command. Results go to stdout, and everything else to stderr.

mod certs;
mod check;
mod completion;
mod dispatch;
mod error;
mod explain;
mod flags;
mod mutate;
mod pending;
mod plan;
mod rebalance;
mod report;
mod resilience;
mod review;
mod serve;
mod snapshot;
mod status;
mod test;
mod ungate;

pub use dispatch::run;
