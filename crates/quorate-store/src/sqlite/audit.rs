//! The audit log. Each entry is committed with what it records, and hashed with the one before.

use quorate_api::{Code, Error, Id, now_ms};
use serde_json::{Value, json};

use super::{Database, Stored};
use crate::AuditEntry;

/// Entries are chained, so none can be migrated: a reader meets every version there has been.
const VERSION: u32 = 1;

const START: Id = Id([0; 32]);

impl Database {
    /// Adds an entry, within the caller's transaction, which has locked the log's head.
    pub(super) fn record(&self, event: &str, details: Value) -> Result<(), Error> {
        let (last, head) = self.audit_head()?;
        let number = last + 1;
        let entry = json!({
            "version": VERSION, "number": number, "time_ms": now_ms(),
            "event": event, "details": details,
        });
        let entry = entry.to_string();
        self.run("INSERT INTO audit VALUES (?, ?, ?)", (number, &entry, link(head, &entry).0))
            .map(drop)
    }

    pub(super) fn audit_head(&self) -> Result<(i64, Id), Error> {
        let sql = "SELECT number, hash FROM audit ORDER BY number DESC LIMIT 1";
        let mut last = self.rows(sql, [], |row| Ok((row.get(0)?, Id(row.get(1)?))))?;
        Ok(last.pop().unwrap_or((0, START)))
    }

    /// Checks the whole chain, which must pass through `anchor`, and returns its last entry.
    pub fn verify_audit(
        &self,
        mut anchor: Option<Id>,
        each: &mut dyn FnMut(&AuditEntry),
    ) -> Result<AuditEntry, Error> {
        let sql = "SELECT number, entry, hash FROM audit ORDER BY number";
        let mut statement = self.0.prepare(sql).stored()?;
        let rows = statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)));
        let (mut head, mut last) = (START, None);
        for (expected, row) in (1..).zip(rows.stored()?) {
            let (number, json, hash): (i64, String, Vec<u8>) = row.stored()?;
            head = link(head, &json);
            let problem = format!("the audit log was altered at entry {expected}");
            Code::Untrusted.unless(number == expected && hash == head.0, problem)?;
            anchor.take_if(|anchor| *anchor == head);
            each(last.insert(AuditEntry { number, json, hash: head.to_string() }));
        }
        let problem = "the audit log has no entry with that hash: it was cut short or rewritten";
        Code::Untrusted.unless(anchor.is_none(), problem)?;
        last.ok_or(Code::Untrusted.because("the audit log was emptied"))
    }
}

fn link(previous: Id, entry: &str) -> Id {
    Id::hash("audit", &[&previous.0, entry.as_bytes()])
}
