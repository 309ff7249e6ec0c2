//! Takes out the container logs that `kubectl cluster-info dump` prints between its lists.

use std::io::{self, BufRead, Read};

const START: &[u8] = b"==== START logs for ";
const END: &[u8] = b"==== END logs for ";
/// A mark has two names in it, and a line of a log can be of any length.
const MAX_MARK_BYTES: usize = 1024;

/// Each line of a log becomes an empty one, so that positions in messages stay true.
pub struct WithoutLogs<R> {
    input: R,
    is_at_line_start: bool,
    /// The mark that ends the log in hand.
    end_mark: Option<Vec<u8>>,
    /// What has been taken from the input, and is still to be passed on.
    held: Vec<u8>,
}

impl<R: BufRead> WithoutLogs<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            is_at_line_start: true,
            end_mark: None,
            held: Vec::new(),
        }
    }

    /// For a line that starts with `=`.
    fn take_possible_mark(&mut self) -> io::Result<()> {
        let mut limited = (&mut self.input).take(MAX_MARK_BYTES as u64);
        limited.read_until(b'\n', &mut self.held)?;
        self.is_at_line_start = self.held.ends_with(b"\n");
        if let Some(names) = self.held.strip_prefix(START) {
            self.end_mark = Some([END, names.trim_ascii_end()].concat());
            self.held = b"\n".to_vec();
        }
        Ok(())
    }

    fn skip_log_line(&mut self) -> io::Result<()> {
        // A log need not end with a newline, so the mark may stand at the end of its last line.
        let mut tail = Vec::new();
        while !tail.ends_with(b"\n") {
            tail.drain(..tail.len().saturating_sub(MAX_MARK_BYTES));
            if (&mut self.input)
                .take(64 << 10)
                .read_until(b'\n', &mut tail)?
                == 0
            {
                break;
            }
        }
        if tail.is_empty() {
            return Err(io::Error::other(
                "the dump is cut short in a container's log",
            ));
        }
        self.end_mark
            .take_if(|mark| tail.trim_ascii_end().ends_with(mark));
        self.held.push(b'\n');
        Ok(())
    }
}

impl<R: BufRead> Read for WithoutLogs<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.held.is_empty() && self.end_mark.is_some() {
            self.skip_log_line()?;
        } else if self.held.is_empty()
            && self.is_at_line_start
            && self.input.fill_buf()?.starts_with(b"=")
        {
            self.take_possible_mark()?;
        }
        if !self.held.is_empty() {
            let count = self.held.as_slice().read(buffer)?;
            self.held.drain(..count);
            return Ok(count);
        }
        let mut text = self.input.fill_buf()?;
        // Most of a large export has no `=` at all, and `contains` is the quick way to tell.
        if text.contains(&b'=')
            && let Some(newline) = text.windows(2).position(|pair| pair == b"\n=")
        {
            text = text.split_at(newline + 1).0;
        }
        let count = text.read(buffer)?;
        if let Some(last) = buffer.get(..count).and_then(<[u8]>::last) {
            self.is_at_line_start = *last == b'\n';
        }
        self.input.consume(count);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filtered(text: &[u8], capacity: usize) -> io::Result<String> {
        io::read_to_string(WithoutLogs::new(io::BufReader::with_capacity(
            capacity, text,
        )))
    }

    #[test]
    fn logs_become_empty_lines_wherever_the_buffer_ends() {
        let (start, end) = ("==== START logs for a ====", "==== END logs for a ====");
        let long = "x".repeat(70_000);
        for (text, expected) in [
            (format!("1\n{start}\n{{\0\n{end}\n2\n"), "1\n\n\n\n2\n"),
            (format!("{start}\r\nlog\r\n{end}\r\n2"), "\n\n\n2"),
            (format!("{start}\n{long}{end}\n{start}\n{end}"), "\n\n\n\n"),
            (
                format!("{start}\n==== END logs for b ====\n{end}\n"),
                "\n\n\n",
            ),
            (
                "a=1\n== b\n ==== START logs for c\n".to_owned(),
                "a=1\n== b\n ==== START logs for c\n",
            ),
        ] {
            for capacity in [1, 2, 3, 7, 4096] {
                assert_eq!(filtered(text.as_bytes(), capacity).unwrap(), expected);
            }
        }
        assert!(filtered(format!("1\n{start}\nlog\n").as_bytes(), 64).is_err());
    }
}
