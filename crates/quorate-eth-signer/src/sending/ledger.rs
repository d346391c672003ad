//! Which of an account's nonces are spoken for. There is no I/O here.

use alloy_primitives::Address;

use super::transaction::Nonces;
use crate::{
    limits,
    rpc::{Fault, INVALID_INPUT, LIMIT_EXCEEDED, UNAVAILABLE},
};

/// The journal's entries that an account sent or authorized, oldest first.
pub struct Ledger {
    pub account: Address,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub nonces: Nonces,
    pub state: State,
    /// The bytes of the transaction.
    pub len: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// The upstream may have it, but no client was told so. It holds no nonce and is not sent
    /// again, since its client may have paid anew.
    Unanswered,
    /// The upstream took it. It holds its nonces, and is sent again until one is mined.
    Accepted,
    /// The chain has passed its nonce. It is kept in case the upstream lags or the chain reorganizes.
    Mined,
}

impl Ledger {
    /// The entries that this account sent.
    pub fn own(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter().filter(|it| it.nonces.sender == self.account)
    }

    /// The first nonce that neither the upstream's `count` nor an entry has taken.
    pub fn first_free(&self, count: u64) -> u64 {
        let mut held: Vec<_> = self.entries.iter().flat_map(|it| it.held(self.account)).collect();
        held.sort_unstable();
        held.into_iter().fold(count, |free, held| free.saturating_add((held == free).into()))
    }

    /// The transaction that the upstream needs next, if it has those below `count`.
    pub fn next_due(&self, count: u64) -> Option<&Nonces> {
        let held = self.own().rev().filter(|it| it.state != State::Unanswered);
        held.map(|it| &it.nonces).filter(|it| it.nonce >= count).min_by_key(|it| it.nonce)
    }

    /// Fails if a transaction and its replacement use different numbers of nonces. Either may be
    /// mined, so no later nonce is safe.
    pub fn check_next_is_certain(&self) -> Result<(), Fault> {
        let accepted = || self.own().filter(|it| it.state == State::Accepted).map(|it| &it.nonces);
        let is_in_doubt = |one: &&Nonces| {
            accepted().any(|it| it.nonce == one.nonce && !it.further_own().eq(one.further_own()))
        };
        let mut delegating = accepted().filter(|it| it.further_own().next().is_some());
        let Some(Nonces { nonce, .. }) = delegating.find(is_in_doubt) else { return Ok(()) };
        let why = format!(
            "two transactions with nonce {nonce:#x} differ in the account's own authorizations, so \
             the next nonce is unknown: send again once one of them is mined"
        );
        Err(Fault::new(UNAVAILABLE, why))
    }

    /// Fails if `new` and an accepted transaction could not both be mined, unless it replaces that
    /// one by having its nonce.
    pub fn check_no_clash(&self, new: &Nonces) -> Result<(), Fault> {
        for old in self.own().filter(|it| it.state == State::Accepted).map(|it| &it.nonces) {
            let Nonces { hash, sender, nonce, .. } = old;
            let why = if new.authorized.contains(&(*sender, *nonce)) {
                format!("an authorization has nonce {nonce:#x} of {sender}, which {hash} holds")
            } else if new.sender == *sender && old.further_own().any(|it| it == new.nonce) {
                format!("nonce {:#x} is held by the authorization in {hash}", new.nonce)
            } else {
                continue;
            };
            return Err(Fault::new(INVALID_INPUT, why));
        }
        Ok(())
    }

    /// A replacement has twice the room, so that a full journal can be unblocked.
    pub fn check_room(&self, nonce: u64, len: usize) -> Result<(), Fault> {
        let unmined = || self.own().filter(|it| it.state != State::Mined);
        let room = if unmined().any(|it| it.nonces.nonce == nonce) { 2 } else { 1 };
        if unmined().count() < limits::UNMINED * room
            && unmined().map(|it| it.len).sum::<usize>() + len <= limits::UNMINED_LEN * room
        {
            return Ok(());
        }
        let (count, len) = (limits::UNMINED, limits::UNMINED_LEN);
        let why =
            format!("an account may have {count} unmined transactions, of {len} bytes in all");
        Err(Fault::new(LIMIT_EXCEEDED, why))
    }
}

impl Entry {
    fn held(&self, account: Address) -> impl Iterator<Item = u64> {
        let Nonces { sender, nonce, authorized, .. } = &self.nonces;
        let all = [(*sender, *nonce)].into_iter().chain(authorized.iter().copied());
        all.filter(move |it| it.0 == account && self.state != State::Unanswered).map(|it| it.1)
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::B256;

    use super::*;

    fn ledger(count: usize, len: usize, state: State) -> Ledger {
        let entry = |nonce| {
            let (hash, sender) = (B256::ZERO, Address::ZERO);
            Entry { nonces: Nonces { hash, sender, nonce, authorized: Vec::new() }, state, len }
        };
        Ledger { account: Address::ZERO, entries: (0..count as u64).map(entry).collect() }
    }

    #[test]
    fn an_account_has_bounded_room_and_more_for_replacements() {
        let (new, replacing) = (1 << 20, 0);
        for (count, len, nonce, fits) in [
            (1023, 1, new, true),
            (1024, 1, new, false),
            (2047, 1, replacing, true),
            (2048, 1, replacing, false),
            (63, 1 << 20, new, true),
            (64, 1 << 20, new, false),
            (127, 1 << 20, replacing, true),
            (128, 1 << 20, replacing, false),
        ] {
            for state in [State::Accepted, State::Unanswered] {
                let room = ledger(count, len, state).check_room(nonce, len);
                assert_eq!(room.is_ok(), fits, "{count} of {len} bytes, nonce {nonce}");
            }
            assert!(ledger(count, len, State::Mined).check_room(nonce, len).is_ok());
        }
    }
}
