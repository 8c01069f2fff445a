//! What editors, terminals and spreadsheets leave in files.

/// The failed formula's result that starts `text`, where it would pass for a comment.
pub fn formula_error(text: &[u8]) -> Option<&'static str> {
    let errors = ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"];
    errors.into_iter().find(|error| text.starts_with(error.as_bytes()))
}

/// Words to add to a YAML syntax error on `line` of `text`, where the cause cannot be seen or the
/// parser does not name it. Otherwise nothing.
pub fn yaml_hint(text: &str, line: u64) -> &'static str {
    // A parser often notices a fault on the line after it.
    let mut lines = text.split(if text.contains('\n') { '\n' } else { '\r' });
    let near = lines.clone().take(line as usize).skip((line as usize).saturating_sub(2));
    let hints = near.filter_map(|line| match line {
        _ if line.contains('\u{1b}') => Some("; remove the terminal's colour codes"),
        _ if line.contains('\u{a0}') => Some("; replace the no-break space with a plain one"),
        _ if line.trim_start_matches(' ').starts_with('\t') => {
            Some("; indent with spaces, not tabs")
        }
        _ if line.starts_with("```") => Some("; remove the Markdown fence"),
        _ => None,
    });
    // A title reads as one long value, until the first key after it.
    let first = lines.next().unwrap_or_default();
    let is_title = first.starts_with(char::is_alphabetic) && !first.contains(':');
    hints.last().unwrap_or(if is_title {
        "; if the first line is a title, start it with #"
    } else {
        ""
    })
}
