//! The record of requests: replays, rate limits and approvals.

use serde_json::json;

use super::{Database, Survives};
use crate::{
    Code, Error, Identity,
    api::{Action, Hex, Id, ParsedRequest, now_ms},
    limits,
};
use quorate_policy::{Grant, Rate};

/// Spending is kept for five weeks after it lapses, in case the clock has only jumped ahead.
const LAPSED_SPENDING_MS: i64 = 35 * 24 * 3_600_000;

/// A request that waits for a node's operator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Approval {
    /// The request's hash, in hex.
    pub request: String,
    /// The client's name.
    pub client: String,
    /// What it asks for.
    pub description: String,
    /// When it expires, in milliseconds since 1970.
    pub expires_ms: i64,
}

impl Database {
    /// Records a request durably, and charges for it, unless that has been done. If it has already
    /// been signed, this returns those signatures.
    pub(crate) fn admit(
        &self,
        order: &ParsedRequest,
        grant: &Grant,
    ) -> Result<Option<Vec<Hex>>, Error> {
        let (client, request) = (order.client().0.0, &order.content);
        let sql = "SELECT hash, signatures FROM requests WHERE client = ? AND id = ?";
        let read =
            |row: &rusqlite::Row<'_>| Ok((Id(row.get(0)?), row.get::<_, Option<String>>(1)?));
        if let Some((hash, signatures)) = self.rows(sql, (client, request.id.0), read)?.pop() {
            Code::Replayed.unless(hash == order.hash, "another request has used this id")?;
            let signatures = signatures.map(|json| serde_json::from_str(&json)).transpose();
            return signatures.map_err(|why| Code::Storage.because(why));
        }

        // Records can be missing, if the clock was set back or the store comes from a backup.
        let has_record = request.expires_ms > self.setting("forgotten")?.unwrap_or(0)
            && request.issued_ms >= self.setting("restored")?.unwrap_or(0);
        Code::Expired.unless(has_record, "the request is older than this node's records")?;
        if grant.approval {
            self.check_approved(order, grant)?;
        }
        self.write(Survives::PowerLoss, || {
            if let (Some(rate), Action::Sign(sign)) = (grant.rate, order.action()) {
                self.charge(order, rate, sign.items.len() as u32)?;
            }
            if let (Some(spending), Action::Sign(sign)) = (grant.spending, order.action()) {
                self.spend(&sign.public_key, spending, request.expires_ms)?;
            }
            let sql = "INSERT INTO requests (client, id, hash, expires) VALUES (?, ?, ?, ?)";
            self.run(sql, (client, request.id.0, order.hash.0, request.expires_ms))?;
            let action = order.action();
            let details = json!({
                "request": order.hash, "client": grant.client, "identity": order.client(),
                "verb": action.verb(), "key": action.name(), "asks": describe(action, false)?,
            });
            self.record("admitted", details).map(|()| None)
        })
    }

    /// Spends one of `coordinator`'s attempts at an admitted request. No node can use up another's.
    pub(crate) fn begin(&self, order: &ParsedRequest, coordinator: Identity) -> Result<(), Error> {
        let sql = "INSERT INTO attempts VALUES (?, ?, ?, 1, FALSE)
                   ON CONFLICT DO UPDATE SET runs = runs + 1 WHERE runs < ?";
        let row = (order.hash.0, coordinator.0.0, order.content.expires_ms, limits::ATTEMPTS);
        let has_one = self.write(Survives::Crash, || self.run(sql, row))? == 1;
        Code::Replayed.unless(has_one, "the request has been tried too often")
    }

    pub(crate) fn check_unsigned(&self, order: &ParsedRequest) -> Result<(), Error> {
        let sql = "SELECT 1 FROM requests WHERE client = ? AND id = ? AND signatures IS NULL";
        let is_open = self.exists(sql, (order.client().0.0, order.content.id.0))?;
        Code::Replayed.unless(is_open, "the request has been carried out")
    }

    /// Whether `coordinator` has yet to earn prepared runs with this request. It can do so once.
    pub(crate) fn earn_credit(
        &self,
        order: &ParsedRequest,
        coordinator: Identity,
    ) -> Result<bool, Error> {
        let sql = "UPDATE attempts SET credited = TRUE
                   WHERE hash = ? AND coordinator = ? AND NOT credited";
        Ok(self.write(Survives::Crash, || self.run(sql, (order.hash.0, coordinator.0.0)))? == 1)
    }

    pub(crate) fn note_signed(
        &self,
        order: &ParsedRequest,
        signatures: &[Hex],
    ) -> Result<(), Error> {
        let json = serde_json::to_string(signatures).expect("it is a plain list");
        self.write(Survives::Crash, || {
            let sql = "UPDATE requests SET signatures = ? WHERE client = ? AND id = ?";
            self.run(sql, (json, order.client().0.0, order.content.id.0))?;
            self.record("signed", json!({ "request": order.hash, "signatures": signatures }))
        })
    }

    pub(crate) fn note_exported(&self, order: &ParsedRequest) -> Result<(), Error> {
        let details = json!({ "request": order.hash, "key": order.action().name() });
        self.write(Survives::PowerLoss, || self.record("exported", details))
    }

    fn charge(&self, order: &ParsedRequest, rate: Rate, count: u32) -> Result<(), Error> {
        let (client, name, now) = (order.client().0.0, order.action().name(), now_ms());
        let sql = "SELECT coalesce(sum(signatures), 0) FROM charges
                   WHERE client = ? AND name = ? AND until > ?";
        let used: i64 = self.value(sql, (client, name, now))?.unwrap_or(0);
        let Rate { signatures, seconds } = rate;
        let problem = format!("the limit of {signatures} signatures in {seconds} s is reached");
        Code::RateLimited.unless(used + i64::from(count) <= signatures.into(), problem)?;
        let until = now + 1000 * i64::from(seconds.get());
        self.run("INSERT INTO charges VALUES (?, ?, ?, ?)", (client, name, until, count)).map(drop)
    }

    fn check_approved(&self, order: &ParsedRequest, grant: &Grant) -> Result<(), Error> {
        match self.value("SELECT approved FROM approvals WHERE hash = ?", [order.hash.0])? {
            Some(Some(true)) => return Ok(()),
            Some(Some(false)) => return Err(Code::Forbidden.because("the operator said no")),
            Some(None) => {}
            None => self.write(Survives::Crash, || {
                let sql = "SELECT count(*) FROM approvals WHERE client = ? AND approved IS NULL";
                let waiting: u32 = self.value(sql, [&grant.client])?.unwrap_or(0);
                let problem = "too many of this client's requests wait for approval";
                Code::RateLimited.unless(waiting < limits::APPROVALS_PER_CLIENT, problem)?;
                let asks = describe(order.action(), true)?;
                let row = (order.hash.0, &grant.client, asks, order.content.expires_ms);
                self.run("INSERT INTO approvals VALUES (?, ?, ?, ?, NULL)", row).map(drop)
            })?,
        }
        Err(Code::AwaitingApproval.because(format!("request {} awaits approval", order.hash)))
    }

    pub(crate) fn approvals(&self) -> Result<Vec<Approval>, Error> {
        let sql = "SELECT hash, client, description, expires FROM approvals
                   WHERE approved IS NULL AND expires > ? ORDER BY rowid";
        self.rows(sql, [now_ms()], |row| {
            let (request, client) = (Id(row.get(0)?).to_string(), row.get(1)?);
            Ok(Approval { request, client, description: row.get(2)?, expires_ms: row.get(3)? })
        })
    }

    pub(crate) fn decide(&self, hash: Id, approved: bool) -> Result<(), Error> {
        self.write(Survives::PowerLoss, || {
            let sql = "UPDATE approvals SET approved = ?
                       WHERE hash = ? AND approved IS NULL AND expires > ?";
            let was_waiting = self.run(sql, (approved, hash.0, now_ms()))? == 1;
            Code::NotFound.unless(was_waiting, format!("no request {hash} awaits approval"))?;
            self.record(if approved { "approved" } else { "denied" }, json!({ "request": hash }))
        })
    }

    /// Drops the records that have expired by `now`.
    pub(crate) fn forget(&self, now: i64) -> Result<(), Error> {
        self.write(Survives::Crash, || {
            let sql = "SELECT max(expires) FROM requests WHERE expires <= ?";
            if let Some(Some(latest)) = self.value::<Option<i64>>(sql, [now])? {
                self.set("forgotten", latest)?;
                self.run("DELETE FROM requests WHERE expires <= ?", [now])?;
            }
            self.run("DELETE FROM attempts WHERE expires <= ?", [now])?;
            self.run("DELETE FROM approvals WHERE expires <= ?", [now])?;
            self.run("DELETE FROM spending WHERE until <= ?", [now - LAPSED_SPENDING_MS])?;
            self.run("DELETE FROM charges WHERE until <= ?", [now]).map(drop)
        })
    }
}

/// The audit log gets digests and transactions; an operator who must decide gets every payload.
fn describe(action: &Action, with_payloads: bool) -> Result<String, Error> {
    let Action::Sign(sign) = action else {
        return Ok(serde_json::to_string(action).expect("it is a plain struct"));
    };
    let mut items = Vec::new();
    for item in &sign.items {
        let digest = hex::encode(item.payload.digest()?.as_bytes());
        let payload = match with_payloads {
            true => Some(item.payload.describe()?),
            false => item.payload.describe_for_log()?,
        };
        let payload = payload.map_or(String::new(), |payload| payload + ", ");
        items.push(format!("{payload}digest {digest} at {}", item.path));
    }
    Ok(format!("sign with {}: {}", sign.name, items.join("; ")))
}
