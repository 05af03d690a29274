//! The building blocks of the views. Mutating webhooks and `check` see pods before validation, so any value may be null
//! and a number may stand for text. Only the wrong shape is an error.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::item_limit;

/// The most items in one list. This bounds the patch and the comparisons that one pod can cost.
const LONGEST_LIST: usize = 10_000;
const MAPPING: &str = "a mapping";

/// A scalar, read as text. Null is empty text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text<'a>(Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Text<'_> {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(text.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(text.to_owned().into())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(if value { "true" } else { "false" }.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Text::default())
    }
}

/// A value that is read from one shape of collection, or is its default for null.
pub trait FromCollection<'de>: Default {
    const EXPECTED: &'static str;

    fn from_map<A: MapAccess<'de>>(_: A) -> Result<Self, A::Error> {
        Err(wrong_shape(Self::EXPECTED, "a mapping"))
    }

    fn from_list<A: SeqAccess<'de>>(_: A) -> Result<Self, A::Error> {
        Err(wrong_shape(Self::EXPECTED, "a list"))
    }

    fn read<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FromCollectionVisitor(PhantomData))
    }
}

struct FromCollectionVisitor<T>(PhantomData<T>);

impl<'de, T: FromCollection<'de>> Visitor<'de> for FromCollectionVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::from_map(map)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<T, A::Error> {
        T::from_list(list)
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<T, E> {
        Err(wrong_shape(T::EXPECTED, "text"))
    }

    fn visit_unit<E>(self) -> Result<T, E> {
        Ok(T::default())
    }
}

/// A struct, or its default where it is absent. Unlike a derived struct it refuses a list, in
/// which our patch paths would not apply.
#[derive(Debug, Default, PartialEq)]
pub struct Mapping<T> {
    value: T,
    present: bool,
}

impl<T> Mapping<T> {
    /// The struct, if it was present and not null.
    pub fn get(&self) -> Option<&T> {
        self.present.then_some(&self.value)
    }

    /// The struct, or its default.
    pub fn into_inner(self) -> T {
        self.value
    }
}

impl<T> Deref for Mapping<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de> + Default> FromCollection<'de> for Mapping<T> {
    const EXPECTED: &'static str = MAPPING;

    fn from_map<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        Ok(Self { value: T::deserialize(MapAccessDeserializer::new(map))?, present: true })
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Mapping<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer)
    }
}

/// A list of structs. Null items keep their place, because patches go by index.
#[derive(Debug, Default, PartialEq)]
pub struct List<T>(Vec<Mapping<T>>);

impl<T> List<T> {
    /// The items, in their order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + Clone {
        self.0.iter().filter_map(Mapping::get)
    }

    /// The items, each with its index.
    pub fn indexed(&self) -> impl Iterator<Item = (usize, &T)> {
        self.0.iter().enumerate().filter_map(|(index, item)| Some((index, item.get()?)))
    }

    /// Whether the list has no item.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'de, T: Deserialize<'de> + Default> FromCollection<'de> for List<T> {
    const EXPECTED: &'static str = "a list";

    fn from_list<A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let items = keep(|| list.next_element())?;
        if items.len() > LONGEST_LIST {
            return Err(Error::custom(format_args!("a list has more than {LONGEST_LIST} items")));
        }
        Ok(Self(items))
    }
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer)
    }
}

fn keep<T, E: Error>(mut next: impl FnMut() -> Result<Option<T>, E>) -> Result<Vec<T>, E> {
    let mut items = Vec::new();
    while let Some(item) = next()? {
        item_limit::spend()?;
        items.push(item);
    }
    Ok(items)
}

/// A list of scalars.
#[derive(Debug, Default)]
pub struct Texts<'a>(Vec<Text<'a>>);

impl<'a> Deref for Texts<'a> {
    type Target = [Text<'a>];

    fn deref(&self) -> &[Text<'a>] {
        &self.0
    }
}

impl<'de: 'a, 'a> FromCollection<'de> for Texts<'a> {
    const EXPECTED: &'static str = "a list";

    fn from_list<A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        keep(|| list.next_element()).map(Self)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Texts<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer)
    }
}

/// A mapping of text to text, in its own order.
#[derive(Debug, Default)]
pub struct Pairs<'a>(Vec<(Text<'a>, Text<'a>)>);

impl Pairs<'_> {
    /// The keys and values, in their order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    /// The value of a key.
    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.iter().find_map(|(key, value)| (key == wanted).then_some(value))
    }

    /// Whether the mapping has no key.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'de: 'a, 'a> FromCollection<'de> for Pairs<'a> {
    const EXPECTED: &'static str = MAPPING;

    fn from_map<A: MapAccess<'de>>(mut map: A) -> Result<Self, A::Error> {
        keep(|| map.next_entry()).map(Self)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Pairs<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer)
    }
}

/// Reads a mapping one field at a time, for a reader that decides how to decode a value from what it has seen so far.
pub trait FieldReader<'de> {
    /// Reads the value of one field, or skips it with `IgnoredAny`.
    fn read_field<A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error>;
}

/// Feeds a mapping to a `FieldReader`. As for `Mapping`, null has no fields.
pub struct ReadFields<'r, R>(pub &'r mut R);

impl<'de, R: FieldReader<'de>> DeserializeSeed<'de> for ReadFields<'_, R> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de, R: FieldReader<'de>> Visitor<'de> for ReadFields<'_, R> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MAPPING)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(name) = map.next_key::<Text>()? {
            self.0.read_field(&name, &mut map)?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, _: A) -> Result<(), A::Error> {
        Err(wrong_shape(MAPPING, "a list"))
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<(), E> {
        Err(wrong_shape(MAPPING, "text"))
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}

/// Builds the error for a value of the wrong shape. Serde's own message would quote the text that it found, which may
/// be the value of a secret variable.
fn wrong_shape<E: Error>(expected: &str, found: &str) -> E {
    E::custom(format_args!("expected {expected}, found {found}"))
}
