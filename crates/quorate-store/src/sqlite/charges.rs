//! Rates and budgets. Each sums what counts now, and adds to it, within the caller's transaction.

use alloy_primitives::U256;
use quorate_api::{Code, Error, ParsedRequest, now_ms};

use super::Database;
use crate::Charge;

const MINUTE_MS: i64 = 60_000;
const DAY_MS: i64 = 24 * 60 * MINUTE_MS;

impl Database {
    pub(super) fn charge(&self, request: &ParsedRequest, charge: &Charge) -> Result<(), Error> {
        match *charge {
            Charge::Rate { signatures, limit, seconds } => {
                let (client, name, now) = (request.client().0.0, request.action().name(), now_ms());
                let sql = "SELECT coalesce(sum(signatures), 0) FROM charges
                           WHERE client = ? AND name = ? AND until > ?";
                let used: i64 = self.value(sql, (client, name, now))?.unwrap_or(0);
                let problem = format!("the limit of {limit} signatures in {seconds} s is reached");
                Code::RateLimited.unless(used + i64::from(signatures) <= limit.into(), problem)?;
                let row = (client, name, now + 1000 * i64::from(seconds.get()), signatures);
                self.run("INSERT INTO charges VALUES (?, ?, ?, ?)", row).map(drop)
            }
            Charge::Budget { ref account, amount, per_day, show } => {
                let left = per_day.saturating_sub(self.spent(account, now_ms())?);
                if amount > left {
                    let [per_day, left, amount] = [per_day, left, amount].map(show);
                    return Err(Code::RateLimited.because(format!(
                        "the limit of {per_day} a day leaves {left}, and this takes {amount}"
                    )));
                }
                self.spend(account, amount, request.content.expires_ms)
            }
        }
    }

    /// The request may be signed as late as `expires_ms`, so its day runs from then.
    fn spend(&self, account: &[u8], amount: U256, expires_ms: i64) -> Result<(), Error> {
        // One row a minute keeps the sum short.
        let until = (expires_ms / MINUTE_MS + 1) * MINUTE_MS + DAY_MS;
        let sql = "SELECT wei FROM spending WHERE public_key = ? AND until = ?";
        let before = self.value::<[u8; 32]>(sql, (account, until))?.unwrap_or_default();
        let sum = U256::from_be_bytes(before).saturating_add(amount).to_be_bytes::<32>();
        self.run("REPLACE INTO spending VALUES (?, ?, ?)", (account, until, sum)).map(drop)
    }

    /// What still counts against the budget `account` at the time `at_ms`.
    pub fn spent(&self, account: &[u8], at_ms: i64) -> Result<U256, Error> {
        let sql = "SELECT wei FROM spending WHERE public_key = ? AND until > ?";
        let rows = self.rows(sql, (account, at_ms), |row| row.get::<_, [u8; 32]>(0))?;
        Ok(rows.into_iter().map(U256::from_be_bytes).fold(U256::ZERO, U256::saturating_add))
    }
}
