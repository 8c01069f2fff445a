use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Drops a byte-order mark and turns marked UTF-16 into UTF-8. Other bytes pass unchanged.
pub fn decoded<R: Read>(reader: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader)
}

/// The first `most_bytes` of a text file, [`decoded`]. Bytes that are not UTF-8 become U+FFFD.
pub fn read_text(path: &Path, most_bytes: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    decoded(File::open(path)?).take(most_bytes).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Appends all of `reader` to `bytes`, unless together they pass `most_bytes`: then it is false.
/// Where memory runs out first, it counts on, so that a limit is still named as the cause.
pub fn read_within(reader: impl Read, bytes: &mut Vec<u8>, most_bytes: u64) -> io::Result<bool> {
    let mut reader = reader.take((most_bytes + 1).saturating_sub(bytes.len() as u64));
    let read = reader.read_to_end(bytes);
    if read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::OutOfMemory) {
        io::copy(&mut reader, &mut io::sink())?;
    }
    if reader.limit() == 0 { Ok(false) } else { read.map(|_| true) }
}

/// As much of a log's text as a report keeps: 400 bytes.
#[inline]
pub fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(400)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_counts_what_was_read_before() {
        for (most_bytes, fits) in [(1, false), (3, false), (4, true)] {
            assert_eq!(read_within(&b"cd"[..], &mut b"ab".to_vec(), most_bytes).unwrap(), fits);
        }
    }

    #[test]
    fn marked_text_reads_like_plain_text() {
        for saved in [&b"a=1"[..], b"\xEF\xBB\xBFa=1", b"\xFF\xFEa\0=\x001\0"] {
            assert_eq!(io::read_to_string(decoded(saved)).unwrap(), "a=1");
        }
    }
}
