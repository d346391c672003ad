//! One signature, with nothing precomputed.

use quorate::{Local, Message, Protocol, Request, ShareFile};

use crate::{Cost, Result};

/// The cost of a signature by all of `files`, and its number of rounds.
pub fn measure(files: &[ShareFile], protocol: Protocol, runs: usize) -> Result<(Cost, usize)> {
    let hash = files[0].share().key().curve().hash();
    let (mut count, mut rounds) = (0u64, 0);
    let cost = Cost::when_warm(runs, || {
        count += 1;
        let message = Message::new(hash, &count.to_be_bytes());
        let mut local = Local::default();
        local.sign(files, protocol, &[Request::new(&message)])?;
        rounds = local.rounds();
        Ok(local.bytes_sent())
    })?;
    Ok((cost, rounds))
}
