//! Abandoned runs, lock-outs, and lifting them.

use quorate_api::{Code, Identity, now_ms};

use super::{Fixture, RACERS, epochs::Dealt, node};
use crate::{SilenceLimit, Store};

const LIMIT: SilenceLimit = SilenceLimit { occasions: 100, runs: 4 };

fn abandon(store: &mut Store, peers: &[Identity]) -> Result<Option<Identity>, quorate_api::Error> {
    store.record_abandoned_run(peers, now_ms(), LIMIT, "silent")
}

#[test]
fn the_run_that_reaches_the_limit_locks_a_lone_peer_out() {
    let fixture = Fixture::new();
    let verdicts = fixture.race(Code::Storage, |store, _| abandon(store, &[node(2)]));
    assert_eq!(verdicts.len(), RACERS);
    assert_eq!(verdicts.iter().filter(|verdict| verdict.is_none()).count(), 3);
    assert_eq!(fixture.open().locked_out().unwrap(), [node(2)]);
    assert_eq!([fixture.logged("fell_silent"), fixture.logged("locked_out")], [RACERS, 1]);

    let lifted = fixture.database().unlock(node(2)).unwrap().unwrap();
    assert_eq!(lifted.locked_out.as_deref(), Some("silent"));
    assert!(fixture.open().summary().unwrap().standings.is_empty());
    assert_eq!(abandon(&mut fixture.open(), &[node(2)]), Ok(None));
}

#[test]
fn several_peers_are_refused_only_together_and_the_most_silent_is_named() {
    let fixture = Fixture::new();
    let mut store = fixture.open();
    let epoch = Dealt::import("k", 1).install(&mut store).epoch;
    for _ in 0..LIMIT.runs {
        assert_eq!(abandon(&mut store, &[node(2), node(3)]), Ok(None));
    }
    abandon(&mut store, &[node(2), node(4)]).unwrap();
    let mut load = |signers: [u8; 3]| {
        store.load_signing(&epoch, &signers.map(node), node(1), LIMIT).unwrap().too_silent
    };
    assert_eq!([load([1, 2, 3]), load([1, 2, 4])], [Some(node(2)), None]);
    assert!(store.locked_out().unwrap().is_empty());
}
