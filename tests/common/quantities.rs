//! Quantities at and around the limits of Kubernetes' arithmetic, in spellings that it accepts.

/// A number, and one way to write it.
#[derive(Clone, Debug)]
pub struct Quantity {
    pub text: String,
    pub value: u128,
}

pub fn quantity(random: &mut fastrand::Rng) -> Quantity {
    let value: u128 = match random.u8(..10) {
        0 => 0,
        1..=5 => random.u128(1..=8),
        6 => (1 << random.choice([31, 32, 40, 62, 63, 64, 70]).unwrap()) + random.u128(..3) - 1,
        7 => random.u128(1..10) * 10u128.pow(random.u32(11..=19)),
        _ => 10u128.pow(random.u32(18..=36)),
    };
    let digits = value.to_string();
    let zeros = if value == 0 { 0 } else { digits.len() - digits.trim_end_matches('0').len() };
    let head = &digits[..digits.len() - zeros];
    let text = match random.u8(..10) {
        0 => format!("+00{digits}"),
        1 => format!("{digits}.000"),
        2 => format!("{digits}000m"),
        3 => format!("{head}e{zeros}"),
        4 => format!("0.{digits}E+{}", digits.len()),
        // Kubernetes keeps the low 32 bits of an exponent.
        5 => format!("{head}e{}", zeros as i64 - (1 << 32)),
        6 => format!("{head}e{}", zeros as i64 + (1 << 32)),
        7 if value.is_multiple_of(1 << 30) => format!("{}Gi", value >> 30),
        8 if zeros >= 18 => format!("{}E", &digits[..digits.len() - 18]),
        _ => digits,
    };
    Quantity { text, value }
}
