//! The exit status of every command. Scripts take 0 as a promise, so it is decided here and nowhere else.

use crate::cli::args::Status;
use crate::cli::output::{CommandError, usage};

/// What a command has made of its input.
#[must_use]
pub struct Answer {
    /// How many objects, lists, policies or cases it has read.
    pub read: usize,
    /// How many things it has found wrong, or could not judge.
    pub findings: usize,
}

/// A command may ask this early, so that it prints no report on nothing.
pub fn require_input(read: usize) -> Result<(), CommandError> {
    if read == 0 {
        return Err(usage(
            "there is no object in the input; see whether the command that writes it has failed",
        ));
    }
    Ok(())
}

pub fn of(answer: Answer) -> Result<Status, CommandError> {
    if answer.findings > 0 {
        return Ok(Status::Finding);
    }
    require_input(answer.read)?;
    Ok(Status::AllIsWell)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::args::Status;

    #[test]
    fn all_is_well_only_with_input_and_no_finding() {
        for (read, findings, expected) in [
            (3, 0, Status::AllIsWell),
            (3, 1, Status::Finding),
            (0, 1, Status::Finding),
            (0, 0, Status::NoAnswer),
        ] {
            assert_eq!(
                of(Answer { read, findings }).unwrap_or(Status::NoAnswer),
                expected
            );
        }
    }
}
