//! A reference to something by its name.

use serde::Deserialize;

use super::lenient::Text;

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Named<'a> {
    pub name: Text<'a>,
}
