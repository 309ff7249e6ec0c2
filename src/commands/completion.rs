//! `podberth completion`: shell completion, from the same tables as the flags and the help.

use std::fmt::Write as _;

use super::report::words::shell_quoted;
use crate::cli::args::{Args, Command, Flag, Status};
use crate::cli::output::{CommandError, print, usage};

pub fn run(args: &Args, commands: &[&Command]) -> Result<Status, CommandError> {
    let script = match args.operands.as_slice() {
        [shell] if shell == "bash" => bash(commands),
        [shell] if shell == "zsh" => zsh(commands),
        [shell] if shell == "fish" => fish(commands),
        _ => return Err(usage("name one shell: bash, zsh or fish")),
    };
    print(&script)?;
    Ok(Status::AllIsWell)
}

/// Where it offers no word, bash completes the name of a file.
fn bash(all: &[&Command]) -> String {
    let mut cases = String::new();
    for command in all {
        let flags: Vec<&str> = command.all_flags().flat_map(Flag::names).collect();
        _ = writeln!(
            cases,
            "      {}) words='{} --help' ;;",
            command.name,
            flags.join(" ")
        );
    }
    let commands = Vec::from_iter(all.iter().map(|command| command.name)).join(" ");
    format!(
        r#"_podberth() {{
  local words='' current=${{COMP_WORDS[COMP_CWORD]}}
  if ((COMP_CWORD == 1)); then
    words='{commands}'
  elif [[ $current == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{cases}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _podberth podberth
"#
    )
}

fn zsh(all: &[&Command]) -> String {
    let mut commands = String::new();
    let mut cases = String::new();
    for command in all {
        _ = write!(
            commands,
            " {}",
            shell_quoted(&format!("{}:{}", command.name, command.summary))
        );
        _ = write!(cases, "      {}) choices=(", command.name);
        for flag in command.all_flags() {
            for name in flag.names() {
                _ = write!(cases, " {}", shell_quoted(&format!("{name}:{}", flag.1)));
            }
        }
        cases += " ) ;;\n";
    }
    format!(
        r#"#compdef podberth
_podberth() {{
  local -a choices
  if ((CURRENT == 2)); then
    choices=({commands} )
  elif [[ $words[CURRENT] == -* ]]; then
    case $words[2] in
{cases}    esac
  else
    _files
    return
  fi
  _describe podberth choices
}}
if [[ $funcstack[1] == _podberth ]]; then _podberth; else compdef _podberth podberth; fi
"#
    )
}

fn fish(all: &[&Command]) -> String {
    let mut script = String::new();
    for command in all {
        let name = command.name;
        let summary = shell_quoted(command.summary);
        _ = writeln!(
            script,
            "complete -c podberth -n __fish_use_subcommand -f -a {name} -d {summary}"
        );
        for flag in command.all_flags() {
            _ = write!(
                script,
                "complete -c podberth -n '__fish_seen_subcommand_from {name}'"
            );
            for spelling in flag.names() {
                let kind = if spelling.starts_with("--") {
                    "-l"
                } else {
                    "-s"
                };
                _ = write!(script, " {kind} {}", spelling.trim_start_matches('-'));
            }
            if flag.takes_value() {
                script += " -r";
            }
            _ = writeln!(script, " -d {}", shell_quoted(flag.1));
        }
    }
    script
}
