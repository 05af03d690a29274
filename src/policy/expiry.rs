//! When a permission runs out.

use std::fmt;

use serde::{Deserialize, Serialize};
use time::format_description::well_known::Rfc3339;
use time::{Duration, OffsetDateTime};

use super::schema::UNREADABLE_DATE;
use crate::text::Quoted;

/// How long before a permission runs out its users are warned.
const WARNING_PERIOD: Duration = Duration::WEEK;

/// The value of `expiresAt`. It prints and serializes as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Expiry {
    text: String,
    last_moment: OffsetDateTime,
}

/// Where a permission stands at some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpiryState {
    InForce,
    /// The permission is in force, and runs out within a week.
    EndsSoon,
    RunOut,
}

impl Expiry {
    /// The last moment at which the permission is in force.
    pub fn last_moment(&self) -> OffsetDateTime {
        self.last_moment
    }

    /// Where the permission stands at this time.
    pub fn state(&self, now: OffsetDateTime) -> ExpiryState {
        match self.last_moment - now {
            left if left.is_negative() => ExpiryState::RunOut,
            left if left <= WARNING_PERIOD => ExpiryState::EndsSoon,
            _ => ExpiryState::InForce,
        }
    }
}

impl TryFrom<String> for Expiry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let time = if text.len() == "2027-03-01".len() { format!("{text}T23:59:59.999999999Z") } else { text.clone() };
        // The parser takes any separator and a lower-case zone, and the API server takes neither.
        let parsed = OffsetDateTime::parse(&time, &Rfc3339).ok().filter(|_| time.contains('T') && !time.contains('z'));
        match parsed {
            Some(last_moment) => Ok(Self { text, last_moment }),
            None => Err(format!("{} {UNREADABLE_DATE}", Quoted(&text))),
        }
    }
}

impl From<Expiry> for String {
    fn from(expiry: Expiry) -> Self {
        expiry.text
    }
}

impl fmt::Display for Expiry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_lasts_through_its_day_in_utc_and_warns_for_a_week() {
        for (expiry, now, state) in [
            ("2027-03-01", "2027-02-22T23:59:59Z", ExpiryState::InForce),
            ("2027-03-01", "2027-02-23T00:00:00Z", ExpiryState::EndsSoon),
            ("2027-03-01", "2027-03-01T23:59:59.9Z", ExpiryState::EndsSoon),
            ("2027-03-01", "2027-03-02T00:00:00Z", ExpiryState::RunOut),
            ("2027-03-01T12:00:00+02:00", "2027-03-01T09:59:59Z", ExpiryState::EndsSoon),
            ("2027-03-01T12:00:00+02:00", "2027-03-01T10:00:01Z", ExpiryState::RunOut),
            ("9999-12-31", "2027-03-01T00:00:00Z", ExpiryState::InForce),
        ] {
            let time = OffsetDateTime::parse(now, &Rfc3339).unwrap();
            assert_eq!(Expiry::try_from(expiry.to_owned()).unwrap().state(time), state, "{expiry} at {now}");
        }
    }
}
