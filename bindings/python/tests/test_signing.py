import hashlib
import pickle

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import MESSAGE, REQUEST, TEXT, carry, judge, run, signers

import quorate_ecdsa as quorate


@pytest.mark.parametrize("curve", quorate.CURVES)
def test_parties_pair_make_a_key_store_it_and_sign(curve):
    keys = {me: quorate.PairingKey.generate("ot", curve) for me in (1, 2, 3)}
    pairings = run(quorate.pair(key, curve, me, keys, b"us") for me, key in keys.items())
    shares = run(quorate.keygen(curve, 2, 3, me, b"us") for me in keys)
    stored = [quorate.ShareFile(*parts).to_bytes() for parts in zip(shares, pairings, strict=True)]
    files = [quorate.ShareFile.from_bytes(data) for data in stored[1:]]

    hash = {"p384": "sha384", "p521": "sha512"}.get(curve, "sha256")
    request = quorate.Request(quorate.Message(hash, TEXT))
    first, second = run(signer.sign("auto", [request]) for signer in signers(files))
    assert first == second
    key = shares[0].key
    assert (key.curve, key.quorum, key.parties, key.epoch) == (curve, 2, 3, 0)
    assert str(key.public_key) == key.public_key.to_bytes().hex()
    judge(key.public_key, first[0], hash=hash)
    with pytest.raises(InvalidSignature):
        judge(key.public_key, first[0], b"pay Bob 6", hash)


@pytest.mark.parametrize("protocol", quorate.PROTOCOLS)
def test_every_protocol_signs_a_batch_under_child_keys(files, protocol):
    digest = quorate.Digest("sha256", hashlib.sha256(TEXT).digest())
    requests = [REQUEST.with_id(b"7"), quorate.Request.for_digest(digest).with_path("m/0/1")]
    root, child = run(signer.sign(protocol, requests) for signer in signers(files[:2]))[0]
    key = files[0].share.key.extended_public_key
    judge(key.public_key, root)
    judge(key.derive("m/0/1").public_key, child)
    assert child.recover(digest) == key.derive("m/0/1").public_key != key.public_key


def test_prepared_runs_and_presignatures(files, public_key):
    both = signers(files[:2])
    prepared = run(signer.prepare("auto", 2) for signer in both)
    assert prepared[0][0].id == prepared[1][0].id != prepared[0][1].id
    rest = [own[1].sign(signer, REQUEST) for own, signer in zip(prepared, both, strict=True)]
    judge(public_key, run(rest)[1])

    ready = quorate.Local().run(signer.presign("xax21", "m/5", 1) for signer in both)
    first, second = run(it.sign(signer, MESSAGE) for [it], signer in zip(ready, both, strict=True))
    assert second is None
    assert ready[0][0].public_key == files[0].share.key.extended_public_key.derive("5").public_key
    judge(ready[0][0].public_key, first)


def test_three_of_five_sign_by_cascade_at_once_and_prepared():
    files = quorate.Local().keygen("secp256k1", 3, 5, "ot")
    key, three = files[0].share.key.extended_public_key, signers(files[::2])
    child_key, for_child = key.derive("m/2/9").public_key, REQUEST.with_path("m/2/9")
    judge(key.public_key, quorate.Local().sign(files[2:], "cascade", [REQUEST])[0])

    first, second, third = run(signer.sign("cascade", [REQUEST, for_child]) for signer in three)
    assert first == second == third
    judge(key.public_key, first[0])
    judge(child_key, first[1])

    prepared = run(signer.prepare("cascade", 2) for signer in three)
    for place, request, public_key in [(0, REQUEST, key.public_key), (1, for_child, child_key)]:
        rest = (own[place].sign(it, request) for own, it in zip(prepared, three, strict=True))
        judge(public_key, run(rest)[0])
    with pytest.raises(quorate.SpentError):
        prepared[0][0].sign(three[0], REQUEST)


def test_refresh_and_reshare_keep_the_key(files, public_key):
    shares = run(quorate.refresh(file.share) for file in files)
    assert shares[0].key.epoch == 1
    assert shares[0].key.epoch_id != files[0].share.key.epoch_id

    key = quorate.KeyInfo.from_bytes(shares[0].key.to_bytes())
    plan = quorate.Reshare(key, [1, 3], 3, 3)
    dealing = [plan.deal(shares[0]), plan.deal(shares[2])]
    assert [it.party for it in dealing] == [quorate.as_dealer(1), quorate.as_dealer(3)]
    results = run(dealing + [plan.receive(me) for me in (1, 2, 3)])
    assert results[:2] == [None, None]
    new = [
        quorate.ShareFile(*it) for it in zip(results[2:], (f.pairings for f in files), strict=True)
    ]
    judge(public_key, run(signer.sign("auto", [REQUEST]) for signer in signers(new))[0][0])
    with pytest.raises(quorate.InputError, match="too few shares"):
        signers(new[:2])


def test_local_imports_refreshes_reshares_and_exports():
    theirs = ec.generate_private_key(ec.SECP256R1())
    pem = theirs.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    key, caveats = quorate.SecretKey.parse(pem)
    assert caveats == []
    local = quorate.Local()
    files = local.reshare(local.refresh(local.import_key(key, 2, 2, "ot"), "ot"), 2, 3, "ot")
    before = local.bytes_sent, local.rounds
    judge(key.public_key, local.sign(files[1:], "dkls23", [REQUEST])[0])
    assert local.bytes_sent > before[0]
    assert local.rounds == before[1] + 3

    whole = quorate.SecretKey.combine(file.share for file in files)
    assert int.from_bytes(whole.to_bytes(), "big") == theirs.private_numbers().private_value
    assert whole.to_pem().encode() == pem


def test_keys_and_signatures_cross_formats(files, public_key):
    [signature] = quorate.Local().sign(files, "auto", [REQUEST])
    assert signature.to_raw() == signature.r + signature.s
    assert signature.to_recoverable() == signature.to_raw() + bytes([signature.recovery_id])
    plain = quorate.Signature.from_der("secp256k1", bytearray(signature.to_der()))
    assert plain == quorate.Signature.from_raw("secp256k1", memoryview(signature.to_raw()))
    assert plain.verified(public_key, MESSAGE.digest) == signature != plain
    assert not public_key.verify(quorate.Message("sha256", b"").digest, signature)
    assert {quorate.PublicKey.parse(public_key.to_pem().encode())} == {public_key}
    assert quorate.PublicKey.from_bytes("secp256k1", public_key.to_uncompressed()) == public_key

    hasher = quorate.Hasher("sha256")
    hasher.update(TEXT[:3])
    hasher.update(TEXT[3:])
    assert hasher.finish() == MESSAGE
    assert MESSAGE.digest.to_bytes() == hashlib.sha256(TEXT).digest()


def test_an_abort_names_its_culprit_check_and_round():
    sessions = [quorate.keygen("p256", 2, 3, me) for me in (1, 2, 3)]
    with pytest.raises(quorate.Abort, match="at fault: party 3") as caught:
        carry(sessions, lambda sender, to, data: data[:-1] if (sender, data[1]) == (3, 2) else data)
    for abort in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (abort.culprits, abort.check, abort.round) == ([3], "encoding", 2)
        assert not abort.retires_pairings
    assert sessions[0].is_finished
    with pytest.raises(quorate.Abort):
        sessions[0].finish()


def test_a_bad_mta_message_retires_the_pairing(files):
    def flip(sender, to, data):
        middle = len(data) // 2
        is_mta = sender == 2 and len(data) > 4000
        return data[:middle] + bytes(b ^ is_mta for b in data[middle:][:64]) + data[middle:][64:]

    both = signers(files[:2])
    with pytest.raises(quorate.Abort) as caught:
        carry([signer.sign("dkls23", [REQUEST]) for signer in both], flip)
    assert caught.value.retires_pairings
    assert caught.value.culprits == [2]
    assert caught.value.check.startswith("ot.")
    assert files[0].pairings.get(2).is_retired
    assert quorate.ShareFile.from_bytes(files[0].to_bytes()).pairings.peers == [3]
    with pytest.raises(quorate.RetiredError) as retired:
        run(signer.sign("auto", [REQUEST]) for signer in both)
    assert retired.value.party == 2


def test_signers_must_agree_on_the_context(files):
    first, second = signers(files[:2])
    with pytest.raises(quorate.Abort, match="context") as caught:
        run(signer.sign("auto", [REQUEST]) for signer in (first.with_context(b"other"), second))
    assert (caught.value.check, caught.value.culprits) == ("disagreement", [])


def test_an_unfinished_session_says_whom_it_awaits():
    session = quorate.keygen("secp256k1", 2, 3, 2)
    session.receive(9, b"a stranger's message is dropped")
    assert (session.party, session.awaiting, session.is_finished) == (2, [1, 3], False)
    with pytest.raises(quorate.WaitingError) as caught:
        session.finish()
    assert caught.value.parties == [1, 3]
