//! Decodes only those parts of a ConfigMap or a claim that admission reads. A ConfigMap of 70,000 keys would otherwise take
//! many times its size.

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess};
use serde_json::{Map, Value};

use crate::gpu::GUARDED_KEYS;
use crate::k8s::{FieldReader, ReadFields};

/// Returns an object's `spec` and `status`, and the guarded keys of its `data`.
pub fn trimmed_object(json: &[u8]) -> serde_json::Result<Value> {
    let mut object = KeptFields { names: &["spec", "status", "data"], kept: Map::new() };
    ReadFields(&mut object).deserialize(&mut serde_json::Deserializer::from_slice(json))?;
    Ok(object.kept.into())
}

struct KeptFields {
    names: &'static [&'static str],
    kept: Map<String, Value>,
}

impl<'de> FieldReader<'de> for KeptFields {
    fn read_field<A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        let value = match name {
            _ if !self.names.contains(&name) => return map.next_value::<IgnoredAny>().map(drop),
            "data" => {
                let mut data = Self { names: &GUARDED_KEYS, kept: Map::new() };
                map.next_value_seed(ReadFields(&mut data))?;
                data.kept.into()
            }
            _ => map.next_value()?,
        };
        self.kept.insert(name.to_owned(), value);
        Ok(())
    }
}
