//! What each key has spent in the last day, whichever client, path or chain it went through.

use alloy_primitives::U256;

use super::Database;
use crate::{
    Code, Error,
    api::{Hex, now_ms},
};
use quorate_payloads::ethereum::Wei;
use quorate_policy::Spending;

const MINUTE_MS: i64 = 60_000;
const DAY_MS: i64 = 24 * 60 * MINUTE_MS;

impl Database {
    /// Charges a request within the caller's transaction. It may be signed as late as `expires_ms`,
    /// so its day runs from then.
    pub(super) fn spend(
        &self,
        key: &Hex,
        spending: Spending,
        expires_ms: i64,
    ) -> Result<(), Error> {
        let Spending { amount, per_day } = spending;
        let spent = self.spent(key, now_ms())?;
        let left = Wei(per_day.0.saturating_sub(spent.0));
        let problem =
            format!("the limit of {per_day} a day leaves {left}, and this takes {amount}");
        Code::RateLimited.unless(amount <= left, problem)?;

        // One row a minute keeps the sum short.
        let until = (expires_ms / MINUTE_MS + 1) * MINUTE_MS + DAY_MS;
        let sql = "SELECT wei FROM spending WHERE public_key = ? AND until = ?";
        let before = self.value::<[u8; 32]>(sql, (&key.0, until))?.unwrap_or_default();
        let wei = U256::from_be_bytes(before).saturating_add(amount.0).to_be_bytes::<32>();
        self.run("REPLACE INTO spending VALUES (?, ?, ?)", (&key.0, until, wei)).map(drop)
    }

    /// What still counts against `key` at the time `now`.
    pub(crate) fn spent(&self, key: &Hex, now: i64) -> Result<Wei, Error> {
        let sql = "SELECT wei FROM spending WHERE public_key = ? AND until > ?";
        let rows = self.rows(sql, (&key.0, now), |row| row.get::<_, [u8; 32]>(0))?;
        Ok(Wei(rows.into_iter().map(U256::from_be_bytes).fold(U256::ZERO, U256::saturating_add)))
    }
}
