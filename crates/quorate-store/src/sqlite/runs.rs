//! Starting the runs of an admitted request, and recording what came of them.

use quorate_api::{Code, Epoch, Error, Hex, Identity, ParsedRequest};
use serde_json::json;

use super::{Database, Store, Survives};
use crate::{SigningRecords, SilenceLimit, Suite, limits};

impl Store {
    /// Reads what `me` needs in order to sign among `signers` under `epoch`, which must still be
    /// current. `signers` are sorted.
    pub fn load_signing(
        &mut self,
        epoch: &Epoch,
        signers: &[Identity],
        me: Identity,
        limit: SilenceLimit,
    ) -> Result<SigningRecords, Error> {
        let (Self { db, cipher, cache, .. }, suite) = (self, Suite::of(epoch));
        let peers: Vec<_> = signers.iter().copied().filter(|&signer| signer != me).collect();
        db.read(|| {
            let problem = format!("it holds another epoch of {}", epoch.name());
            Code::Stale.unless(db.is_current(epoch.name(), epoch.id)?, problem)?;
            let pairings = signers.iter().map(|&signer| cache.pairing(db, cipher, &suite, signer));
            Ok(SigningRecords {
                pairings: pairings.collect::<Result<_, _>>()?,
                share: db.share(cipher, epoch)?,
                too_silent: db.likeliest_if_too_silent(&peers, limit)?,
            })
        })
    }

    /// Refuses if a twin of this run has signed meanwhile. Returns whether this is the first run that
    /// `coordinator` starts for the request.
    pub fn start_signing(
        &self,
        request: &ParsedRequest,
        coordinator: Identity,
    ) -> Result<bool, Error> {
        self.db.write(Survives::Crash, || {
            let sql = "SELECT 1 FROM requests WHERE client = ? AND id = ? AND signatures IS NULL";
            let is_open = self.db.exists(sql, (request.client().0.0, request.content.id.0))?;
            Code::Replayed.unless(is_open, "the request has been carried out")?;
            let sql = "UPDATE attempts SET credited = TRUE
                       WHERE hash = ? AND coordinator = ? AND NOT credited";
            Ok(self.db.run(sql, (request.hash.0, coordinator.0.0))? == 1)
        })
    }

    /// Spends one of `coordinator`'s attempts, and notes the `invitees` that this node is about to deal
    /// to. If the run is never certified, the next certificate tells them to erase what they got.
    pub fn start_dealing(
        &self,
        request: &ParsedRequest,
        coordinator: Identity,
        invitees: &[Identity],
    ) -> Result<(), Error> {
        let (db, name) = (&self.db, request.action().name());
        db.write(Survives::PowerLoss, || {
            db.spend_attempt(request, coordinator)?;
            invitees.iter().try_for_each(|node| {
                db.run("INSERT OR IGNORE INTO members VALUES (?, ?)", (name, node.0.0))?;
                db.run("INSERT OR IGNORE INTO invitees VALUES (?, ?)", (name, node.0.0)).map(drop)
            })
        })
    }

    /// Keeps a request's signatures, for whoever sends it again.
    pub fn record_signatures(
        &self,
        request: &ParsedRequest,
        signatures: &[Hex],
    ) -> Result<(), Error> {
        let json = serde_json::to_string(signatures).expect("it is a plain list");
        self.db.write(Survives::Crash, || {
            let sql = "UPDATE requests SET signatures = ? WHERE client = ? AND id = ?";
            self.db.run(sql, (json, request.client().0.0, request.content.id.0))?;
            self.db.record("signed", json!({ "request": request.hash, "signatures": signatures }))
        })
    }

    /// Spends one of `coordinator`'s attempts, and logs that a share is about to leave.
    pub fn record_export(
        &self,
        request: &ParsedRequest,
        coordinator: Identity,
    ) -> Result<(), Error> {
        let details = json!({ "request": request.hash, "key": request.action().name() });
        self.db.write(Survives::PowerLoss, || {
            self.db.spend_attempt(request, coordinator)?;
            self.db.record("exported", details)
        })
    }
}

impl Database {
    /// Each coordinator has attempts of its own, so no node can use up another's.
    pub(super) fn spend_attempt(
        &self,
        request: &ParsedRequest,
        coordinator: Identity,
    ) -> Result<(), Error> {
        let sql = "INSERT INTO attempts VALUES (?, ?, ?, 1, FALSE)
                   ON CONFLICT DO UPDATE SET runs = runs + 1 WHERE runs < ?";
        let row = (request.hash.0, coordinator.0.0, request.content.expires_ms, limits::ATTEMPTS);
        Code::Replayed.unless(self.run(sql, row)? == 1, "the request has been tried too often")
    }
}
