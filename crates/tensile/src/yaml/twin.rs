//! Most lines of a solution repeat the solution before it. Bytes that were scanned once, in the
//! same column and at the same depth, need only be compared: their slots are copied.

use std::ops::Range;

use super::Slot;

/// How many of the twin's keys may be passed over to find the one just scanned.
const LOOKAHEAD: usize = 4;

/// The entries of an earlier block mapping that the one being scanned has not reached yet.
#[derive(Default)]
pub(super) struct Twin {
    rest: Range<usize>,
}

impl Twin {
    /// The block mapping at slot `index`.
    pub(super) fn at(slots: &[Slot], index: usize) -> Self {
        Self { rest: index + 1..index + 1 + slots[index].descendants() }
    }

    /// Copies the entries that the text repeats from `at` on, and returns where the next key is.
    /// An entry counts only with the start of the key after it, which proves that it has ended.
    #[inline]
    pub(super) fn copy_repeats(&mut self, slots: &mut Vec<Slot>, text: &[u8], at: usize) -> usize {
        let Range { start: first, end } = self.rest;
        if first == end {
            return at;
        }
        let from = slots[first].key_at as usize;
        let equal_until =
            from + common_prefix(&text[from..slots[end - 1].end as usize], &text[at..]);
        let mut next = first;
        loop {
            let after = next + 1 + slots[next].descendants();
            if after == end || slots[after].key_at as usize + 2 > equal_until {
                break;
            }
            next = after;
        }
        let (shift, copies) = ((at - from) as u32, slots.len());
        slots.extend_from_within(first..next);
        for slot in &mut slots[copies..] {
            slot.key_at += if slot.key_len > 0 { shift } else { 0 };
            (slot.start, slot.end) = (slot.start + shift, slot.end + shift);
        }
        self.rest.start = next;
        (slots[next].key_at + shift) as usize
    }

    /// Moves past the twin's entry for `key`, which is about to be scanned the slow way.
    #[inline]
    pub(super) fn pass(&mut self, slots: &[Slot], text: &[u8], key: &[u8]) {
        let mut index = self.rest.start;
        for _ in 0..LOOKAHEAD {
            let Some(slot) = slots[..self.rest.end].get(index) else { return };
            index += 1 + slot.descendants();
            if usize::from(slot.key_len) == key.len()
                && text[slot.key_at as usize..].starts_with(key)
            {
                self.rest.start = index;
                return;
            }
        }
    }
}

/// At most 15 short of the true length, and never over it.
#[inline]
pub(super) fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let mut length = 0;
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        let difference = u128::from_le_bytes(*a) ^ u128::from_le_bytes(*b);
        if difference != 0 {
            return length + difference.trailing_zeros() as usize / 8;
        }
        length += 16;
    }
    length
}
