//! Any text has a count, and where floating point can read the number, it agrees.
#![no_main]

use gpuveil::quantity;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let count = quantity::count(text);
    let thousandths = quantity::amount("cpu", text);
    assert_eq!(count == 0, thousandths == 0);
    if let Some(number) = text.parse::<f64>().ok().map(f64::abs).filter(|number| number.is_normal() && *number < 1e12) {
        assert!(count > 0 && (-0.001..1.001).contains(&(count as f64 - number)), "{count}");
    }
});
