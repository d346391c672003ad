use std::{fmt, sync::Arc};

type Listener = dyn Fn(&str) + Send + Sync;

/// Where slow work says that it is still going. The default tells nobody.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Listener>>);

impl Progress {
    /// Calls `listener`, from any thread, with a few words on the current stage after each piece of
    /// work. The number of calls is not known beforehand: a prime search ends when it is lucky.
    pub fn new(listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    /// Reports one piece of work done in `stage`, such as "searching for primes".
    pub fn tick(&self, stage: &str) {
        if let Some(listener) = &self.0 {
            listener(stage);
        }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}
