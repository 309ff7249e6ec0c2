//! UTF-16 read as UTF-8, a chunk at a time.

use std::io::{self, BufRead, Read};

use super::BUFFER_BYTES;
use crate::document;

pub fn reader(input: impl Read, big_endian: bool) -> impl Read {
    FromUtf16 {
        input,
        big_endian,
        decoded: io::Cursor::default(),
    }
}

struct FromUtf16<R> {
    input: R,
    big_endian: bool,
    decoded: io::Cursor<String>,
}

impl<R: Read> Read for FromUtf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.fill_buf()?.is_empty() {
            let mut bytes = if self.big_endian {
                vec![0xFE, 0xFF]
            } else {
                vec![0xFF, 0xFE]
            };
            (&mut self.input)
                .take(BUFFER_BYTES as u64)
                .read_to_end(&mut bytes)?;
            let high_byte = bytes.iter().rev().nth(usize::from(self.big_endian));
            if high_byte.is_some_and(|byte| (0xD8..0xDC).contains(byte)) {
                // The chunk ends in the first half of a surrogate pair.
                (&mut self.input).take(2).read_to_end(&mut bytes)?;
            }
            self.decoded = io::Cursor::new(
                document::decode(&bytes).map_err(|problem| io::Error::other(problem.message))?,
            );
        }
        self.decoded.read(buffer)
    }
}
