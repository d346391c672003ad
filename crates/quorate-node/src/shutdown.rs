//! The signal to take no new work.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use crate::{Code, Error};

#[derive(Clone, Default)]
pub(crate) struct Shutdown(Arc<AtomicBool>);

impl Shutdown {
    pub(crate) fn begin(&self) {
        self.0.store(true, SeqCst);
    }

    pub(crate) fn check_running(&self) -> Result<(), Error> {
        Code::Unavailable.unless(!self.0.load(SeqCst), "it is stopping")
    }
}
