//! Each operation, with two connections to one store where a second process could come between.

mod epochs;
mod files;
mod requests;
mod standing;

use std::{fmt::Debug, path::PathBuf, sync::Barrier, thread, time::Duration};

use quorate_api::{
    Action, Code, Error, Identity, IdentityKey, ParsedRequest, Purpose, Request, Signed,
};
use tempfile::TempDir;

use crate::{Database, Secret, Store};

/// A new store, which is node 1's.
struct Fixture {
    dir: TempDir,
    secret: Secret,
}

impl Fixture {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let fixture =
            Self { secret: Secret::create_key_file(&dir.path().join("key")).unwrap(), dir };
        Store::create(&fixture.path("store"), &fixture.secret).unwrap();
        fixture
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn open(&self) -> Store {
        Store::open(&self.path("store"), &self.secret).unwrap().0
    }

    fn database(&self) -> Database {
        Database::open(&self.path("store")).unwrap()
    }

    /// Does `work` on several connections at once, and returns what succeeded. The rest must be
    /// refused with `code`.
    fn race<T: Send>(
        &self,
        code: Code,
        work: impl Fn(&mut Store, usize) -> Result<T, Error> + Sync,
    ) -> Vec<T> {
        let (start, work) = (&Barrier::new(RACERS), &work);
        let results: Vec<_> = thread::scope(|scope| {
            let spawn = |number| {
                let mut store = self.open();
                scope.spawn(move || (start.wait(), work(&mut store, number)).1)
            };
            let threads: Vec<_> = (0..RACERS).map(spawn).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        let check = |error: &Error| assert_eq!(error.code(), code, "{error}");
        results.into_iter().filter_map(|result| result.inspect_err(check).ok()).collect()
    }

    /// How often the audit log, which must be whole, has `event`.
    fn logged(&self, event: &str) -> usize {
        let (words, mut count) = (format!("\"event\":\"{event}\""), 0);
        let mut note =
            |entry: &crate::AuditEntry| count += usize::from(entry.json.contains(&words));
        self.database().verify_audit(None, &mut note).unwrap();
        count
    }
}

const RACERS: usize = 6;

fn node(number: u8) -> Identity {
    Identity(quorate_api::Id([number; 32]))
}

fn request(action: Action) -> ParsedRequest {
    sign(&Request::new("test", Duration::from_secs(600), action))
}

fn sign(request: &Request) -> ParsedRequest {
    let client = IdentityKey::from_seed([9; 32].into());
    ParsedRequest::parse(Signed::new(&client, Purpose::Request, request)).unwrap()
}

#[track_caller]
fn refused<T: Debug>(result: Result<T, Error>, code: Code, words: &str) {
    let error = result.unwrap_err();
    assert!(error.code() == code && error.to_string().contains(words), "{error:?}");
}
