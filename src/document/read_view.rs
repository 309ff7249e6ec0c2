//! Reads only the parts of a JSON text that a [`View`] names, and skips the rest without copying it.
//!
//! The text may be anyone's, so all that is kept is counted against a limit.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::json::Json;
use super::view::View;

/// etcd stores 1.5 MiB per object, which no pod fills with half as many.
const MAX_VALUES: usize = 500_000;
/// A value's place in its parent, with the allocator's overhead.
const VALUE_BYTES: usize = size_of::<(Cow<str>, Json)>() + 8;
/// The overhead of a number, or of text with an escape in it, which cannot be borrowed.
const COPY_BYTES: usize = 32;
pub const MAX_TREE_BYTES: usize = MAX_VALUES * VALUE_BYTES;

impl View {
    /// A value of a wrong type is no error here, since what a text holds is known only once it is
    /// read.
    pub fn read<'t>(&self, text: &'t str) -> Result<Json<'t>, serde_json::Error> {
        self.read_typed(text).map(|(json, _)| json)
    }

    /// With whether every type was right. If not, [`View::check`] says where.
    pub fn read_typed<'t>(&self, text: &'t str) -> Result<(Json<'t>, bool), serde_json::Error> {
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let mut progress = Progress {
            bytes_left: MAX_TREE_BYTES,
            is_well_typed: true,
            items: Vec::new(),
            entries: Vec::with_capacity(32),
        };
        let (view, progress) = (self, &mut progress);
        let json = ViewReader { view, progress }.deserialize(&mut deserializer)?;
        deserializer.end()?;
        Ok((json, progress.is_well_typed))
    }
}

/// The most that any view could keep of this text. Every value but the first comes after one of three signs.
pub fn most_tree_bytes(text: &[u8]) -> usize {
    let signs = text
        .iter()
        .filter(|byte| matches!(byte, b',' | b'[' | b'{'));
    let values = (1 + signs.count()).saturating_mul(VALUE_BYTES + 2 * COPY_BYTES);
    values.saturating_add(text.len()).min(MAX_TREE_BYTES)
}

/// Reads one value.
struct ViewReader<'p, 't> {
    view: &'p View,
    progress: &'p mut Progress<'t>,
}

/// What the readers of all of one text's values share.
struct Progress<'t> {
    bytes_left: usize,
    is_well_typed: bool,
    /// Of the lists and objects that are still open. Each is allocated when it closes, with no room to spare.
    items: Vec<Json<'t>>,
    entries: Vec<(Cow<'t, str>, Json<'t>)>,
}

impl<'t> Progress<'t> {
    fn spend<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        let too_large = || E::custom(format!("more than {MAX_VALUES} values, or as much in text"));
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }

    fn number<E: de::Error>(&mut self, digits: String) -> Result<Json<'t>, E> {
        self.spend(COPY_BYTES).map(|()| Json::Number(digits.into()))
    }
}

impl<'t> DeserializeSeed<'t> for ViewReader<'_, 't> {
    type Value = Json<'t>;

    fn deserialize<D: Deserializer<'t>>(self, deserializer: D) -> Result<Json<'t>, D::Error> {
        let Self { view, progress } = self;
        progress.spend(VALUE_BYTES)?;
        let json = deserializer.deserialize_any(ViewReader { view, progress })?;
        progress.is_well_typed &= view.takes(&json);
        Ok(json)
    }
}

impl<'t> Visitor<'t> for ViewReader<'_, 't> {
    type Value = Json<'t>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json<'t>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json<'t>, E> {
        Ok(Json::Bool(flag))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Json<'t>, E> {
        self.progress.number(number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Json<'t>, E> {
        self.progress.number(number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Json<'t>, E> {
        self.progress.number(format!("{number:?}"))
    }

    fn visit_borrowed_str<E>(self, text: &'t str) -> Result<Json<'t>, E> {
        Ok(text.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Json<'t>, E> {
        self.progress.spend(COPY_BYTES + text.len())?;
        Ok(text.to_owned().into())
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut list: A) -> Result<Json<'t>, A::Error> {
        let Some(view) = self.view.item() else {
            IgnoredAny.visit_seq(list)?;
            return Ok(Json::Array(Vec::new()));
        };
        let start = self.progress.items.len();
        let progress = self.progress;
        while let Some(item) = list.next_element_seed(ViewReader { view, progress })? {
            progress.items.push(item);
        }
        Ok(Json::Array(progress.items.split_off(start)))
    }

    fn visit_map<A: MapAccess<'t>>(self, mut map: A) -> Result<Json<'t>, A::Error> {
        let start = self.progress.entries.len();
        let progress = self.progress;
        while let Some(BorrowedKey(key)) = map.next_key()? {
            let Some(view) = self.view.field(&key) else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            if let Cow::Owned(key) = &key {
                progress.spend(COPY_BYTES + key.len())?;
            }
            let value = map.next_value_seed(ViewReader { view, progress })?;
            progress.entries.push((key, value));
        }
        Ok(Json::Object(progress.entries.split_off(start)))
    }
}

/// serde borrows a `Cow` only when told to.
#[derive(serde::Deserialize)]
struct BorrowedKey<'t>(#[serde(borrow)] Cow<'t, str>);
