//! What an unquoted scalar means to kubectl, whose YAML is 1.1: `no` is false and `0644` is 420.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use serde_saphyr::granit_parser::{ScalarStyle, Tag};

/// Turns a scalar into the JSON value that kubectl makes of it.
pub fn resolve(text: Cow<str>, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let resolved = match tag {
        None if matches!(style, ScalarStyle::Plain { .. }) => plain(&text),
        Some(tag) if ["null", "bool", "int", "float"].iter().any(|name| tag.is_yaml_core_schema_tag(name)) => {
            plain(&text)
        }
        Some(tag) if tag.suffix() == "binary" => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
            bytes.ok().map(|bytes| String::from_utf8_lossy_owned(bytes).into())
        }
        _ => None,
    };
    resolved.unwrap_or_else(|| text.into())
}

/// The value of an unquoted scalar. `None` means that it is text.
pub fn plain(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false.into()),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            let number = text.replace('_', "");
            integer(&number).or_else(|| float(&number))
        }
        _ => None,
    }
}

fn integer(number: &str) -> Option<Value> {
    let unsigned = number.trim_prefix(['+', '-']);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if number.starts_with('-') { 0i64.checked_sub_unsigned(size).map(Value::from) } else { Some(size.into()) }
}

fn float(number: &str) -> Option<Value> {
    let value = number.parse::<f64>().ok().filter(|value| value.is_finite())?;
    // On its way through JSON, kubectl makes an integer of 1e3 and of 1.0.
    Some(if value.fract() == 0.0 && value.abs() < 2f64.powi(63) { (value as i64).into() } else { value.into() })
}
