//! A file's bytes as text, and that text's lines.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use memchr::memchr2;

use crate::error::{Error, Result};

/// Spans are 32 bits wide. The largest shipped files are well under a tenth of this.
const MAX_BYTES: u64 = 1 << 31;

/// How a file's bytes relate to its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Utf8,
    Utf8WithMark,
    /// UTF-16, or bytes that had to be replaced.
    Other,
}

pub(super) fn check_size(name: impl std::fmt::Display, bytes: u64) -> Result<()> {
    if bytes < MAX_BYTES { Ok(()) } else { Err(too_large(name)) }
}

fn too_large(name: impl std::fmt::Display) -> Error {
    Error::new(format!("{name} is larger than the limit of 2 GiB"))
}

/// A file's text. UTF-8, the usual case, is not copied.
pub(crate) fn read_text(path: &Path) -> Result<(String, Encoding)> {
    let unreadable = Error::io("read", path);
    let file = File::open(path).map_err(&unreadable)?;
    let size = file.metadata().map_err(&unreadable)?.len();
    check_size(path.display(), size)?;
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(size as usize + 1)
        .map_err(|_| unreadable(ErrorKind::OutOfMemory.into()))?;
    // A pipe has no size until it is read.
    if !ringgauge_files::read_within(file, &mut bytes, MAX_BYTES - 1).map_err(&unreadable)? {
        return Err(too_large(path.display()));
    }
    Ok(match String::from_utf8(bytes) {
        Ok(mut text) if text.starts_with('\u{feff}') => {
            text.remove(0);
            (text, Encoding::Utf8WithMark)
        }
        Ok(text) => (text, Encoding::Utf8),
        Err(other) => {
            let mut decoded = Vec::new();
            ringgauge_files::decoded(other.as_bytes())
                .read_to_end(&mut decoded)
                .map_err(&unreadable)?;
            (String::from_utf8_lossy(&decoded).into_owned(), Encoding::Other)
        }
    })
}

/// How the first line ends.
pub(super) fn newline(text: &str) -> &'static str {
    match memchr2(b'\n', b'\r', text.as_bytes()).map(|at| &text.as_bytes()[at..]) {
        Some([b'\r', b'\n', ..]) => "\r\n",
        Some([b'\r', ..]) => "\r",
        _ => "\n",
    }
}

/// How many lines end in `part` of a text that uses `newline`.
pub(super) fn count_lines(part: &[u8], newline: &str) -> usize {
    let end = if newline == "\r" { b'\r' } else { b'\n' };
    // Sums that fit a byte vectorise best.
    let in_chunk =
        |chunk: &[u8]| chunk.iter().map(|&byte| u8::from(byte == end)).fold(0, u8::wrapping_add);
    part.chunks(128).map(|chunk| usize::from(in_chunk(chunk))).sum()
}

/// Like [`str::lines`], but a lone CR ends a line too, as it does in YAML.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}
