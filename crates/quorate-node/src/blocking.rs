//! Work that must stay off the I/O threads: arithmetic, and the store.

use std::sync::Arc;

use quorate_store::Store;
use tokio::sync::Mutex;

use crate::{Code, Error};

/// Does `work` off the I/O threads.
pub(crate) async fn compute<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Code::Aborted.because("a task was cut off"))
}

/// The store, for async callers. They queue here rather than on threads.
#[derive(Clone)]
pub(crate) struct SharedStore(Arc<Mutex<Store>>);

impl SharedStore {
    pub(crate) fn new(store: Store) -> Self {
        Self(Arc::new(store.into()))
    }

    /// Calls one of the store's operations. What must be atomic belongs inside that operation, and
    /// nothing may rely on this lock.
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&mut Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let mut store = self.0.clone().lock_owned().await;
        compute(move || operation(&mut store)).await?
    }
}
