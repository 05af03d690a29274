//! Reads resource quantities. The API server keeps spellings such as `1e0`, `+1` and `1Ki`, so an integer parser would
//! take a real request for none.

/// The quantity's size, rounded up and saturating. Zero is exact. Text that is no quantity, such as a
/// placeholder in a custom resource, counts as one: it is most likely a request, and the API server
/// refuses it in a pod.
pub fn count(quantity: &str) -> u64 {
    scaled(quantity, 0)
}

/// The most that one container may ask of a GPU resource. Kubernetes adds a pod's requests in 64 bits and takes an
/// overflow for no request. This bound keeps every sum in range, and is still above a card's memory in bytes.
pub const LARGEST_DEVICE_COUNT: u64 = 1 << 40;

/// Why Kubernetes cannot allocate a quantity of devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CountError {
    Negative,
    Fractional,
    /// The quantity is above [`LARGEST_DEVICE_COUNT`].
    TooLarge,
}

/// Reads a number of devices. `None` is text that is no quantity, which the API server refuses in a pod.
pub fn device_count(quantity: &str) -> Option<Result<u64, CountError>> {
    // The API server rounds up to thousandths before it asks for a whole number, so 0.9999 is 1.
    let thousandths = parse(quantity.trim(), 3)?;
    Some(if thousandths > 0 && quantity.trim().starts_with('-') {
        Err(CountError::Negative)
    } else if thousandths > LARGEST_DEVICE_COUNT * 1000 {
        Err(CountError::TooLarge)
    } else if thousandths % 1000 != 0 {
        Err(CountError::Fractional)
    } else {
        Ok(thousandths / 1000)
    })
}

/// Reads a quantity in the unit that the scheduler counts the resource in: thousandths of a CPU, and whole ones of any
/// other resource.
pub fn amount(resource: &str, quantity: &str) -> u64 {
    scaled(quantity, if resource == "cpu" { 3 } else { 0 })
}

/// Spells an `amount` as people write it.
pub fn spell(resource: &str, amount: u64) -> String {
    let is_bytes = matches!(resource, "memory" | "ephemeral-storage") || resource.starts_with("hugepages-");
    match amount {
        _ if resource == "cpu" => (amount as f64 / 1000.0).to_string(),
        0x4000_0000.. if is_bytes => format!("{}Gi", (amount as f64 / f64::from(1 << 30) * 100.0).round() / 100.0),
        0x10_0000.. if is_bytes => format!("{}Mi", amount >> 20),
        _ => amount.to_string(),
    }
}

fn scaled(quantity: &str, decimals: i64) -> u64 {
    let quantity = quantity.trim();
    if quantity.is_empty() { 0 } else { parse(quantity, decimals).unwrap_or(1) }
}

fn parse(quantity: &str, decimals: i64) -> Option<u64> {
    let unsigned = quantity.trim_prefix(['+', '-']);
    let number_length = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(number_length);
    let (twos, tens): (u32, i64) = match suffix {
        "" => (0, 0),
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        // Kubernetes keeps only the low 32 bits of an exponent, so it reads 1e-4294967266 as 1e30.
        _ => (0, i64::from(suffix.strip_prefix(['e', 'E'])?.parse::<i64>().ok()? as i32)),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let (digits, dropped) = significant(whole.chars().chain(fraction.chars()))?;
    let tens = tens.saturating_add(decimals + dropped).saturating_sub(i64::try_from(fraction.len()).ok()?);
    let scale = 10u128.saturating_pow(u32::try_from(tens.unsigned_abs()).unwrap_or(u32::MAX));
    let scaled = digits.saturating_mul(1 << twos);
    let size = if tens < 0 { scaled.div_ceil(scale) } else { scaled.saturating_mul(scale) };
    Some(u64::try_from(size).unwrap_or(u64::MAX))
}

/// Returns the first 20 significant digits, rounded up, and how many digits followed. More could overflow under a
/// binary suffix.
fn significant(digits: impl Iterator<Item = char>) -> Option<(u128, i64)> {
    let (mut kept, mut dropped, mut is_inexact) = (0, 0, false);
    for digit in digits {
        let digit = u128::from(digit.to_digit(10)?);
        if kept < 10u128.pow(19) {
            kept = kept * 10 + digit;
        } else {
            dropped += 1;
            is_inexact |= digit > 0;
        }
    }
    Some((kept + u128::from(is_inexact), dropped))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_read_and_spelled_in_the_unit_of_their_resource() {
        for (resource, quantity, expected, spelled) in [
            ("cpu", "250m", 250, "0.25"),
            ("cpu", "2", 2000, "2"),
            ("memory", "1.5Gi", 3 << 29, "1.5Gi"),
            ("memory", "64Mi", 1 << 26, "64Mi"),
            ("nvidia.com/gpu", "2Mi", 1 << 21, "2097152"),
        ] {
            assert_eq!((amount(resource, quantity), &*spell(resource, expected)), (expected, spelled));
        }
    }

    #[test]
    fn any_number_of_digits_is_read() {
        let (zeros, eights) = ("0".repeat(60), "8".repeat(60));
        for (quantity, expected) in [
            (format!("11.78{eights}"), 12),
            (format!("2.{zeros}"), 2),
            (format!("2.{zeros}1"), 3),
            (format!("{zeros}7"), 7),
            (format!("3{zeros}e-60"), 3),
            (format!("0.{zeros}5e61"), 5),
            (format!("1.{eights}Ki"), 1935),
            (format!("1.5{zeros}Ei"), 3 << 59),
            (eights, u64::MAX),
        ] {
            assert_eq!(count(&quantity), expected, "{quantity}");
        }
    }

    #[test]
    fn only_whole_numbers_up_to_the_limit_are_device_counts() {
        for (quantity, expected) in [
            ("2", Ok(2)),
            ("-0", Ok(0)),
            ("0.9999", Ok(1)),
            ("1Ti", Ok(LARGEST_DEVICE_COUNT)),
            ("1e4294967296", Ok(1)),
            ("1099511627777", Err(CountError::TooLarge)),
            ("1e19", Err(CountError::TooLarge)),
            ("1e-4294967266", Err(CountError::TooLarge)),
            ("1.0e-2147483648", Err(CountError::Fractional)),
            ("500m", Err(CountError::Fractional)),
            ("-1", Err(CountError::Negative)),
        ] {
            assert_eq!(device_count(quantity), Some(expected), "{quantity}");
        }
        assert_eq!(device_count("$(GPUS)"), None);
    }

    #[test]
    fn every_spelling_counts() {
        for zero in ["", "0", "0.0", "0m", "0e9", "0Ki", "-0", "00", ".0"] {
            assert_eq!(count(zero), 0, "{zero}");
        }
        for one in ["1", "1000m", "1.0", " 1", "0.9999", "1e0", "1E0", "+1", "01", "1.", "1e-99", "$(GPUS)", "1.2.3"] {
            assert_eq!(count(one), 1, "{one}");
        }
        assert_eq!([count("3k"), count("1.5Ki"), count("25e-1"), count("1E")], [3000, 1536, 3, 10u64.pow(18)]);
        assert_eq!([count("1e30"), count("1e9999999999")], [u64::MAX; 2]);
    }
}
