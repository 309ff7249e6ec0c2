//! Command-line flags, from one table per command that also gives its `--help`.

use std::path::PathBuf;
use std::time::Duration;

use super::Outcome;
use crate::document::{did_you_mean, quoted};
use crate::runtime::clock;

pub struct Command {
    pub name: &'static str,
    pub summary: &'static str,
    /// What follows the flags, if anything may.
    pub operands: &'static str,
    pub details: &'static str,
    pub flags: &'static [&'static [Flag]],
    pub run: fn(&Args) -> Result<Outcome, String>,
}

/// As `--help` shows it, such as `-o, --output FORMAT`, and what it does.
pub struct Flag(pub &'static str, pub &'static str);

pub struct Args {
    /// In the order given, by long name.
    pub flags: Vec<(&'static str, String)>,
    pub operands: Vec<String>,
}

impl Flag {
    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0
            .split([',', ' '])
            .filter(|word| word.starts_with('-'))
    }

    fn long(&self) -> &'static str {
        self.names().last().unwrap_or_default()
    }

    fn takes_value(&self) -> bool {
        !self.0.ends_with(self.long())
    }
}

impl Command {
    fn all_flags(&self) -> impl Iterator<Item = &'static Flag> {
        self.flags.iter().copied().flatten()
    }

    pub fn help(&self) -> String {
        let width = self.all_flags().map(|flag| flag.0.len()).max().unwrap_or(0);
        let flags: String = self
            .all_flags()
            .map(|Flag(usage, help)| format!("  {usage:width$}  {help}\n"))
            .collect();
        let usage = format!("podberth {} [FLAGS] {}", self.name, self.operands);
        format!(
            "{}\n\nUsage: {}\n\n{}\n\nFlags:\n{flags}",
            self.summary,
            usage.trim_end(),
            self.details
        )
    }

    pub fn parse(&self, words: &[String]) -> Result<Args, String> {
        let mut args = Args {
            flags: Vec::new(),
            operands: Vec::new(),
        };
        let mut words = words.iter();
        while let Some(word) = words.next() {
            if word == "--" {
                args.operands.extend(words.by_ref().cloned());
            } else if word.starts_with('-') && word != "-" {
                args.flags.push(self.flag(word, &mut words)?);
            } else {
                args.operands.push(word.clone());
            }
        }
        match args.operands.first() {
            Some(operand) if self.operands.is_empty() => {
                Err(format!("unexpected argument {}", quoted(operand)))
            }
            _ => Ok(args),
        }
    }

    fn flag<'w>(
        &self,
        word: &str,
        rest: &mut impl Iterator<Item = &'w String>,
    ) -> Result<(&'static str, String), String> {
        let (name, attached) = match (word.split_once('='), word.split_at_checked(2)) {
            (Some((name, value)), _) => (name, Some(value)),
            (None, Some((short, value))) if short != "--" && !value.is_empty() => {
                (short, Some(value))
            }
            _ => (word, None),
        };
        let flag = self
            .all_flags()
            .find(|flag| flag.names().any(|known| known == name));
        let flag = flag.ok_or_else(|| {
            format!(
                "unknown flag {}{}",
                quoted(word),
                did_you_mean(name, self.all_flags().map(Flag::long))
            )
        })?;
        match (flag.takes_value(), attached) {
            (true, Some(value)) => Ok((flag.long(), value.to_owned())),
            (true, None) => Ok((
                flag.long(),
                rest.next()
                    .ok_or_else(|| format!("{} needs a value: {}", name, flag.0))?
                    .clone(),
            )),
            (false, None) => Ok((flag.long(), String::new())),
            (false, Some(_)) => Err(format!("{name} takes no value")),
        }
    }
}

impl Args {
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.flags
            .iter()
            .filter(move |(flag, _)| *flag == name)
            .map(|(_, value)| value.as_str())
    }

    /// The last one given.
    pub fn value<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.all(name).last()
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.value(name).map(PathBuf::from)
    }

    /// The first choice is the default.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str, String> {
        let given = self.value(name);
        let chosen = choices
            .iter()
            .copied()
            .find(|choice| given.is_none_or(|given| given == *choice));
        chosen.ok_or_else(|| {
            format!(
                "{name} must be one of {}, not {}",
                choices.join(", "),
                quoted(given.unwrap_or_default())
            )
        })
    }

    pub fn duration(&self, name: &str, least: Duration) -> Result<Option<Duration>, String> {
        let duration = self
            .value(name)
            .map(clock::parse_duration)
            .transpose()
            .map_err(|why| format!("{name}: {why}"))?;
        if duration.is_some_and(|duration| duration < least) {
            Err(format!("{name} must be at least {least:?}"))
        } else {
            Ok(duration)
        }
    }

    pub fn count(&self, name: &str, default: usize, most: usize) -> Result<usize, String> {
        let count = self
            .value(name)
            .map_or(Some(default), |text| text.parse().ok())
            .filter(|count| (1..=most).contains(count));
        count.ok_or_else(|| format!("{name} must be a number from 1 to {most}"))
    }
}
