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

/// As much of a log's text as a report keeps: 400 bytes.
#[inline]
pub fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(400)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marked_text_reads_like_plain_text() {
        for saved in [&b"a=1"[..], b"\xEF\xBB\xBFa=1", b"\xFF\xFEa\0=\x001\0"] {
            assert_eq!(io::read_to_string(decoded(saved)).unwrap(), "a=1");
        }
    }
}
