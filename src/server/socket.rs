//! A socket with an absolute deadline, so that a peer cannot hold on by sending a byte now and then.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

/// The sockets' own timeout: how often a blocked call looks at its deadline. Setting it once spares two system
/// calls on every request.
pub const TICK: Duration = Duration::from_millis(500);

/// A stream whose reads and writes fail once the deadline has passed.
pub struct Timed<S> {
    /// The stream has a timeout of its own, which should be [`TICK`].
    pub stream: S,
    pub deadline: Instant,
}

impl<S> Timed<S> {
    pub fn retry<T>(&mut self, mut call: impl FnMut(&mut S) -> io::Result<T>) -> io::Result<T> {
        while Instant::now() < self.deadline {
            match call(&mut self.stream) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                result => return result,
            }
        }
        Err(ErrorKind::TimedOut.into())
    }
}

impl<S: Read> Read for Timed<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(|stream| stream.read(buffer))
    }
}

impl<S: Write> Write for Timed<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(|stream| stream.write(bytes))
    }

    fn write_vectored(&mut self, parts: &[io::IoSlice]) -> io::Result<usize> {
        self.retry(|stream| stream.write_vectored(parts))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads ahead, since rustls asks for 4 KiB at a time and a review is longer.
pub struct ReadAhead<S>(pub BufReader<Timed<S>>);

impl<S: Read> Read for ReadAhead<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<S: Write> Write for ReadAhead<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn write_vectored(&mut self, parts: &[io::IoSlice]) -> io::Result<usize> {
        self.0.get_mut().write_vectored(parts)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Passes on what one read gives, but no more than `most`, and says how much. The end of the stream is an error.
pub fn read_some(
    stream: &mut impl BufRead,
    most: usize,
    out: &mut impl Write,
) -> io::Result<usize> {
    let buffered = stream.fill_buf()?;
    let count = out.write(buffered.get(..most).unwrap_or(buffered))?;
    stream.consume(count);
    if count == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(count)
}
