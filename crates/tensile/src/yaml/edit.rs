//! Changing a document by span, so that every other byte stays.

use std::collections::HashMap;
use std::ops::Range;

use super::{Document, Node, emit};
use crate::error::{Error, Result};

/// Changes to one document. Only [`replace`](Self::replace) of a scalar is sound while the
/// document has aliases: take them out first with [`Document::without_aliases`].
pub(crate) struct Edits<'d> {
    document: &'d Document,
    changes: Vec<Change>,
}

struct Change {
    span: Range<usize>,
    /// Goes after a replacement of the empty value at the same offset.
    adds_sibling: bool,
    text: String,
}

impl<'d> Edits<'d> {
    pub(crate) fn new(document: &'d Document) -> Self {
        Self { document, changes: Vec::new() }
    }

    pub(crate) fn splice(&mut self, span: Range<usize>, text: impl Into<String>) {
        self.changes.push(Change { span, adds_sibling: false, text: text.into() });
    }

    /// Puts the one-line `value` in place of the node's.
    pub(crate) fn replace(&mut self, node: Node<'d>, value: &str) {
        let (mut span, text) = (node.span(), self.document.text());
        let mut lead = if span.is_empty() { " " } else { "" };
        if !node.key().is_empty() && (node.is_block() || span.is_empty()) {
            let key_end = node.key_span().end;
            match text[key_end..span.start].find(':') {
                Some(colon) => (span.start, lead) = (key_end + colon + 1, " "),
                // As in `{Key, Other: 1}`.
                None => lead = ": ",
            }
        }
        // A comment may touch a bracket or a quote, but would become part of a bare word.
        let swallows_comment =
            text[span.end..].starts_with('#') && !value.ends_with([']', '}', '"']);
        self.splice(span, format!("{lead}{value}{}", if swallows_comment { " " } else { "" }));
    }

    /// Adds an entry or item to `parent`, after `sibling` or else first.
    pub(crate) fn insert(&mut self, parent: Node<'d>, sibling: Option<Node<'d>>, text: &str) {
        let start = parent.span().start;
        let dash = if parent.is_seq() { "- " } else { "" };
        let (at, text) = match (parent.is_block(), sibling) {
            (true, Some(sibling)) => {
                let text = format!("{}{dash}{text}", self.line_break(parent));
                (self.document.line_end(sibling.span().end), text)
            }
            (true, None) => (start, format!("{dash}{text}{}", self.line_break(parent))),
            (false, Some(sibling)) => (sibling.span().end, format!(", {text}")),
            (false, None) if parent.children().next().is_some() => (start + 1, format!("{text}, ")),
            (false, None) => (start + 1, text.to_owned()),
        };
        self.changes.push(Change { span: at..at, adds_sibling: true, text });
    }

    /// Gives `key` the one-line `value`. A new key goes where it falls in the alphabet.
    pub(crate) fn set(&mut self, map: Node<'d>, key: &str, value: &str) {
        let mut holders = map.children().filter(|child| child.key() == key).peekable();
        if holders.peek().is_none() {
            let before = map.children().filter(|child| child.key() < key).last();
            // Never first, where it would have to take over the line of a list's dash.
            self.insert(map, before.or_else(|| map.children().next()), &emit::entry(key, value));
        }
        holders.for_each(|holder| self.replace(holder, value));
    }

    /// Takes the child at `position` out of `parent`. One removal a parent, in one set of edits.
    pub(crate) fn remove(&mut self, parent: Node<'d>, position: usize) {
        let document = self.document;
        let children: Vec<_> = parent.children().collect();
        if children.len() == 1 {
            return self.replace(parent, if parent.is_seq() { "[]" } else { "{}" });
        }
        let end = children[position].span().end;
        let previous_end = position.checked_sub(1).map(|previous| children[previous].span().end);
        let span = match (parent.is_block(), previous_end) {
            (true, Some(previous_end)) => {
                let line = document.line_start(document.next_token(previous_end));
                document.text[..line].trim_end_matches(['\r', '\n']).len()..document.line_end(end)
            }
            (true, None) => parent.span().start..document.next_token(end),
            (false, Some(previous_end)) => previous_end..end,
            (false, None) => parent.span().start + 1..document.next_token(end) + ",".len(),
        };
        self.splice(span, "");
    }

    /// A line end, and the indent of a block collection's children.
    pub(crate) fn line_break(&self, parent: Node<'d>) -> String {
        let indent = " ".repeat(self.document.column(parent.span().start));
        format!("{}{indent}", self.document.newline())
    }

    /// The edited text. A change inside a span that another replaced is dropped with it.
    pub(crate) fn apply(mut self) -> String {
        self.changes.sort_by_key(|change| (change.span.start, change.adds_sibling));
        let old = self.document.text();
        let added: usize = self.changes.iter().map(|change| change.text.len()).sum();
        let mut new = String::with_capacity(old.len() + added);
        let mut copied = 0;
        for change in &self.changes {
            if change.span.start >= copied {
                new.push_str(&old[copied..change.span.start]);
                new.push_str(&change.text);
                copied = change.span.end;
            }
        }
        new + &old[copied..]
    }

    /// The edited document, parsed again so that a broken edit never reaches a file.
    pub(crate) fn finish(self) -> Result<Document> {
        let document = self.document;
        Document::parse(document.name(), self.apply()).map_err(|_| document.uneditable())
    }
}

impl Document {
    pub(crate) fn uneditable(&self) -> Error {
        let message = "its YAML style cannot be edited in place; save it in plain block style";
        Error::new(message).at(self.place())
    }

    /// The same values with each alias and merge key written out, and no anchors.
    pub(crate) fn without_aliases(self) -> Result<Self> {
        if self.tape.anchors.is_empty() && !self.tape.has_merge_key {
            return Ok(self);
        }
        let mut edits = Edits::new(&self);
        let sites = self.tape.aliases.iter().map(|(span, slot)| (*slot, span.clone())).collect();
        write_out(self.root(), &sites, &mut edits);
        for anchor in &self.tape.anchors {
            // One of the spaces around it goes too, but never a space of the indent.
            let span = if self.text[anchor.end..].starts_with(' ') {
                anchor.start..anchor.end + 1
            } else {
                self.text[..anchor.start].trim_end_matches(' ').len()..anchor.end
            };
            edits.splice(span, "");
        }
        edits.finish()
    }

    /// For reading a file that uses `<<`. Its lines no longer match the file's.
    pub(crate) fn with_merge_keys_applied(self) -> Result<Self> {
        let first = self.tape.slots.iter().position(|slot| {
            self.text[slot.key_at as usize..].starts_with("<<") && slot.key_len == 2
        });
        let merge_key_line = first.map(|slot| self.node(slot).line());
        Ok(Self { merge_key_line, ..self.without_aliases()? })
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1)
    }

    pub(crate) fn line_end(&self, offset: usize) -> usize {
        self.text[offset..].find(['\n', '\r']).map_or(self.text.len(), |length| offset + length)
    }

    pub(crate) fn column(&self, offset: usize) -> usize {
        offset - self.line_start(offset)
    }

    /// The first offset from `offset` on that is neither blank nor in a comment.
    fn next_token(&self, mut offset: usize) -> usize {
        loop {
            offset = self.text.len() - self.text[offset..].trim_start().len();
            if !self.text[offset..].starts_with('#') {
                return offset;
            }
            offset = self.line_end(offset);
        }
    }
}

fn write_out<'d>(node: Node<'d>, sites: &HashMap<usize, Range<usize>>, edits: &mut Edits<'d>) {
    if let Some(site) = sites.get(&node.index) {
        edits.splice(site.clone(), emit::flow_of(node));
    } else if node.get("<<").is_some() {
        edits.splice(node.span(), emit::flow_of(node));
    } else {
        node.children().for_each(|child| write_out(child, sites, edits));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(before: &str, edit: impl for<'d> Fn(&mut Edits<'d>, Node<'d>), after: &str) {
        let document = Document::parse("test", before.to_owned()).unwrap();
        let mut edits = Edits::new(&document);
        edit(&mut edits, document.root().children().next().unwrap());
        assert_eq!(edits.finish().unwrap().text(), after);
    }

    #[test]
    fn set_changes_only_the_value_in_every_style() {
        for (before, after) in [
            ("- A: 010\n  B: 1 # why\n", "- A: 010\n  B: 7 # why\n"),
            ("- A: 1 # a\r\n  C: 1\r\n", "- A: 1 # a\r\n  B: 7\r\n  C: 1\r\n"),
            ("- C: 1", "- C: 1\n  B: 7"),
            ("- B:\n  - 1\n  - 2\n  C: 1\n", "- B: 7\n  C: 1\n"),
            ("- B:\n  C: 1\n", "- B: 7\n  C: 1\n"),
            ("- A: |\n    é\n  C: 1\n", "- A: |\n    é\n  B: 7\n  C: 1\n"),
            ("- {A: 1, C: 1}\n", "- {A: 1, B: 7, C: 1}\n"),
            ("- B: [1]#why\n", "- B: 7 #why\n"),
            ("- B:\n  - ''#why\n", "- B: 7 #why\n"),
            ("- {B, C: 1}\n", "- {B: 7, C: 1}\n"),
            ("- {}\n", "- {B: 7}\n"),
            ("- 'B': 1\n  B: 2\n", "- 'B': 7\n  B: 7\n"),
        ] {
            check(before, |edits, map| edits.set(map, "B", "7"), after);
        }
    }

    #[test]
    fn remove_leaves_the_neighbours() {
        for (before, position, after) in [
            ("- A: 1\n  B: 2\n", 0, "- B: 2\n"),
            ("- A: 1 # a\n  # b\n  B: 2\n  C: 3\n", 1, "- A: 1 # a\n  # b\n  C: 3\n"),
            ("- - - 1\n  - - 2\n", 1, "- - - 1\n"),
            ("- [1,2, 3]\n", 0, "- [2, 3]\n"),
            ("- {A: 1, B: 2}\n", 1, "- {A: 1}\n"),
            ("K:\n- 1\nL: 2\n", 0, "K: []\nL: 2\n"),
        ] {
            check(before, |edits, parent| edits.remove(parent, position), after);
        }
    }

    #[test]
    fn aliases_and_merge_keys_are_written_out() {
        let text = "a: &x [1, 02]\nb: &y\n  c: *x\n  d: &z 1\ne: *y\nf:\n  <<: *y\n  d: 2\ng: *z\n";
        let document = Document::parse("test", text.to_owned()).unwrap().without_aliases().unwrap();
        assert_eq!(
            document.text(),
            "a: [1, 02]\nb:\n  c: [1, 02]\n  d: 1\ne: {c: [1, 02], d: 1}\nf:\n  {d: 2, c: [1, 02]}\ng: 1\n"
        );
    }
}
