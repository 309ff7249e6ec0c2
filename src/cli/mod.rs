//! The command line: one file for each command. Results go to stdout, and everything else to stderr.

mod args;
mod certs;
mod check;
mod dispatch;
mod error;
mod explain;
mod explain_nodes;
mod explain_report;
mod inputs;
mod installed;
mod junit;
mod mutate;
mod output;
mod plan;
mod plan_input;
mod plan_pools;
mod plan_report;
mod plan_text;
mod review;
mod serve;
mod serve_policy;
mod serve_tls;
mod sources;
mod terminal;
mod test;
mod ungate;

pub use dispatch::run;
