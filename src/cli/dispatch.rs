//! Finds the command, and turns how it ends into an exit status.

use std::ffi::OsString;
use std::process::ExitCode;

use super::error::{CommandError, usage};
use super::flags::args::{Command, Run};
use super::report::output::{diagnose, print};
use super::status::{self, Status};
use crate::document::{did_you_mean, quoted};

#[cfg(feature = "commands")]
static COMMANDS: &[&Command] = &[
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
    &super::completion::COMMAND,
];
#[cfg(not(feature = "commands"))]
static COMMANDS: &[&Command] = &[&super::serve::COMMAND];

pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let words = arguments.into_iter().map(|word| {
        word.into_string()
            .map_err(|word| usage(format!("{word:?} is not UTF-8")))
    });
    match words
        .collect::<Result<Vec<_>, _>>()
        .and_then(|words| dispatch(&words))
    {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            for line in error.to_string().lines() {
                diagnose(line);
            }
            ExitCode::from(Status::NoAnswer as u8)
        }
    }
}

fn dispatch(words: &[String]) -> Result<Status, CommandError> {
    let is_help = |word: &String| matches!(&**word, "--help" | "-h");
    let text = match words {
        [] => return Err(usage(overview().trim_end())),
        [word] if is_help(word) || word == "help" => overview(),
        [word] if matches!(&**word, "--version" | "-V" | "version") => {
            format!("podberth {}\n", env!("CARGO_PKG_VERSION"))
        }
        [word, name] if word == "help" => find(name)?.help(),
        [name, rest @ ..] if rest.iter().any(is_help) => find(name)?.help(),
        [name, rest @ ..] => {
            let command = find(name)?;
            let args = command
                .parse(rest, COMMANDS)
                .map_err(|why| usage(format!("{why}\nSee: podberth {name} --help")))?;
            return match command.run {
                Run::Judge(judge) => status::of(judge(&args)?),
                Run::Act(act) => act(&args).map(|()| Status::AllIsWell),
            };
        }
    };
    print(&text)?;
    Ok(Status::AllIsWell)
}

fn find(name: &str) -> Result<&'static Command, CommandError> {
    if let Some(command) = COMMANDS.iter().find(|command| command.name == name) {
        return Ok(command);
    }
    let hint = did_you_mean(name, COMMANDS.iter().map(|command| command.name));
    Err(usage(format!("unknown command {}{hint}", quoted(name))))
}

fn overview() -> String {
    let commands: String = COMMANDS
        .iter()
        .map(|command| format!("  {:10} {}\n", command.name, command.summary))
        .collect();
    format!(
        "podberth places pods: a Kubernetes admission webhook, and tools to try its rules beforehand.\n\n\
         Usage: podberth COMMAND [FLAGS]\n\nCommands:\n{commands}\n\
         See podberth COMMAND --help for a command's flags, and podberth --version for the version.\n\
         Exit status: 0 all was judged and all is well, 1 a finding or something not judged, 2 no answer.\n"
    )
}
