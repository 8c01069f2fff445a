//! Files of variables: dotenv files, the output of `env`, and the `export` lines of a script.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::RangeInclusive;

use crate::{LONGEST_LINE_BYTES, for_each_line};

/// Expansion may not make a value longer. Linux allows an eighth of this.
const LONGEST_VALUE_BYTES: usize = 1 << 20;
/// Of all assignments together, since a short line can copy a long value.
const MOST_ASSIGNED_BYTES: usize = 16 << 20;
/// The end of `${NAME:-default}` is looked for no further, or the search would be quadratic.
const LONGEST_DEFAULT_BYTES: usize = 4096;

/// Variables by name.
pub type Variables = BTreeMap<String, String>;

/// What [`apply_env_file`] left out.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Unapplied {
    /// The lines that are neither an assignment nor a comment.
    pub lines: Vec<u64>,
    /// The variables whose value only a shell could work out, each with its first such line.
    pub computed: BTreeMap<String, u64>,
}

/// Applies the file's assignments to `variables`. Fails if it has other lines only.
pub fn apply_env_file(reader: impl Read, variables: &mut Variables) -> io::Result<Unapplied> {
    let (unapplied, is_script, has_assignment, continued) = Default::default();
    let room = MOST_ASSIGNED_BYTES;
    let mut file = EnvFile { variables, unapplied, room, is_script, has_assignment, continued };
    let mut outcome = Ok(());
    for_each_line(NulAsNewline(crate::decoded(reader)), |number, line| {
        if outcome.is_ok() {
            outcome = file.add(number, line);
        }
    })?;
    let outcome = outcome.and_then(|()| file.finish());
    outcome.map_err(|fault| io::Error::new(io::ErrorKind::InvalidData, fault))
}

/// `text` as one word of a POSIX shell command.
pub fn shell_word(text: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.,/:=+@%".contains(&byte);
    if !text.is_empty() && text.bytes().all(plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// `env -0` and `/proc/PID/environ` end each entry with NUL.
struct NulAsNewline<R>(R);

impl<R: Read> Read for NulAsNewline<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        buffer[..read].iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = b'\n');
        Ok(read)
    }
}

struct EnvFile<'a> {
    variables: &'a mut Variables,
    unapplied: Unapplied,
    room: usize,
    /// In a script, `A=1 srun x` gives A the value 1. Elsewhere a value may have spaces.
    is_script: bool,
    has_assignment: bool,
    /// The lines so far of a command that backslashes continue: their numbers and their text.
    continued: Option<(RangeInclusive<u64>, String)>,
}

impl EnvFile<'_> {
    fn add(&mut self, number: u64, line: &str) -> Result<(), String> {
        if let Some((lines, text)) = self.continued.take_if(|(lines, _)| lines.end() + 1 < number) {
            self.apply(*lines.start(), &text, true)?;
        }
        let (first, mut text) = match self.continued.take() {
            Some((lines, text)) => (*lines.start(), text),
            None => (number, String::new()),
        };
        text.push_str(line);
        if text.len() >= LONGEST_LINE_BYTES {
            return Err(format!("line {first} is longer than 1 MiB"));
        }
        if text.trim_start().starts_with('#') {
            self.is_script |= text.starts_with("#!") || text.starts_with("#SBATCH");
        } else if text.ends_with(if self.is_script { "\\" } else { " \\" }) {
            text.pop();
            self.continued = Some((first..=number, text));
        } else {
            self.apply(first, &text, self.is_script || first < number)?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Unapplied, String> {
        if let Some((lines, text)) = self.continued.take() {
            self.apply(*lines.start(), &text, true)?;
        }
        match self.unapplied.lines.first().filter(|_| !self.has_assignment) {
            Some(first) => Err(format!("line {first} is not NAME=VALUE, and no other line is")),
            None => Ok(self.unapplied),
        }
    }

    fn apply(&mut self, number: u64, line: &str, shell: bool) -> Result<(), String> {
        let line = line.trim();
        if let Some(names) = line.strip_prefix("unset ") {
            names.split_whitespace().for_each(|name| drop(self.variables.remove(name)));
            self.has_assignment = true;
            return Ok(());
        }
        let keywords = ["export ", "export\t", "declare -x "];
        let exported = keywords.iter().find_map(|keyword| line.strip_prefix(keyword));
        let mut rest = exported.unwrap_or(line);
        if assignment(rest).is_none() && !line.is_empty() {
            self.unapplied.lines.push(number);
        }
        let fault = |why| format!("line {number}: {why}");
        while let Some((name, text)) = assignment(rest) {
            self.has_assignment = true;
            let value = value_of(text, shell || exported.is_some(), self.variables);
            let Some((value, after)) = value.map_err(fault)? else {
                self.unapplied.computed.entry(name.to_owned()).or_insert(number);
                break;
            };
            let room = self.room.checked_sub(name.len() + value.len());
            self.room = room.ok_or_else(|| fault("the values pass 16 MiB in all"))?;
            self.variables.insert(name.to_owned(), value);
            rest = after;
        }
        Ok(())
    }
}

fn name_length(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

fn assignment(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let text = text.strip_prefix("export ").unwrap_or(text);
    let (name, rest) = text.split_at(name_length(text));
    let value = rest.trim_start().strip_prefix('=')?;
    // `A = 1` is a person's spelling; in `A= B=1` the first value is empty.
    let value = if rest.starts_with('=') { value } else { value.trim_start() };
    (!name.is_empty()).then_some((name, value))
}

/// The value that starts `text`, and what follows it; `None` if it is a command's output. Quotes
/// count in a shell line, and elsewhere only around the whole value, since `env` prints them as
/// they are.
fn value_of<'a>(
    text: &'a str,
    shell: bool,
    variables: &Variables,
) -> Result<Option<(String, &'a str)>, &'static str> {
    let quoting = shell || text.starts_with(['"', '\'']);
    let mut value = String::new();
    let mut quote = None;
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') if quoting => quote = Some(c),
            (None, ' ' | '\t' | ';') if shell => break,
            (None, ' ' | '\t') if quoting || ends_value(rest) => break,
            (None | Some('"'), '\\')
                if quoting && rest.starts_with(['"', '$', '\\', '\'', ' ']) =>
            {
                value.push_str(&rest[..1]);
                rest = &rest[1..];
            }
            (None | Some('"'), '`') if quoting => return Ok(None),
            (None | Some('"'), '$') if rest.starts_with('(') => return Ok(None),
            (None | Some('"'), '$') => rest = expand(rest, variables, &mut value),
            _ => value.push(c),
        }
        if value.len() > LONGEST_VALUE_BYTES {
            return Err("the value grows past 1 MiB");
        }
    }
    match quote {
        Some(_) => Err("a quote is not closed; keep each value on one line"),
        None => Ok(Some((value.trim_end_matches(|c| !quoting && c == ' ').to_owned(), rest))),
    }
}

fn ends_value(rest: &str) -> bool {
    rest.starts_with('#')
        || (rest.starts_with(|c: char| c.is_ascii_uppercase()) && {
            rest[name_length(rest)..].starts_with('=')
        })
}

/// Appends what follows a `$`: `NAME`, `{NAME}`, `{NAME:-default}` or `{NAME:+:$NAME}`.
fn expand<'a>(text: &'a str, variables: &Variables, value: &mut String) -> &'a str {
    let lookup = |name: &str| variables.get(name).map_or("", String::as_str);
    let braced = text.strip_prefix('{').and_then(|text| {
        let (name, rest) = text.split_at(name_length(text));
        if let Some(rest) = rest.strip_prefix('}') {
            return Some((lookup(name).to_owned(), rest));
        }
        let own = format!("${{{name}}}");
        let brace = |text: &str| text[..text.floor_char_boundary(LONGEST_DEFAULT_BYTES)].find('}');
        let end = brace(rest)?;
        let end =
            if rest[..=end].ends_with(&own) { end + 1 + brace(&rest[end + 1..])? } else { end };
        let current = lookup(name);
        let expanded = match (rest[..end].split_at_checked(2)?, current) {
            ((":-", default), "") => default.to_owned(),
            ((":-", _), _) | ((":+", _), "") => current.to_owned(),
            ((":+", other), _) => {
                other.replacen(&own, current, 1).replacen(&format!("${name}"), current, 1)
            }
            _ => return None,
        };
        Some((expanded, &rest[end + 1..]))
    });
    let (name, rest) = text.split_at(name_length(text));
    let (expanded, rest) = braced.unwrap_or_else(|| match name {
        "" => ("$".to_owned(), rest),
        _ => (lookup(name).to_owned(), rest),
    });
    value.push_str(&expanded);
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> io::Result<String> {
        let mut variables = Variables::from([("P".into(), "/p".into())]);
        apply_env_file(text.as_bytes(), &mut variables)?;
        variables.remove("P");
        Ok(variables.iter().map(|(name, value)| format!("{name}<{value}>")).collect())
    }

    #[test]
    fn the_usual_spellings_read_alike() {
        for (text, expected) in [
            ("\u{feff}# job\r\nA=1\r\n\r\nB = two words  # why\r\n", "A<1>B<two words>"),
            ("export A=\"x;y\" B='$P'; export C=\nsrun x", "A<x;y>B<$P>C<>"),
            ("A=ring;allreduce:tree\0B==mlx5_0\0", "A<ring;allreduce:tree>B<=mlx5_0>"),
            ("A=/a:$P:${P}\nB=${Q:-d}\nC=/c${P:+:${P}}${Q:+:$Q}", "A</a:/p:/p>B<d>C</c:/p>"),
            ("declare -x A=\"1\"\nB=2 C=3\nunset B", "A<1>C<3>"),
        ] {
            assert_eq!(read(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_job_script_is_read_as_a_shell_reads_it() {
        for (text, expected) in [
            ("A=1 \\\n  B=2 \\\n  srun C=3\nD=4 \\", "A<1>B<2>D<4>"),
            ("#!/bin/sh\nA=Ring srun x\nB=/a:\\\n/b", "A<Ring>B</a:/b>"),
            ("export A=\"x \\\r\ny\"\n# B=1 \\\nC=2\nsrun \\\n\nD=3", "A<x y>C<2>D<3>"),
            ("export A=$(ip route | cut -f 1)\nB=\"`pwd`\"\nC='$(x)'", "C<$(x)>"),
        ] {
            assert_eq!(read(text).unwrap(), expected, "{text}");
        }
        let script = "srun \\\n x\nexport A=$((1 + 1))";
        let unapplied = apply_env_file(script.as_bytes(), &mut Variables::new()).unwrap();
        assert_eq!(unapplied, Unapplied { lines: vec![1], computed: [("A".into(), 3)].into() });
    }

    #[test]
    fn faults_name_their_line() {
        assert!(read("A=1\nB=\"x").unwrap_err().to_string().starts_with("line 2: a quote"));
        assert!(read("\nhello").unwrap_err().to_string().starts_with("line 2 is not"));
        let doubling = format!("A=x\n{}", "A=$A$A\n".repeat(40));
        assert!(read(&doubling).unwrap_err().to_string().contains("1 MiB"));
        let copies = format!("A={}\n{}", "x".repeat(1 << 19), "B=$A\n".repeat(1000));
        assert_eq!(
            read(&copies).unwrap_err().to_string(),
            "line 32: the values pass 16 MiB in all"
        );
        let long = format!("A={}", "x".repeat(1 << 20));
        assert_eq!(read(&long).unwrap_err().to_string(), "line 1 is longer than 1 MiB");
    }

    #[test]
    fn shell_words_are_quoted_only_where_needed() {
        assert_eq!(shell_word("/a/b.so"), "/a/b.so");
        assert_eq!(shell_word("a;b'c"), r"'a;b'\''c'");
    }
}
