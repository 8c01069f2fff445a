use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, bail};
use crate::value::Value;
use crate::yaml::{Document, emit};

/// A parameter and its candidate values, as `--set` and `--where` take them: `NAME=v1,v2`.
///
/// ```
/// let setting: ringgauge_tensile::Setting = "ThreadTile=[1,2],[3,4]".parse()?;
/// assert_eq!(setting.values().len(), 2);
/// # Ok::<(), ringgauge_tensile::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub(crate) name: String,
    pub(crate) values: Vec<Value>,
}

impl Setting {
    /// The parameter's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its values; at least one.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// As Python prints the pair: `('StreamK', [0, 3])`.
    pub(crate) fn as_tuple(&self) -> String {
        format!("('{}', {})", self.name, Value::List(self.values.clone()))
    }

    /// Whether a filter lets `found` through. `1` matches `1.0`, but not `true`.
    pub(crate) fn matches(&self, found: &Value) -> bool {
        let is_bool = |value: &Value| matches!(value, Value::Bool(_));
        self.values.iter().any(|wanted| match (wanted, found) {
            (Value::Null, Value::Text(text)) => text == "None",
            _ => is_bool(wanted) == is_bool(found) && wanted.loosely_equals(found),
        })
    }
}

impl FromStr for Setting {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let Some((name, values)) = typed.split_once('=') else {
            bail!("`{typed}` has no `=`; write NAME=value[,value...]");
        };
        let name = name.trim();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            bail!("`{typed}` needs a parameter name of letters, digits and `_` before the `=`");
        }
        let values = split_values(values).into_iter().map(|value| {
            parse_value(value.trim()).ok_or_else(|| {
                Error::new(format!(
                    "`{typed}`: `{value}` is not a value; write one like 3, true, 0.5, Word, \
                     [16,16,1] or ''"
                ))
            })
        });
        Ok(Self { name: name.to_owned(), values: values.collect::<Result<_>>()? })
    }
}

/// Splits at the commas outside brackets and quotes.
fn split_values(text: &str) -> Vec<&str> {
    let (mut depth, mut quote) = (0_i64, None);
    let ends_value = |c: char| {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        c == ',' && depth == 0 && quote.is_none()
    };
    text.split(ends_value).collect()
}

fn parse_value(text: &str) -> Option<Value> {
    if text.starts_with(['[', '{', '\'', '"']) {
        return Some(Document::parse("value", text.to_owned()).ok()?.root().value());
    }
    if text.is_empty() || text.contains(['[', ']', '{', '}', '(', ')']) {
        return None;
    }
    Some(if text == "None" { Value::Null } else { Value::of_plain(text) })
}

/// Displays as it is typed: `StreamK=0,3`.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelled = |value: &Value| match value {
            // Bare, it would be read as null.
            Value::Text(text) if text == "None" => emit::quoted(text),
            _ => emit::flow(value),
        };
        write!(f, "{}={}", self.name, self.values.iter().map(spelled).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_split_only_at_outer_commas() {
        for (typed, parsed) in [
            ("A=[1,2],[3, 4]", "('A', [[1, 2], [3, 4]])"),
            (" A = true, 1,1.0,None,Word", "('A', [True, 1, 1.0, None, 'Word'])"),
            ("A='x,y','4','','None'", "('A', ['x,y', '4', '', 'None'])"),
        ] {
            let setting: Setting = typed.parse().unwrap();
            assert_eq!(setting.as_tuple(), parsed);
            assert_eq!(setting.to_string().parse::<Setting>().unwrap(), setting);
        }
        for typed in ["A", "=1", "A=", "A=1,,2", "A=[1,2", "A=1]", "A: B=1", "A=(1,2)"] {
            assert!(typed.parse::<Setting>().is_err(), "{typed}");
        }
    }
}
