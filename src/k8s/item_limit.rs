//! A bound on the items that the views of one review keep. Lists nest, so a limit on each would not bound
//! their memory: `{},` is three bytes, and the view of a container several hundred.

use std::cell::Cell;

use serde::de::Error;

const MOST_ITEMS: usize = 100_000;

thread_local! {
    // The count is kept for each thread, because derived deserializers have no way to pass it down.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Runs a deserializer, which fails if its views keep more items than the limit.
pub fn with_item_limit<T>(deserialize: impl FnOnce() -> T) -> T {
    LEFT.set(Some(MOST_ITEMS));
    let outcome = deserialize();
    LEFT.set(None);
    outcome
}

/// Counts one item that is kept.
pub fn spend<E: Error>() -> Result<(), E> {
    if LEFT.get() == Some(0) {
        return Err(E::custom(format_args!("its lists and mappings have more than {MOST_ITEMS} items in all")));
    }
    LEFT.set(LEFT.get().map(|left| left - 1));
    Ok(())
}
