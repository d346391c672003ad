//! A coordinator that forges, splits or withholds certificates. Some certified epoch always signs.

use quorate::{Curve, Scheme};
use quorate_api::{Action, Call, Certificate, Create, Endorsement, Epoch, Purpose};

use super::{
    cluster::{Cluster, eventually, refused},
    mock::Mock,
};
use crate::{Code, Key};

/// A key on nodes 1 to 3, and a mock as node 4.
fn taken_over() -> (Cluster, Key, Mock) {
    let mut cluster = Cluster::new(4);
    let key = cluster.create("k", &["node1", "node2", "node3"]);
    let mock = Mock::replace(&mut cluster, 4);
    (cluster, key, mock)
}

fn reshare(cluster: &Cluster, key: &Key, members: &[usize]) -> Call {
    // Two requests in one millisecond would be ranked by their hashes.
    std::thread::sleep(std::time::Duration::from_millis(2));
    let request =
        cluster.issue(Action::Reshare(key.handover(None, 2, cluster.ids(members)))).signed;
    Call { request, parent: Some(key.epoch().certificate.clone()), shares: Vec::new() }
}

fn is_current(cluster: &Cluster, node: usize, epoch: &Epoch) -> bool {
    cluster.peek(node, |store| store.current("k")).unwrap().is_some_and(|it| it.id == epoch.id)
}

#[test]
fn nothing_is_erased_without_a_whole_certificate() {
    let (cluster, old, mut mock) = taken_over();
    let dealers = cluster.ids(&[1, 2]);
    let (run, mut epoch) = mock.deal(reshare(&cluster, &old, &[1, 2, 3]), &dealers).unwrap();
    mock.endorse(run, &mut epoch, &dealers).unwrap();
    let own = Endorsement {
        signer: mock.me,
        signature: mock.key.sign(Purpose::Endorsement, &epoch.id.0),
    };

    let forgeries: [&dyn Fn(&mut Certificate); 8] = [
        &|it| drop(it.acknowledgements.pop()),
        &|it| it.acknowledgements[2] = it.acknowledgements[1].clone(),
        &|it| drop(it.endorsements.pop()),
        &|it| it.endorsements[1] = it.endorsements[0].clone(),
        &|it| it.endorsements[1] = own.clone(),
        &|it| it.endorsements[1].signature = it.acknowledgements[1].clone(),
        &|it| it.request.signature.0[0] ^= 1,
        &|it| *it.key.0.last_mut().unwrap() ^= 1,
    ];
    for (number, forge) in forgeries.iter().enumerate() {
        let mut forged = epoch.certificate.clone();
        forge(&mut forged);
        mock.offer(cluster.id(3), &forged);
        assert!(
            is_current(&cluster, 3, old.epoch()) && cluster.holds_share(3, &old),
            "forgery {number}"
        );
    }
    cluster.sign(&old, "the old epoch still signs").unwrap();

    // Given to one node only, the real one reaches the rest.
    mock.offer(cluster.id(3), &epoch.certificate);
    eventually("all have it", || (1..=3).all(|node| is_current(&cluster, node, &epoch)));
    assert!((1..=3).all(|node| !cluster.holds_share(node, &old)));
    cluster.sign(&old, "the new epoch signs").unwrap();
}

#[test]
fn an_old_member_endorses_one_successor_and_only_a_whole_one() {
    let (cluster, old, mut mock) = taken_over();
    let dealers = cluster.ids(&[1, 2]);
    let [earlier, partial, later] = [(); 3].map(|()| reshare(&cluster, &old, &[1, 2, 3]));

    let (run, mut epoch) = mock.deal(partial, &dealers).unwrap();
    epoch.certificate.acknowledgements.pop();
    refused(mock.endorse(run, &mut epoch, &dealers), Code::Untrusted, "lacks a member's signature");

    let (run, mut epoch) = mock.deal(later.clone(), &dealers).unwrap();
    mock.endorse(run, &mut epoch, &dealers).unwrap();
    refused(mock.deal(later, &dealers), Code::Replayed, "has been carried out");
    let (run, mut epoch) = mock.deal(earlier, &dealers).unwrap();
    refused(mock.endorse(run, &mut epoch, &dealers), Code::Conflict, "already endorsed");
}

#[test]
fn rival_certificates_shown_to_different_nodes_lose_no_key() {
    let (cluster, old, mut mock) = taken_over();
    let dealers = cluster.ids(&[1, 2]);
    let [first, second] = [(); 2].map(|()| {
        let (run, mut epoch) = mock.deal(reshare(&cluster, &old, &[1, 2, 3]), &dealers).unwrap();
        mock.endorse(run, &mut epoch, &dealers).unwrap();
        Key::unchecked(epoch)
    });
    mock.offer(cluster.id(1), &first.epoch().certificate);
    assert!(is_current(&cluster, 1, first.epoch()) && cluster.holds_share(1, &second));
    mock.offer(cluster.id(2), &second.epoch().certificate);
    eventually("all agree", || (1..=3).all(|node| is_current(&cluster, node, second.epoch())));

    mock.offer(cluster.id(3), &first.epoch().certificate);
    for node in 1..=3 {
        assert!(cluster.holds_share(node, &second) && !cluster.holds_share(node, &first));
    }
    cluster.sign(&old, "the later one won").unwrap();
}

#[test]
fn an_administrators_request_does_only_what_it_says() {
    let (cluster, old, mut mock) = taken_over();
    let dealers = cluster.ids(&[1, 2]);
    let other = cluster.create("other", &["node1", "node2", "node3"]);
    let call = reshare(&cluster, &old, &[1, 2, 3]);

    let swapped = Call { parent: Some(other.epoch().certificate.clone()), ..call.clone() };
    refused(mock.deal(swapped, &dealers), Code::Invalid, "names another parent");
    refused(mock.deal(call.clone(), &dealers[..1]), Code::Invalid, "too few shares");
    let handover = old.handover(None, 2, dealers.clone());
    let shrinking =
        Call { request: cluster.issue(Action::Refresh(handover)).signed, ..call.clone() };
    refused(mock.deal(shrinking, &dealers), Code::Invalid, "a refresh keeps the members");

    // Once the key has moved on, the request is worth nothing.
    cluster.run(cluster.client.refresh("k", None)).unwrap();
    refused(mock.deal(call, &dealers), Code::Stale, "another epoch of k");
}

#[test]
fn a_key_whose_certificate_is_withheld_signs_nothing_and_keeps_its_name() {
    let mut cluster = Cluster::new(3);
    let mut mock = Mock::replace(&mut cluster, 3);
    let (curve, mta, members) = (Curve::Secp256k1, Scheme::Ot, cluster.ids(&[1, 2]));
    let create = Create { name: "k".into(), curve, mta, quorum: 2, members };
    let key = Key::unchecked(
        mock.deal(cluster.issue(Action::Create(create)).signed.into(), &[]).unwrap().1,
    );

    refused(cluster.sign(&key, "uncertified"), Code::Unavailable, "no key named k");
    let again = cluster.client.create("k", curve, mta, 2, &["node1", "node2"]);
    refused(cluster.run(again), Code::Conflict, "never finished");

    cluster.restart(2);
    mock.offer(cluster.id(1), &key.epoch().certificate);
    eventually("both have it", || is_current(&cluster, 2, key.epoch()));
    cluster.sign(&key, "certified").unwrap();
}

#[test]
fn a_withheld_reshare_is_shown_until_a_later_one_erases_its_shares() {
    let mut cluster = Cluster::new(4);
    let old = cluster.create("k", &["node1", "node2"]);
    let (mut mock, dealers) = (Mock::replace(&mut cluster, 4), cluster.ids(&[1, 2]));
    let (run, mut epoch) = mock.deal(reshare(&cluster, &old, &[2, 3]), &dealers).unwrap();
    mock.endorse(run, &mut epoch, &dealers).unwrap();
    let withheld = Key::unchecked(epoch);
    assert!(cluster.holds_share(3, &withheld));
    assert_eq!(cluster.status(1).unfinished, ["k"]);

    std::thread::sleep(std::time::Duration::from_millis(2));
    cluster.run(cluster.client.refresh("k", None)).unwrap();
    eventually("node 3 erases", || !cluster.holds_share(3, &withheld));
    assert!(cluster.status(1).unfinished.is_empty());
}
