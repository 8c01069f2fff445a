//! Reading `named_modules()` as JSON, an entry at a time: a tree of it would be many times its size.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::Model;
use crate::model::{NamedModules, bare_class};

const EXAMPLE: &str =
    r#"[{"name": n, "class": type(m).__name__} for n, m in model.named_modules()]"#;

/// An object or a pair.
#[derive(Deserialize)]
struct Entry {
    name: String,
    class: String,
}

#[derive(Default)]
struct Entries {
    named: NamedModules,
    /// The limit that the model passed.
    excess: Option<&'static str>,
}

/// `json` is valid, so what fails is an entry.
pub(crate) fn model(json: &[u8]) -> Result<Model, String> {
    let mut entries = Entries::default();
    let read = serde_json::Deserializer::from_slice(json).deserialize_any(&mut entries);
    let model = entries.named.model;
    match (entries.excess, read, model.modules) {
        (Some(excess), ..) => Err(excess.to_owned()),
        (_, Err(_), done) => {
            Err(format!("entry {} has no name and class; write {EXAMPLE}", done + 1))
        }
        (_, Ok(()), 0) => Err(format!("no modules; write {EXAMPLE}")),
        _ => Ok(model),
    }
}

impl Entries {
    fn add<E: de::Error>(&mut self, Entry { name, class }: Entry) -> Result<(), E> {
        if bare_class(&class).is_empty() || class.contains('(') {
            return Err(E::custom("not a class"));
        }
        self.named.add(&name, &class).map_err(|excess| E::custom(self.excess.insert(excess)))
    }
}

impl<'de> Visitor<'de> for &mut Entries {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of modules, or an object from name to class")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(entry) = list.next_element()? {
            self.add(entry)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some((name, class)) = object.next_entry()? {
            self.add(Entry { name, class })?;
        }
        Ok(())
    }
}
