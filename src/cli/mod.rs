//! The command line: one file per command. Results go to stdout, and everything else to stderr.

mod args;
mod certs;
mod check;
mod explain;
mod mutate;
mod plan;
mod review;
mod serve;
mod sources;
mod terminal;
mod test;
mod world;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write as _};
use std::process::ExitCode;

use crate::document::{did_you_mean, quoted};
use args::Command;

const COMMANDS: [&Command; 8] = [
    &serve::COMMAND,
    &check::COMMAND,
    &explain::COMMAND,
    &plan::COMMAND,
    &mutate::COMMAND,
    &test::COMMAND,
    &review::COMMAND,
    &certs::COMMAND,
];

/// Bad usage and bad input are errors, and exit with 2.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Success = 0,
    /// A denial, a failed test or a difference.
    Finding = 1,
}

impl Outcome {
    fn finding_if(found: bool) -> Self {
        if found { Self::Finding } else { Self::Success }
    }
}

pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let words = arguments.into_iter().map(|word| {
        word.into_string()
            .map_err(|word| format!("{word:?} is not UTF-8"))
    });
    match words
        .collect::<Result<Vec<_>, _>>()
        .and_then(|words| dispatch(&words))
    {
        Ok(outcome) => ExitCode::from(outcome as u8),
        Err(error) => {
            diagnose(&error);
            ExitCode::from(2)
        }
    }
}

fn dispatch(words: &[String]) -> Result<Outcome, String> {
    let is_help = |word: &String| matches!(&**word, "--help" | "-h");
    let text = match words {
        [] => return Err(overview().trim_end().to_owned()),
        [word] if is_help(word) || word == "help" => overview(),
        [word] if matches!(&**word, "--version" | "-V" | "version") => {
            format!("podberth {}\n", env!("CARGO_PKG_VERSION"))
        }
        [word, name] if word == "help" => find(name)?.help(),
        [name, rest @ ..] if rest.iter().any(is_help) => find(name)?.help(),
        [name, rest @ ..] => {
            let command = find(name)?;
            let args = command
                .parse(rest)
                .map_err(|why| format!("{why}\nSee: podberth {name} --help"))?;
            return (command.run)(&args);
        }
    };
    print(&text).map(|()| Outcome::Success)
}

fn find(name: &str) -> Result<&'static Command, String> {
    let unknown = || {
        format!(
            "unknown command {}{}",
            quoted(name),
            did_you_mean(name, COMMANDS.map(|command| command.name))
        )
    };
    COMMANDS
        .into_iter()
        .find(|command| command.name == name)
        .ok_or_else(unknown)
}

fn overview() -> String {
    let commands: String = COMMANDS
        .iter()
        .map(|command| format!("  {:8} {}\n", command.name, command.summary))
        .collect();
    format!(
        "podberth places pods: a Kubernetes admission webhook, and tools to try its rules beforehand.\n\n\
         Usage: podberth COMMAND [FLAGS]\n\nCommands:\n{commands}\n\
         See podberth COMMAND --help for a command's flags, and podberth --version for the version.\n\
         Exit status: 0 success, 1 a finding (denial, failed test, difference), 2 bad usage or input.\n"
    )
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<(), String> {
    match io::stdout()
        .write_all(text.as_bytes())
        .and_then(|()| io::stdout().flush())
    {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("the output cannot be written: {error}"))
        }
        _ => Ok(()),
    }
}

fn diagnose(text: &str) {
    _ = writeln!(io::stderr(), "{}", printable(text));
}

/// Text from a file or a cluster must not be able to steer a terminal.
fn printable(text: &str) -> String {
    let escaped = |c: char| {
        if c.is_control() && c != '\n' {
            c.escape_debug().to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().map(escaped).collect()
}
