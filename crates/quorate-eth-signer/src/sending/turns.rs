//! An account sends one transaction at a time, among all the signers that share a journal.

use std::{
    collections::BTreeMap,
    fs::{File, TryLockError},
    io,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use alloy_primitives::Address;
use tokio::{
    sync::{self, OwnedMutexGuard},
    time::{sleep, timeout},
};

use super::Journal;
use crate::{
    limits,
    rpc::{Fault, INTERNAL, LIMIT_EXCEEDED},
};

/// How often to look whether another signer has finished.
const POLL_TIME: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Turns(Mutex<BTreeMap<Address, Arc<sync::Mutex<()>>>>);

/// The turn ends when this is dropped, or the process ends.
pub struct Turn {
    _among_processes: Option<File>,
    _in_process: OwnedMutexGuard<()>,
}

impl Turns {
    pub async fn take(&self, account: Address, journal: &Journal) -> Result<Turn, Fault> {
        let queue = {
            let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            queues.entry(account).or_default().clone()
        };
        let turn = async {
            let (guard, file) = (queue.lock_owned().await, journal.lock_file(account)?);
            if let Some(file) = &file {
                lock(file).await?;
            }
            io::Result::Ok(Turn { _among_processes: file, _in_process: guard })
        };
        let late = |_| Fault::new(LIMIT_EXCEEDED, "the account's earlier sends took too long");
        let turn = timeout(limits::QUEUE_TIME, turn).await.map_err(late)?;
        turn.map_err(|cause| Fault::new(INTERNAL, format!("cannot lock the journal: {cause}")))
    }
}

async fn lock(file: &File) -> io::Result<()> {
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => sleep(POLL_TIME).await,
            other => return Ok(other?),
        }
    }
}
