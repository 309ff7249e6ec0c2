//! What is on standard input.

use std::fs::File;
use std::io::{self, BufRead, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use crate::cli::output::{CommandError, usage};

/// It waits for a pipe's first byte, or its end.
pub fn has_input() -> bool {
    let stdin = io::stdin();
    !stdin.is_terminal() && stdin.lock().fill_buf().is_ok_and(|start| !start.is_empty())
}

/// For a command that was piped nothing, and would now judge the cluster instead. A render that has failed
/// looks just like this, and must not pass.
pub fn refuse_empty_pipe(cure: &str) -> Result<(), CommandError> {
    let stdin = io::stdin().as_fd().try_clone_to_owned();
    let metadata = stdin.and_then(|stdin| File::from(stdin).metadata());
    if metadata.is_ok_and(|it| it.file_type().is_fifo()) {
        return Err(usage(format!(
            "standard input is an empty pipe, as after a command that has failed; {cure}"
        )));
    }
    Ok(())
}
