//! The server's client. Connections can go silent, as when a control plane's host dies, so every call has a deadline, and
//! a failure replaces all pooled connections.

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

/// A pool this young is not replaced, because the calls that fail now began on its predecessor.
const SHORTEST_POOL_LIFE: Duration = Duration::from_secs(1);

type MakeClient = dyn Fn() -> kube::Result<Client> + Send + Sync;

/// A client whose pool of connections can be replaced. Its clones share the pool.
#[derive(Clone)]
pub struct ApiClient {
    make: Arc<MakeClient>,
    pool: Arc<Mutex<(Client, Instant)>>,
}

/// Why a call to the API server failed.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error("the API server did not answer within {0:?}")]
    Silence(Duration),
    #[error("the connection to the API server was lost")]
    ConnectionLost,
}

impl CallError {
    /// Whether the API server answered with this HTTP status.
    pub fn has_code(&self, code: u16) -> bool {
        matches!(self, Self::Kube(kube::Error::Api(status)) if status.code == code)
    }
}

impl ApiClient {
    /// Creates a client, with the function that makes each of its pools.
    pub fn new(make: impl Fn() -> kube::Result<Client> + Send + Sync + 'static) -> kube::Result<Self> {
        Ok(Self { pool: Arc::new(Mutex::new((make()?, Instant::now()))), make: Arc::new(make) })
    }

    /// A client for the same cluster, with a pool of its own.
    pub fn with_own_pool(&self) -> kube::Result<Self> {
        let make = Arc::clone(&self.make);
        Self::new(move || make())
    }

    /// kube's client for the present pool.
    pub fn current(&self) -> Client {
        self.pool.lock().0.clone()
    }

    /// Makes later calls open new connections. Calls under way keep theirs.
    pub fn replace_pool(&self) {
        let mut pool = self.pool.lock();
        if pool.1.elapsed() >= SHORTEST_POOL_LIFE
            && let Ok(client) = (self.make)()
        {
            *pool = (client, Instant::now());
        }
    }

    /// Runs a call within a deadline. The pool is replaced unless the API server answered.
    pub async fn within<T>(
        &self,
        patience: Duration,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, CallError> {
        let outcome = timeout(patience, call).await;
        if !matches!(outcome, Ok(Ok(_) | Err(kube::Error::Api(_)))) {
            self.replace_pool();
        }
        Ok(outcome.map_err(|_| CallError::Silence(patience))??)
    }
}
