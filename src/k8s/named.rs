//! A reference to something by its name.

use serde::Deserialize;

use super::lenient::Text;

/// An object of which only the field `name` is read.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Named<'a> {
    pub name: Text<'a>,
}
