//! Replays, attempts, charges and approvals.

use alloy_primitives::U256;
use quorate_api::{Action, Code, Hex, now_ms};

use super::{Fixture, RACERS, node, refused, request, sign};
use crate::{Admission, Charge, limits};

const HOUR_MS: i64 = 3_600_000;

fn admission(charges: &[Charge]) -> Admission {
    let (request, client) = (request(Action::Key { name: "k".into() }), "app".into());
    Admission { request, client, summary: "asks".into(), approval: None, charges: charges.into() }
}

fn for_approval() -> Admission {
    Admission { approval: Some("pay Bob".into()), ..admission(&[]) }
}

fn rate(limit: u32) -> Charge {
    Charge::Rate { signatures: 1, limit, seconds: 3600.try_into().unwrap() }
}

fn budget(amount: u32) -> Charge {
    let (amount, per_day) = (U256::from(amount), U256::from(100));
    Charge::Budget { account: vec![1], amount, per_day, show: |amount| format!("{amount} coins") }
}

#[test]
fn a_request_is_admitted_and_charged_once_and_its_id_serves_no_other() {
    let (fixture, first) = (Fixture::new(), admission(&[budget(60)]));
    assert_eq!(fixture.race(Code::Replayed, |store, _| store.admit(&first, None)).len(), RACERS);
    assert_eq!(fixture.logged("admitted"), 1);

    let id = admission(&[]).request.content.id;
    let admitted = fixture.race(Code::Replayed, |store, number| {
        let mut content = request(Action::Key { name: format!("k{number}") }).content;
        content.id = id;
        store.admit(&Admission { request: sign(&content), ..admission(&[]) }, None)
    });
    assert_eq!(admitted.len(), 1);
}

#[test]
fn requests_that_race_share_one_rate_and_one_budget() {
    for (charge, fitting) in [(rate(2), 2), (budget(30), 3)] {
        let admit = |store: &mut crate::Store, _| {
            store.admit(&admission(std::slice::from_ref(&charge)), None)
        };
        assert_eq!(Fixture::new().race(Code::RateLimited, admit).len(), fitting);
    }
}

#[test]
fn a_refused_request_is_charged_nothing() {
    let fixture = Fixture::new();
    let admit = |amount| fixture.open().admit(&admission(&[rate(1), budget(amount)]), None);
    refused(admit(101), Code::RateLimited, "100 coins a day leaves 100 coins, and this takes 101");
    admit(100).unwrap();
}

#[test]
fn each_coordinator_has_its_own_attempts_until_the_request_is_signed() {
    let (fixture, asked) = (Fixture::new(), admission(&[]));
    let (store, request) = (fixture.open(), &asked.request);
    (2..limits::ATTEMPTS).for_each(|_| drop(store.admit(&asked, Some(node(2))).unwrap()));
    assert_eq!(fixture.race(Code::Replayed, |it, _| it.admit(&asked, Some(node(2)))).len(), 2);
    refused(store.record_export(request, node(2)), Code::Replayed, "tried too often");
    refused(store.start_dealing(request, node(2), &[]), Code::Replayed, "tried too often");
    assert_eq!(fixture.logged("exported"), 0);

    store.admit(&asked, Some(node(3))).unwrap();
    let firsts = fixture.race(Code::Replayed, |store, _| store.start_signing(request, node(3)));
    assert_eq!(firsts.into_iter().filter(|&is_first| is_first).count(), 1);

    let signatures = vec![Hex(vec![7; 64])];
    store.record_signatures(request, &signatures).unwrap();
    refused(store.start_signing(request, node(3)), Code::Replayed, "carried out");
    assert_eq!(store.admit(&asked, Some(node(2))), Ok(Some(signatures)));
}

#[test]
fn a_request_gets_one_decision() {
    let (fixture, asked) = (Fixture::new(), for_approval());
    assert!(fixture.race(Code::AwaitingApproval, |store, _| store.admit(&asked, None)).is_empty());
    assert_eq!(fixture.database().approvals().unwrap()[0].description, "pay Bob");
    let decided = fixture.race(Code::NotFound, |_, number| {
        let approved = number.is_multiple_of(2);
        fixture.database().decide(asked.request.hash, approved).map(|()| approved)
    });
    assert_eq!(decided, [fixture.open().admit(&asked, None).is_ok()]);
}

#[test]
fn a_client_has_only_so_many_requests_waiting_for_approval() {
    let fixture = Fixture::new();
    let (store, operator) = (fixture.open(), fixture.database());
    let wait =
        |asked| refused(store.admit(&asked, None), Code::AwaitingApproval, "awaits approval");
    (0..limits::APPROVALS_PER_CLIENT).for_each(|_| wait(for_approval()));
    refused(store.admit(&for_approval(), None), Code::RateLimited, "too many of this client's");
    assert_eq!(store.summary().unwrap().awaiting_approval, 100);

    wait(Admission { client: "other".into(), ..for_approval() });
    operator.decide(operator.approvals().unwrap()[0].request.parse().unwrap(), false).unwrap();
    wait(for_approval());
}

#[test]
fn setting_the_clock_back_does_not_revive_a_forgotten_request() {
    let (fixture, asked) = (Fixture::new(), admission(&[]));
    fixture.open().admit(&asked, None).unwrap();
    fixture.database().forget(asked.request.content.expires_ms).unwrap();
    refused(fixture.open().admit(&asked, None), Code::Expired, "older than this node's records");
}

#[test]
fn spending_counts_for_a_day_and_outlasts_a_jump_of_the_clock() {
    let fixture = Fixture::new();
    let db = fixture.database();
    fixture.open().admit(&admission(&[budget(100)]), None).unwrap();
    let spent = |hours: i64| db.spent(&[1], now_ms() + hours * HOUR_MS).unwrap();
    db.forget(now_ms() + 30 * 24 * HOUR_MS).unwrap();
    assert_eq!([spent(23), spent(25)], [U256::from(100), U256::ZERO]);
    db.forget(now_ms() + 37 * 24 * HOUR_MS).unwrap();
    assert_eq!(spent(23), U256::ZERO);
}
