//! Admitting requests: replays, approvals and charges.

use quorate_api::{Code, Error, Hex, Id, Identity, now_ms};
use serde_json::json;

use super::{Database, Store, Survives};
use crate::{Admission, Approval, limits};

/// Spending is kept for five weeks after it lapses, in case the clock has only jumped ahead.
const LAPSED_SPENDING_MS: i64 = 35 * 24 * 3_600_000;

enum Progress {
    AwaitingApproval,
    Unsigned,
    Signed(Vec<Hex>),
}

impl Store {
    /// Records a request durably and makes its charges, unless that has been done. If it has already
    /// been signed, this returns those signatures. If not, it spends one of the attempts of
    /// `attempt_by`, if that is given.
    pub fn admit(
        &self,
        admission: &Admission,
        attempt_by: Option<Identity>,
    ) -> Result<Option<Vec<Hex>>, Error> {
        let (db, request) = (&self.db, &admission.request);
        let progress = db.write(Survives::PowerLoss, || {
            let progress = match db.progress(admission)? {
                Some(progress) => progress,
                None => db.admit_new(admission)?,
            };
            if let (Progress::Unsigned, Some(coordinator)) = (&progress, attempt_by) {
                db.spend_attempt(request, coordinator)?;
            }
            Ok(progress)
        })?;
        match progress {
            Progress::Unsigned => Ok(None),
            Progress::Signed(signatures) => Ok(Some(signatures)),
            Progress::AwaitingApproval => {
                Err(Code::AwaitingApproval
                    .because(format!("request {} awaits approval", request.hash)))
            }
        }
    }

    /// Drops the records that have expired.
    pub fn forget_expired(&self) -> Result<(), Error> {
        self.db.forget(now_ms())
    }
}

impl Database {
    /// How far the request has come, if it has been admitted.
    fn progress(&self, Admission { request, .. }: &Admission) -> Result<Option<Progress>, Error> {
        let sql = "SELECT hash, signatures FROM requests WHERE client = ? AND id = ?";
        let read =
            |row: &rusqlite::Row<'_>| Ok((Id(row.get(0)?), row.get::<_, Option<String>>(1)?));
        let mut found = self.rows(sql, (request.client().0.0, request.content.id.0), read)?;
        let Some((hash, signatures)) = found.pop() else { return Ok(None) };
        Code::Replayed.unless(hash == request.hash, "another request has used this id")?;
        let signatures = signatures.map(|json| serde_json::from_str(&json)).transpose();
        let signatures = signatures.map_err(|why| Code::Storage.because(why))?;
        Ok(Some(signatures.map_or(Progress::Unsigned, Progress::Signed)))
    }

    fn admit_new(&self, admission: &Admission) -> Result<Progress, Error> {
        let Admission { request, client, summary, approval, charges } = admission;
        let (content, action) = (&request.content, request.action());
        // Records can be missing, if the clock was set back or the store comes from a backup.
        let has_record = content.expires_ms > self.setting("forgotten")?.unwrap_or(0)
            && content.issued_ms >= self.setting("restored")?.unwrap_or(0);
        Code::Expired.unless(has_record, "the request is older than this node's records")?;
        if let Some(description) = approval
            && !self.ask_operator(admission, description)?
        {
            return Ok(Progress::AwaitingApproval);
        }
        charges.iter().try_for_each(|charge| self.charge(request, charge))?;
        let sql = "INSERT INTO requests (client, id, hash, expires) VALUES (?, ?, ?, ?)";
        self.run(sql, (request.client().0.0, content.id.0, request.hash.0, content.expires_ms))?;
        let details = json!({
            "request": request.hash, "client": client, "identity": request.client(),
            "verb": action.verb(), "key": action.name(), "asks": summary,
        });
        self.record("admitted", details).map(|()| Progress::Unsigned)
    }

    /// Whether the operator has approved. A new request joins those that wait.
    fn ask_operator(&self, admission: &Admission, description: &str) -> Result<bool, Error> {
        let Admission { request, client, .. } = admission;
        match self.value("SELECT approved FROM approvals WHERE hash = ?", [request.hash.0])? {
            Some(Some(true)) => Ok(true),
            Some(Some(false)) => Err(Code::Forbidden.because("the operator said no")),
            Some(None) => Ok(false),
            None => {
                let sql = "SELECT count(*) FROM approvals WHERE client = ? AND approved IS NULL";
                let waiting: u32 = self.value(sql, [client])?.unwrap_or(0);
                let problem = "too many of this client's requests wait for approval";
                Code::RateLimited.unless(waiting < limits::APPROVALS_PER_CLIENT, problem)?;
                let row = (request.hash.0, client, description, request.content.expires_ms);
                self.run("INSERT INTO approvals VALUES (?, ?, ?, ?, NULL)", row).map(|_| false)
            }
        }
    }

    pub(super) fn count_approvals(&self) -> Result<u32, Error> {
        let sql = "SELECT count(*) FROM approvals WHERE approved IS NULL AND expires > ?";
        Ok(self.value(sql, [now_ms()])?.unwrap_or(0))
    }

    /// The requests that wait for the operator, oldest first.
    pub fn approvals(&self) -> Result<Vec<Approval>, Error> {
        let sql = "SELECT hash, client, description, expires FROM approvals
                   WHERE approved IS NULL AND expires > ? ORDER BY rowid";
        self.rows(sql, [now_ms()], |row| {
            let (request, client) = (Id(row.get(0)?).to_string(), row.get(1)?);
            Ok(Approval { request, client, description: row.get(2)?, expires_ms: row.get(3)? })
        })
    }

    /// Records the operator's decision on a waiting request.
    pub fn decide(&self, hash: Id, approved: bool) -> Result<(), Error> {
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
