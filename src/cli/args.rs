//! Command-line flags, from one table per command that also gives its `--help`.

use std::path::PathBuf;
use std::time::Duration;

use super::output::CommandError;
use crate::document::{Invalid, did_you_mean, invalid, quoted, require};
use crate::kube::meta::duration;

/// A command's help, its flags, and its entry point.
pub struct Command {
    pub name: &'static str,
    pub summary: &'static str,
    /// What follows the flags, if anything may.
    pub operands: &'static str,
    pub details: &'static str,
    pub flags: &'static [&'static [Flag]],
    pub run: fn(&Args) -> Result<Status, CommandError>,
}

/// An exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    AllIsWell = 0,
    #[cfg_attr(not(feature = "commands"), expect(dead_code))]
    Finding = 1,
    NoAnswer = 2,
}

/// As `--help` shows it, such as `-o, --output FORMAT`, and what it does. A command asks for a flag
/// by its constant, so a misspelt one does not compile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Flag(pub &'static str, pub &'static str);

/// A command line whose flags are all known. Each command turns it into its own options.
#[derive(Default)]
pub struct Args {
    /// Each flag with its value, in the order given.
    pub flags: Vec<(Flag, String)>,
    pub operands: Vec<String>,
}

impl Flag {
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0
            .split([',', ' '])
            .filter(|word| word.starts_with('-'))
    }

    fn long(&self) -> &'static str {
        self.names().last().unwrap_or_default()
    }

    pub fn takes_value(&self) -> bool {
        !self.0.ends_with(self.long())
    }
}

impl Command {
    pub fn all_flags(&self) -> impl Iterator<Item = &'static Flag> {
        self.flags.iter().copied().flatten()
    }

    pub fn help(&self) -> String {
        let width = self.all_flags().map(|flag| flag.0.len()).max().unwrap_or(0);
        let usage = format!("podberth {} [FLAGS] {}", self.name, self.operands);
        let mut help = format!("{}\n\nUsage: {}\n\n", self.summary, usage.trim_end());
        help.extend([self.details, "\n"]);
        if width > 0 {
            help += "\nFlags:\n";
        }
        for Flag(usage, text) in self.all_flags() {
            help += &format!("  {usage:width$}  {text}\n");
        }
        help
    }

    pub fn parse(&self, words: &[String]) -> Result<Args, Invalid> {
        let mut args = Args::default();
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
        if self.operands.is_empty()
            && let Some(operand) = args.operands.first()
        {
            return Err(Invalid(format!("unexpected argument {}", quoted(operand))));
        }
        Ok(args)
    }

    /// The flag that `word` names, and its value, which may be the next word.
    fn flag<'w>(
        &self,
        word: &str,
        rest: &mut impl Iterator<Item = &'w String>,
    ) -> Result<(Flag, String), Invalid> {
        let (name, attached) = match (word.split_once('='), word.split_at_checked(2)) {
            (Some((name, value)), _) => (name, Some(value)),
            (None, Some((short, value))) if short != "--" && !value.is_empty() => {
                (short, Some(value))
            }
            _ => (word, None),
        };
        let Some(flag) = self
            .all_flags()
            .find(|flag| flag.names().any(|known| known == name))
        else {
            let hint = did_you_mean(name, self.all_flags().map(Flag::long));
            return Err(Invalid(format!("unknown flag {}{hint}", quoted(word))));
        };
        if !flag.takes_value() {
            require(attached.is_none(), || format!("{name} takes no value"))?;
            return Ok((*flag, String::new()));
        }
        match attached.or_else(|| rest.next().map(String::as_str)) {
            Some(value) => Ok((*flag, value.to_owned())),
            None => Err(Invalid(format!("{name} needs a value: {}", flag.0))),
        }
    }
}

impl Args {
    pub fn all(&self, flag: Flag) -> Vec<String> {
        let given = self.flags.iter().filter(|(given, _)| *given == flag);
        given.map(|(_, value)| value.clone()).collect()
    }

    /// The value of the flag's last use.
    pub fn value(&self, flag: Flag) -> Option<String> {
        self.all(flag).pop()
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.value(flag).is_some()
    }

    pub fn path(&self, flag: Flag) -> Option<PathBuf> {
        self.value(flag).map(PathBuf::from)
    }

    /// The first choice is the default.
    pub fn choice<T: Copy>(&self, flag: Flag, choices: &[(&str, T)]) -> Result<T, Invalid> {
        let given = self.value(flag);
        for (name, choice) in choices {
            if given.as_ref().is_none_or(|given| given == name) {
                return Ok(*choice);
            }
        }
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        let (names, given) = (names.join(", "), quoted(&given.unwrap_or_default()));
        invalid(format!(
            "{} must be one of {names}, not {given}",
            flag.long()
        ))
    }

    pub fn duration(&self, flag: Flag, least: Duration) -> Result<Option<Duration>, Invalid> {
        let Some(text) = self.value(flag) else {
            return Ok(None);
        };
        let duration = duration::parse(&text).map_err(|why| why.of(flag.long()))?;
        require(duration >= least, || {
            format!("{} must be at least {least:?}", flag.long())
        })?;
        Ok(Some(duration))
    }

    pub fn count(&self, flag: Flag, default: usize, most: usize) -> Result<usize, Invalid> {
        let Some(text) = self.value(flag) else {
            return Ok(default);
        };
        match text.parse() {
            Ok(count) if (1..=most).contains(&count) => Ok(count),
            _ => invalid(format!("{} must be a number from 1 to {most}", flag.long())),
        }
    }
}
