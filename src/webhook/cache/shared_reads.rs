//! Lets reviews that need the same object at the same time share one read.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, WeakShared};
use parking_lot::Mutex;

/// An object, or why it could not be read. `None` is an object that does not exist.
pub type ReadOutcome<T> = Result<Option<T>, Arc<str>>;

/// Turns a 404 into `None`.
pub fn unless_missing<T>(outcome: kube::Result<T>) -> ReadOutcome<T> {
    match outcome {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        other => other.map(Some).map_err(|error| error.to_string().into()),
    }
}

/// The reads in flight. A read goes on for as long as any review waits for it, and its answer is not kept.
pub struct SharedReads<K, V>(Mutex<HashMap<K, WeakShared<BoxFuture<'static, ReadOutcome<V>>>>>);

impl<K, V> Default for SharedReads<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> SharedReads<K, V> {
    /// Waits for the read of this key that is in flight, or runs this one if there is none.
    pub async fn join_or_run(
        &self,
        key: K,
        read: impl Future<Output = ReadOutcome<V>> + Send + 'static,
    ) -> ReadOutcome<V> {
        let shared = {
            let mut reads = self.0.lock();
            let in_flight = reads.get(&key).and_then(WeakShared::upgrade).filter(|read| read.peek().is_none());
            in_flight.unwrap_or_else(|| {
                if reads.len() == reads.capacity() {
                    reads.retain(|_, read| read.upgrade().is_some());
                }
                let shared = read.boxed().shared();
                reads.extend(shared.downgrade().map(|weak| (key, weak)));
                shared
            })
        };
        shared.await
    }
}
