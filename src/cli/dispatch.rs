//! Finds the command, and turns how it ends into an exit status.

use std::ffi::OsString;
use std::process::ExitCode;

use super::args::{Command, Status};
use super::output::{CommandError, diagnose, print, usage};
use crate::document::{did_you_mean, quoted};

pub fn run(commands: &[&Command], arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let status = dispatch(commands, arguments).unwrap_or_else(|CommandError(why)| {
        why.lines().for_each(diagnose);
        Status::NoAnswer
    });
    ExitCode::from(status as u8)
}

fn dispatch(
    commands: &[&Command],
    arguments: impl IntoIterator<Item = OsString>,
) -> Result<Status, CommandError> {
    let mut words = Vec::new();
    for word in arguments {
        words.push(
            word.into_string()
                .map_err(|word| format!("{word:?} is not UTF-8"))?,
        );
    }
    let find = |name: &str| {
        commands.iter().find(|it| it.name == name).ok_or_else(|| {
            let hint = did_you_mean(name, commands.iter().map(|it| it.name));
            format!("unknown command {}{hint}", quoted(name))
        })
    };
    let is_help = |word: &String| matches!(&**word, "--help" | "-h");
    let text = match &*words {
        [] => return Err(usage(overview(commands).trim_end())),
        [word] if is_help(word) || word == "help" => overview(commands),
        [word] if matches!(&**word, "--version" | "-V" | "version") => {
            format!("podberth {}\n", env!("CARGO_PKG_VERSION"))
        }
        [word, name] if word == "help" => find(name)?.help(),
        [name, rest @ ..] if rest.iter().any(is_help) => find(name)?.help(),
        [name, rest @ ..] => {
            let command = find(name)?;
            let advice = |why| format!("{why}\nSee: podberth {name} --help");
            return (command.run)(&command.parse(rest).map_err(advice)?);
        }
    };
    print(&text)?;
    Ok(Status::AllIsWell)
}

fn overview(commands: &[&Command]) -> String {
    let commands: String = commands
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
