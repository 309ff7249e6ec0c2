//! The list of commands.

use super::completion;
use crate::cli::args::Command;

pub static COMMANDS: &[&Command] = &[
    &super::serve::COMMAND,
    &super::check::COMMAND,
    &super::pending::COMMAND,
    &super::explain::COMMAND,
    &super::plan::COMMAND,
    &super::resilience::COMMAND,
    &super::snapshot::COMMAND,
    &super::mutate::COMMAND,
    &super::test::COMMAND,
    &super::review::COMMAND,
    &super::certs::COMMAND,
    &super::rebalance::COMMAND,
    &super::ungate::COMMAND,
    &COMPLETION,
];

/// It is here because it needs the list.
static COMPLETION: Command = Command {
    name: "completion",
    summary: "Print a script that completes commands and flags in your shell",
    operands: "bash|zsh|fish",
    details: "bash:  source <(podberth completion bash)\n\
              zsh:   source <(podberth completion zsh)\n\
              fish:  podberth completion fish | source",
    flags: &[],
    run: |args| completion::run(args, COMMANDS),
};
