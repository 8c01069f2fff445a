//! The fast scanner: block collections, flow leaves, simple scalars and comments.
//!
//! It accepts a strict subset of YAML and never words an error. `None` from any function here
//! means "not mine", and the general parser starts afresh.

use super::twin::Twin;
use super::{Key, Kind, MAX_DEPTH, Slot, Tape};

/// libyaml looks no further than 1024 bytes for a key's colon.
const MAX_KEY_BYTES: usize = 512;
/// A little under the bytes that real files spend on a slot, so that the tape seldom grows.
const BYTES_PER_SLOT: usize = 12;

/// Bytes that mean nothing to YAML anywhere in an unquoted scalar, bar a lone `-` at its start.
static WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric()
            || matches!(byte, b'_' | b'.' | b'-' | b'+' | b'/' | b'~' | b'(' | b')' | b'=');
        byte += 1;
    }
    table
};

pub(super) fn scan(text: &str) -> Option<Tape> {
    let mut tape = Tape::default();
    // Only a guess, so a cap on memory that refuses it is no failure.
    let _ = tape.slots.try_reserve_exact(text.len() / BYTES_PER_SLOT);
    let mut scanner = Scanner { text, at: 0, indent: None, value_end: 0, tape };
    scanner.find_content()?;
    if scanner.is_marker("---") {
        scanner.at += 3;
        scanner.end_line()?;
    }
    let indent = scanner.indent?;
    scanner.block(Key::default(), indent, 0)?;
    if scanner.is_marker("...") {
        scanner.at += 3;
        scanner.end_line()?;
    }
    let is_collection = scanner.tape.slots[0].descendants() > 0;
    (is_collection && scanner.indent.is_none()).then_some(scanner.tape)
}

struct Scanner<'t> {
    text: &'t str,
    at: usize,
    /// The column of the content that `find_content` stopped at; `None` at the end of the text.
    indent: Option<usize>,
    /// Where the latest value ended.
    value_end: usize,
    tape: Tape,
}

impl Scanner<'_> {
    /// The byte at `at`, or 0 past the end. No rule accepts a 0 that is really there.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn is_blank(&self, at: usize) -> bool {
        matches!(self.byte(at), b' ' | b'\n' | b'\r') || at >= self.text.len()
    }

    #[inline(always)]
    fn is_word(&self, at: usize) -> bool {
        WORD[usize::from(self.byte(at))]
    }

    #[inline(always)]
    fn is_dash(&self) -> bool {
        self.byte(self.at) == b'-' && self.is_blank(self.at + 1)
    }

    fn is_marker(&self, marker: &str) -> bool {
        self.indent == Some(0)
            && self.text[self.at..].starts_with(marker)
            && self.is_blank(self.at + 3)
    }

    #[inline(always)]
    fn after_spaces(&self, mut at: usize) -> usize {
        while self.byte(at) == b' ' {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn after_word(&self, mut at: usize) -> usize {
        // Eight at a time, so that the loop's end costs one unpredictable branch, not several.
        while let Some(chunk) = self.text.as_bytes().get(at..at + 8) {
            let mut others = 0_u32;
            for (place, &byte) in chunk.iter().enumerate() {
                others |= u32::from(!WORD[usize::from(byte)]) << place;
            }
            if others != 0 {
                return at + others.trailing_zeros() as usize;
            }
            at += 8;
        }
        while self.is_word(at) {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn after_newline(&self, at: usize) -> Option<usize> {
        match self.byte(at) {
            b'\n' => Some(at + 1),
            b'\r' if self.byte(at + 1) == b'\n' => Some(at + 2),
            _ => None,
        }
    }

    /// Stops at the first character that libyaml would refuse or take for a line break.
    #[cold]
    fn after_comment(&self, at: usize) -> usize {
        let is_ordinary = |c| matches!(c, '\t' | ' '..='~' | '\u{a0}'..='\u{2027}');
        self.text[at..].find(|c| !is_ordinary(c)).map_or(self.text.len(), |length| at + length)
    }

    /// From the start of a line, moves past blank and comment lines to the next content.
    #[inline(always)]
    fn find_content(&mut self) -> Option<()> {
        loop {
            let line = self.at;
            let mut at = self.after_spaces(line);
            match self.byte(at) {
                b'#' => at = self.after_comment(at),
                b'\n' | b'\r' | 0 => {}
                _ => {
                    (self.at, self.indent) = (at, Some(at - line));
                    return Some(());
                }
            }
            if at == self.text.len() {
                (self.at, self.indent) = (at, None);
                return Some(());
            }
            self.at = self.after_newline(at)?;
        }
    }

    /// Passes the rest of a line that holds no more than a comment, then finds the next content.
    #[inline(always)]
    fn end_line(&mut self) -> Option<()> {
        let mut at = self.at;
        if self.byte(at) != b'\n' {
            at = self.after_spaces(at);
            if self.byte(at) == b'#' && !self.is_word(at - 1) {
                at = self.after_comment(at);
            }
        }
        self.at = if at == self.text.len() { at } else { self.after_newline(at)? };
        self.find_content()
    }

    #[inline(always)]
    fn push(&mut self, key: Key, kind: Kind, start: usize, end: usize) {
        self.tape.slots.push(Slot::new(key, kind, start..end));
        (self.at, self.value_end) = (end, end);
    }

    fn open(&mut self, key: Key, kind: Kind, depth: usize) -> Option<usize> {
        self.tape.slots.push(Slot::new(key, kind, self.at..self.at));
        (depth < MAX_DEPTH).then_some(self.tape.slots.len() - 1)
    }

    /// The key here, if there is one.
    #[inline(always)]
    fn key(&self) -> Option<Key> {
        let end = self.after_word(self.at);
        let is_key = self.byte(end) == b':' && self.is_blank(end + 1);
        let length = end - self.at;
        (is_key && (1..=MAX_KEY_BYTES).contains(&length))
            .then_some(Key { at: self.at as u32, len: length as u16 })
    }

    #[inline(always)]
    fn is_key(&self) -> bool {
        self.is_word(self.at) && self.key().is_some()
    }

    /// Any value that starts here, in `column`.
    fn block(&mut self, key: Key, column: usize, depth: usize) -> Option<()> {
        if self.is_dash() {
            self.block_seq(key, column, depth)
        } else if self.is_key() {
            self.block_map(key, column, depth, Twin::default())
        } else {
            self.leaf(key, depth)?;
            self.end_line()
        }
    }

    fn block_seq(&mut self, key: Key, column: usize, depth: usize) -> Option<()> {
        let index = self.open(key, Kind::BlockSeq, depth)?;
        // The slot and column of the latest item that was a mapping.
        let mut latest_map = None;
        loop {
            let dash = self.at;
            self.at = self.after_spaces(dash + 1);
            if self.is_blank(self.at) || self.byte(self.at) == b'#' {
                self.value_below(Key::default(), dash + 1, column, depth + 1)?;
            } else if self.byte(self.at) != b'-' && self.is_key() {
                let inner = column + self.at - dash;
                let twin = match latest_map.replace((self.tape.slots.len(), inner)) {
                    Some((slot, its_column)) if its_column == inner => {
                        Twin::at(&self.tape.slots, slot)
                    }
                    _ => Twin::default(),
                };
                self.block_map(Key::default(), inner, depth + 1, twin)?;
            } else {
                self.block(Key::default(), column + self.at - dash, depth + 1)?;
            }
            if self.indent != Some(column) || !self.is_dash() {
                self.tape.close(index, self.value_end);
                return (self.indent <= Some(column)).then_some(());
            }
        }
    }

    fn block_map(&mut self, key: Key, column: usize, depth: usize, mut twin: Twin) -> Option<()> {
        let index = self.open(key, Kind::BlockMap, depth)?;
        loop {
            let text = self.text.as_bytes();
            self.at = twin.copy_repeats(&mut self.tape.slots, text, self.at);
            let key = self.key()?;
            let after_colon = self.at + usize::from(key.len) + 1;
            twin.pass(&self.tape.slots, text, &text[self.at..after_colon - 1]);
            self.at = self.after_spaces(after_colon);
            if self.is_blank(self.at) || self.byte(self.at) == b'#' {
                self.value_below(key, after_colon, column, depth + 1)?;
            } else {
                self.leaf(key, depth + 1)?;
                self.end_line()?;
            }
            if self.indent != Some(column) || self.is_marker("...") {
                self.tape.close(index, self.value_end);
                return (self.indent <= Some(column)).then_some(());
            }
        }
    }

    /// The value of a key or dash in `column` that has nothing after it on its line.
    fn value_below(
        &mut self,
        key: Key,
        empty_at: usize,
        column: usize,
        depth: usize,
    ) -> Option<()> {
        self.end_line()?;
        match self.indent {
            Some(indent) if indent > column => self.block(key, indent, depth),
            Some(indent) if indent == column && key.len > 0 && self.is_dash() => {
                self.block_seq(key, column, depth)
            }
            _ => {
                self.tape.slots.push(Slot::new(key, Kind::Plain, empty_at..empty_at));
                self.value_end = empty_at;
                Some(())
            }
        }
    }

    /// A scalar's first line, or a flow collection.
    #[inline(always)]
    fn leaf(&mut self, key: Key, depth: usize) -> Option<()> {
        let start = self.at;
        if self.is_word(start) && !self.is_dash() {
            let end = self.after_words(start);
            self.push(key, Kind::Plain, start, end);
            return Some(());
        }
        match self.byte(start) {
            b'[' => self.numbers(key, depth).or_else(|| self.flow(key, Kind::FlowSeq, depth)),
            b'{' => self.flow(key, Kind::FlowMap, depth),
            quote @ (b'\'' | b'"') => {
                let is_simple =
                    |byte| matches!(byte, b' '..=b'~') && byte != quote && byte != b'\\';
                let end = (start + 1..).find(|&at| !is_simple(self.byte(at)))?;
                (self.byte(end) == quote).then(|| self.push(key, Kind::Quoted, start, end + 1))
            }
            _ => None,
        }
    }

    /// The end of the words, with spaces between them, that start at `at`.
    #[inline(always)]
    fn after_words(&self, at: usize) -> usize {
        let mut end = self.after_word(at);
        while self.byte(end) == b' ' && self.is_word(self.after_spaces(end)) {
            end = self.after_word(self.after_spaces(end));
        }
        end
    }

    #[inline]
    fn numbers(&mut self, key: Key, depth: usize) -> Option<()> {
        let mut at = self.at + 1;
        loop {
            at += usize::from(self.byte(at) == b'-');
            if !self.byte(at).is_ascii_digit() || depth >= MAX_DEPTH {
                return None;
            }
            at = self.after_word(at);
            match (self.byte(at), self.byte(at + 1)) {
                (b',', b' ') => at += 2,
                (b']', _) => break,
                _ => return None,
            }
        }
        self.push(key, Kind::Numbers, self.at, at + 1);
        Some(())
    }

    fn flow(&mut self, key: Key, kind: Kind, depth: usize) -> Option<()> {
        let closer = if kind == Kind::FlowMap { b'}' } else { b']' };
        let index = self.open(key, kind, depth)?;
        self.at += 1;
        self.flow_space()?;
        while self.byte(self.at) != closer {
            let mut key = Key::default();
            if kind == Kind::FlowMap {
                key = self.key()?;
                self.at += usize::from(key.len) + 1;
                self.flow_space()?;
            }
            let is_plain = self.is_word(self.at);
            self.leaf(key, depth + 1)?;
            if is_plain {
                self.fold_wrapped_scalar()?;
            }
            self.flow_space()?;
            if self.byte(self.at) == b',' {
                self.at += 1;
                self.flow_space()?;
            } else if self.byte(self.at) != closer {
                return None;
            }
        }
        self.at += 1;
        self.value_end = self.at;
        self.tape.close(index, self.at);
        Some(())
    }

    /// Passes spaces, comments and line ends. Column 0, where markers live, is left to libyaml.
    fn flow_space(&mut self) -> Option<()> {
        self.at = self.after_spaces(self.at);
        if matches!(self.byte(self.at), b'\n' | b'\r' | b'#') {
            self.end_line()?;
            return (self.indent > Some(0)).then_some(());
        }
        Some(())
    }

    /// Joins the lines of the scalar just pushed, as in a wrapped `[Device 0049, Device⏎ 0050]`.
    fn fold_wrapped_scalar(&mut self) -> Option<()> {
        let mut folded = None;
        while let Some(line) = self.after_newline(self.after_spaces(self.at)) {
            let start = self.after_spaces(line);
            if start == line || !self.is_word(start) {
                break;
            }
            let first_line = self.tape.slots.last()?.start as usize..self.at;
            let folded: &mut String =
                folded.get_or_insert_with(|| self.text[first_line].to_owned());
            self.at = self.after_words(start);
            folded.push(' ');
            folded.push_str(&self.text[start..self.at]);
        }
        if let Some(folded) = folded {
            let slot = self.tape.slots.pop()?;
            let slot = Slot { kind: Kind::RewrittenPlain, end: self.at as u32, ..slot };
            self.tape.push_rewritten(slot, folded);
        }
        Some(())
    }
}
