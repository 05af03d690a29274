//! Durations in flags, such as `10s`, `1h30m` and `365d`.

use std::time::Duration;

/// Reads a duration. A bare number is seconds, as for kubectl.
pub fn parse_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}
