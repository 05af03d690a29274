//! Kubernetes' rules for names.

/// Whether the text is valid as the name of most kinds of object, such as `a100.example`.
pub fn is_object_name(name: &str) -> bool {
    let is_part = |part| is_word(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), &['-']);
    name.len() <= 253 && name.split('.').all(is_part)
}

/// Whether the text is valid as the key of a label or a taint, such as `nvidia.com/gpu`.
pub fn is_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_object_name) && !name.is_empty() && is_value(name)
}

/// Whether the text is valid as the value of a label or a taint.
pub fn is_value(value: &str) -> bool {
    value.is_empty() || (value.len() <= 63 && is_word(value, |c| c.is_ascii_alphanumeric(), &['-', '_', '.']))
}

fn is_word(word: &str, is_letter: fn(char) -> bool, inner: &[char]) -> bool {
    word.starts_with(is_letter) && word.ends_with(is_letter) && word.chars().all(|c| is_letter(c) || inner.contains(&c))
}
