use std::collections::HashSet;

use quorate::{
    Check, Error, Local, Path, Prepared,
    Protocol::{self, Cascade, Dkls23, Gg18, Xax21},
    Scheme, Session, Signer, Term,
};

use crate::support::*;

/// Each signer's parts, regrouped by item.
fn by_item<T>(parts: Vec<Vec<T>>) -> Vec<Vec<T>> {
    let mut parts: Vec<_> = parts.into_iter().map(Vec::into_iter).collect();
    std::iter::from_fn(|| parts.iter_mut().map(Iterator::next).collect()).collect()
}

fn prepare(signers: &[Signer], protocol: Protocol, count: usize) -> Vec<Vec<Prepared>> {
    by_item(run(signers, |signer| signer.prepare(protocol, count)).unwrap().0)
}

#[test]
fn prepared_runs_sign_any_message_on_any_path() {
    for (protocol, count, rounds) in
        [(Xax21, 2, 3), (Dkls23, 2, 2), (Dkls23, 3, 2), (Cascade, 2, 5), (Cascade, 4, 8)]
    {
        let files = quick_key(2, count);
        let (signers, mut ids) = (signers(&files), HashSet::new());
        for (item, parts) in prepare(&signers, protocol, 3).into_iter().enumerate().rev() {
            assert!(
                parts.iter().all(|part| part.id() == parts[0].id())
                    && ids.insert(parts[0].id().to_vec())
            );
            let path = Path::new(&[0, 1][..item]).unwrap();
            let child = files[0].share().key().extended_public_key().derive(&path).unwrap();
            let request = request(item).with_path(path);
            let (signatures, local) =
                run(parts.into_iter().zip(&signers), |(part, signer)| part.sign(signer, &request))
                    .unwrap();
            signatures
                .iter()
                .for_each(|signature| assert_signs(child.public_key(), &message(item), signature));
            assert_eq!(local.rounds(), rounds);
            assert!(protocol != Xax21 || local.bytes_sent() <= 400);
        }
    }
}

#[test]
fn a_mismatch_stops_a_prepared_run_before_any_share_leaves() {
    for protocol in [Xax21, Dkls23, Cascade] {
        let signers = signers(&quick_key(2, 2));
        let other_path = request(0).with_path("m/1".parse().unwrap());
        for (other_item, other_request) in [(0, request(1)), (0, other_path), (1, request(0))] {
            let mut items = prepare(&signers, protocol, 2);
            let second = items[other_item].pop().unwrap().sign(&signers[1], &other_request);
            let first = items[0].remove(0).sign(&signers[0], &request(0));
            let (mut first, mut second): (Session<_>, Session<_>) =
                (first.unwrap(), second.unwrap());
            second.outgoing();
            let Err(Error::Abort(abort)) = second.receive(party(1), first.outgoing()[0].bytes())
            else {
                panic!("{protocol} goes on")
            };
            assert_eq!(abort.check(), Check::Disagreement(Term::Precomputation));
            assert!(second.outgoing().is_empty() && !abort.retires_pairings());
        }
    }
}

#[test]
fn precomputed_state_is_bound_to_key_epoch_signers_and_pairings() {
    let files = quick_key(2, 3);
    let own = signers(&files[..2]);
    let (refreshed, _) = run(&files, |file| quorate::refresh(file.share(), b"")).unwrap();
    let repaired = Local::default().refresh(&files, Scheme::Ot).unwrap();
    let pair = [party(1), party(2)];
    for other in [
        signers(&quick_key(2, 2)).remove(0),
        signers(&paired(refreshed, Scheme::Ot)[..2]).remove(0),
        signers(&pick(&files, &[1, 3])).remove(0),
        Signer::new(files[0].share(), repaired[0].pairings(), &pair).unwrap(),
    ] {
        assert_refused(
            prepare(&own, Xax21, 1).remove(0).remove(0).sign(&other, &request(0)),
            "another key, epoch",
        );
        let (mut ready, _) =
            run(&own, |signer| signer.presign(Xax21, &Path::default(), 1)).unwrap();
        assert_refused(ready[0].remove(0).sign(&other, &message(0)), "another key, epoch");
    }

    // Retiring a second copy of the pairing retires this one, and neither is stored again.
    let reloaded = quorate::ShareFile::from_bytes(&files[0].to_bytes()).unwrap();
    let prepared = prepare(&own, Xax21, 1).remove(0).remove(0);
    assert!(reloaded.pairings().get(party(2)).unwrap().retire());
    assert_refused(prepared.sign(&own[0], &request(0)), "retired");
    let stored = quorate::ShareFile::from_bytes(&files[0].to_bytes()).unwrap();
    assert!(stored.pairings().iter().map(|(peer, _)| peer).eq([party(3)]));
}

#[test]
fn a_presignature_signs_in_one_round_on_its_own_path() {
    let path: Path = "m/3/4".parse().unwrap();
    for (protocol, count) in [(Xax21, 2), (Dkls23, 3)] {
        let files = quick_key(2, count);
        let child = files[0].share().key().extended_public_key().derive(&path).unwrap();
        let signers = signers(&files);
        for (item, parts) in
            by_item(run(&signers, |signer| signer.presign(protocol, &path, 2)).unwrap().0)
                .into_iter()
                .enumerate()
        {
            assert_eq!(parts[0].public_key(), child.public_key());
            let (signatures, local) = run(parts.into_iter().zip(&signers), |(part, signer)| {
                part.sign(signer, &message(item))
            })
            .unwrap();
            assert_signs(child.public_key(), &message(item), signatures[0].as_ref().unwrap());
            assert_eq!((local.rounds(), signatures[1].is_some()), (1, protocol == Dkls23));
            // One scalar and its length, after a header of 36 bytes.
            assert!(protocol != Xax21 || local.bytes_sent() == 36 + 1 + 32);
        }
    }
}

#[test]
fn a_last_message_cannot_be_forgotten() {
    let signers = signers(&quick_key(2, 2));
    let (mut ready, _) =
        run(&signers, |signer| signer.presign(Xax21, &Path::default(), 1)).unwrap();
    assert_refused(
        ready[1].remove(0).sign(&signers[1], &message(0)).unwrap().finish(),
        "never taken",
    );
}

#[test]
fn not_every_protocol_works_ahead() {
    let signer = &signers(&quick_key(2, 2))[0];
    assert_refused(signer.prepare(Gg18, 1), "only xax21 and dkls23");
    assert_refused(signer.presign(Gg18, &Path::default(), 1), "only xax21 and dkls23");
    assert_refused(signer.presign(Cascade, &Path::default(), 1), "make presignatures");
}

#[test]
fn signers_must_agree_on_the_context_in_which_they_use_precomputed_work() {
    let made_in: Vec<_> =
        signers(&quick_key(2, 2)).into_iter().map(|signer| signer.with_context(b"made")).collect();
    let disagreement = Some(Check::Disagreement(Term::Precomputation));
    for (contexts, expected) in [
        (["used", "used"], None),
        (["made", ""], None),
        (["used", "other"], disagreement),
        (["used", "made"], disagreement),
        (["", "used"], disagreement),
    ] {
        let users = || {
            let user = |(signer, context): (&Signer, &str)| {
                signer.clone().with_context(context.as_bytes())
            };
            made_in.iter().zip(contexts).map(user)
        };
        let failed = |error| if let Error::Abort(abort) = error { abort.check() } else { panic!() };
        for protocol in [Xax21, Dkls23, Cascade] {
            let parts = prepare(&made_in, protocol, 1).remove(0).into_iter().zip(users());
            let result = run(parts, |(part, signer)| part.sign(&signer, &request(0)));
            assert_eq!(result.err().map(failed), expected, "{protocol} {contexts:?}");
        }
        let ready = run(&made_in, |signer| signer.presign(Dkls23, &Path::default(), 1)).unwrap().0;
        let parts = ready.into_iter().flatten().zip(users());
        let result = run(parts, |(part, signer)| part.sign(&signer, &message(0)));
        assert_eq!(result.err().map(failed), expected, "presignature {contexts:?}");
    }
}
