//! A bound on the items that the views of one review keep. Lists nest, so a limit on each would not bound
//! their memory: `{},` is three bytes, and the view of a container several hundred.

use std::cell::Cell;

use serde::de::Error;

thread_local! {
    // The items so far and their limit are kept for each thread, because derived deserializers have no way to pass them
    // down.
    static COUNT: Cell<(usize, usize)> = const { Cell::new(UNLIMITED) };
}

const UNLIMITED: (usize, usize) = (0, usize::MAX);

/// Runs a deserializer, which fails if its views keep more items than the limit.
pub fn with_item_limit<T>(most: usize, deserialize: impl FnOnce() -> T) -> T {
    COUNT.set((0, most));
    let outcome = deserialize();
    COUNT.set(UNLIMITED);
    outcome
}

/// Counts one item that is kept.
pub fn spend<E: Error>() -> Result<(), E> {
    let (count, most) = COUNT.get();
    if count == most {
        return Err(E::custom(format_args!("its lists and mappings have more than {most} items in all")));
    }
    COUNT.set((count + 1, most));
    Ok(())
}
