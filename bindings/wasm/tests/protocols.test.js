import assert from "node:assert/strict";
import { createHash, createPrivateKey, generateKeyPairSync } from "node:crypto";
import { test } from "node:test";

import { HDNodeWallet, keccak256 } from "ethers";
import * as q from "quorate";

import {
  SCHEMES,
  TEXT,
  assertSigned,
  disposableFiles,
  fixture,
  nativeFiles,
  request,
  run,
  signersOf,
} from "./support.js";

const context = Buffer.from("a test");
const pemOf = (file) => file.share.key.publicKey.toPem();

function pairUp(shares, scheme, progress) {
  const [{ curve }, parties] = [shares[0].key, shares.map((share) => share.party)];
  const start = (me) => q.pair(q.PairingKey.generate(scheme, curve, progress), curve, me, parties, context, progress);
  return run(parties.map(start)).map((pairings, i) => new q.ShareFile(shares[i], pairings));
}

function makeKey(curve, quorum, parties) {
  const members = Array.from({ length: parties }, (_, i) => i + 1);
  return pairUp(run(members.map((me) => q.keygen(curve, quorum, parties, me, context))), "ot");
}

function sign(files, protocol = "auto", wanted = request()) {
  return run(signersOf(files).map((signer) => signer.sign(protocol, [wanted])))[0][0];
}

const files = makeKey("secp256k1", 2, 3);
const [pem, two] = [pemOf(files[0]), files.slice(1)];

for (const [curve, hash] of Object.entries({ secp256k1: "sha256", p256: "sha256", p384: "sha384", p521: "sha512" })) {
  test(`a key on ${curve} is made, stored, read and used`, () => {
    const stored = makeKey(curve, 2, 2).map((file) => q.ShareFile.fromBytes(file.toBytes()));
    const { key } = stored[1].share;
    assert.deepEqual([key.curve, key.quorum, key.parties, key.epoch], [curve, 2, 2, 0]);
    assertSigned(pemOf(stored[0]), sign(stored, "auto", request(hash)), hash);
  });
}

for (const scheme of SCHEMES) {
  test(`native ${scheme} shares sign, and are written back byte for byte`, () => {
    const native = nativeFiles(scheme);
    assert.equal(native[0].pairings.get(2).key.scheme, scheme);
    assert.deepEqual(Buffer.from(native[0].toBytes()), fixture(scheme, "1.share"));
    assertSigned(fixture(scheme, "public.pem").toString(), sign(native));
  });
}

for (const protocol of ["xax21", "dkls23", "gg18", "ln18", "dkls18", "cascade"]) {
  test(`${protocol} signs`, () => assertSigned(pem, sign(two, protocol)));
}

test("three signers make a batch, one of it under a child key", () => {
  const child = files[0].share.key.extendedPublicKey.derive("m/0/7").publicKey;
  const requests = [
    request().withId(context),
    q.Request.forDigest(new q.Message("sha256", TEXT).digest).withPath("m/0/7"),
  ];
  for (const protocol of ["auto", "cascade"]) {
    const sessions = signersOf(files).map((signer) => signer.withContext(context).sign(protocol, requests));
    for (const signatures of run(sessions)) {
      assertSigned(pem, signatures[0]);
      assertSigned(child.toPem(), signatures[1]);
    }
  }
});

test("three signers use a prepared cascade", () => {
  const signers = signersOf(files);
  const prepared = run(signers.map((signer) => signer.prepare("cascade", 1)));
  for (const signature of run(signers.map((signer, i) => prepared[i][0].sign(signer, request())))) {
    assertSigned(pem, signature);
  }
});

test("ethers derives the same children and addresses", () => {
  const extended = files[0].share.key.extendedPublicKey;
  const [ours, theirs] = [extended.derive("m/3/4"), HDNodeWallet.fromExtendedKey(extended.toXpub()).derivePath("3/4")];
  assert.equal(`0x${ours.publicKey}`, theirs.publicKey);
  assert.equal(`0x${Buffer.from(ours.chainCode).toString("hex")}`, theirs.chainCode);
  assert.equal(ours.publicKey.toEthereumAddress(), theirs.address);
  assert.throws(() => extended.derive("m/44'/0"), { name: "InputError", message: /hardened/ });
});

test("a message hashes alike whole and in pieces", () => {
  const long = Buffer.alloc(200_001, "abc");
  const hex = (message) => Buffer.from(message.digest.toBytes()).toString("hex");
  const hasher = new q.Hasher("sha512");
  hasher.update(long.subarray(0, 7));
  hasher.update(long.subarray(7));
  assert.equal(hex(hasher.finish()), createHash("sha512").update(long).digest("hex"));
  assert.equal(`0x${hex(new q.Message("keccak256", long))}`, keccak256(long));
  assert.throws(() => hasher.finish(), q.SpentError);
});

test("a signature is read back, verified and recovered", () => {
  const [signature, key] = [sign(two), q.PublicKey.parse(Buffer.from(pem))];
  const { digest } = new q.Message("sha256", TEXT);
  assert.deepEqual([...signature.toRecoverable()], [...signature.r, ...signature.s, signature.recoveryId]);
  assert.equal(String(q.Signature.parse("secp256k1", signature.toRecoverable()).recover(digest)), String(key));
  assert.ok(key.verify(digest, q.Signature.fromDer("secp256k1", signature.toDer())));
  assert.ok(!key.verify(new q.Digest("sha256", Buffer.alloc(32)), signature));
  assert.equal(q.Signature.fromRaw("secp256k1", signature.toRaw()).recover(digest), undefined);
});

test("a prepared run signs once, and is spent by a failed use", () => {
  const signers = signersOf(two);
  const prepared = run(signers.map((signer) => signer.prepare("auto", 3)));
  assert.deepEqual(prepared[0][0].id, prepared[1][0].id);
  for (const signature of run(signers.map((signer, i) => prepared[i][0].sign(signer, request())))) {
    assertSigned(pem, signature);
  }
  assert.throws(() => prepared[0][1].sign(signers[1], request()), q.InputError);
  assert.throws(() => prepared[0][2].sign(signers[0], "a request"), TypeError);
  for (const spent of prepared[0]) assert.throws(() => spent.sign(signers[0], request()), q.SpentError);
});

test("a presignature signs once, takes no digest, and is spent by a failed use", () => {
  const [signers, message] = [signersOf(two), new q.Message("sha256", TEXT)];
  const ready = run(signers.map((signer) => signer.presign("xax21", "m/1", 3)));
  const child = two[0].share.key.extendedPublicKey.derive("m/1").publicKey.toPem();
  assert.equal(ready[0][0].publicKey.toPem(), child);
  const [signature, none] = run(signers.map((signer, i) => ready[i][0].sign(signer, message)));
  assertSigned(child, signature);
  assert.equal(none, undefined);
  assert.throws(() => ready[0][1].sign(signers[0], message.digest), TypeError);
  assert.throws(() => ready[0][2].sign(signers[1], message), q.InputError);
  for (const spent of ready[0]) assert.throws(() => spent.sign(signers[0], message), q.SpentError);
});

test("a refresh keeps the key, and old shares do not sign with new", () => {
  const renewed = pairUp(run(files.map((file) => q.refresh(file.share, context))), "ot");
  assert.equal(renewed[0].share.key.epoch, 1);
  assertSigned(pem, sign(renewed.slice(1)));
  assert.throws(() => sign([files[0], renewed[1]]), { name: "Abort", message: /epoch/, retiresPairings: false });
});

test("a reshare hands the key to a new committee", () => {
  const plan = new q.Reshare(q.KeyInfo.fromBytes(files[0].share.key.toBytes()), [2, 3], 2, 2, context);
  const dealing = two.map((file) => plan.deal(file.share));
  assert.deepEqual(
    dealing.map((session) => session.party),
    [q.asDealer(2), q.asDealer(3)],
  );
  const [first, second, ...dealt] = run([plan.receive(1), plan.receive(2), ...dealing]);
  assert.deepEqual(dealt, [undefined, undefined]);
  assertSigned(pem, sign(pairUp([first, second], "ot")));
});

test("stored pairings and their keys serve another key", () => {
  const shares = run([1, 2].map((me) => q.keygen("p256", 2, 2, me)));
  const [second, third] = two.map((file) => q.Pairings.fromBytes(file.pairings.toBytes()));
  assert.deepEqual(second.peers, [1, 3]);
  const { key } = second.get(3);
  assert.deepEqual(q.PairingKey.fromBytes(key.toBytes()).id, key.id);
  const pairings = [new q.Pairings([[2, second.get(3)]]), new q.Pairings([[1, third.get(2)]])];
  const reused = shares.map((share, i) => new q.ShareFile(share, pairings[i]));
  assertSigned(pemOf(reused[0]), sign(reused));
});

test("Local runs the whole life cycle", () => {
  const local = new q.Local();
  const first = local.keygen("secp256k1", 2, 2, "ot");
  const last = local.reshare(local.refresh(first, "ot"), 2, 3, "ot");
  assertSigned(pemOf(first[0]), local.sign(last.slice(1), "auto", [request()])[0]);
  assert.ok(last[2].share.key.epoch === 2 && local.bytesSent > 0 && local.rounds > 0);
});

test("Local carries the messages of sessions of one kind", () => {
  const [local, signers] = [new q.Local(), signersOf(two)];
  const sessions = signers.map((signer) => signer.sign("auto", [request()]));
  assert.throws(() => local.run([sessions[0], sessions[0]]), /twice/);
  assertSigned(pem, local.run(sessions)[1][0]);
  assert.throws(() => local.run(sessions), q.SpentError);
  assert.throws(() => local.run([signers[0].prepare("auto", 1), q.keygen("p256", 2, 2, 1)]), /different kinds/);
});

test("a key from OpenSSL is split, used and put together again", () => {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "prime256v1" });
  const original = privateKey.export({ type: "pkcs8", format: "pem" });
  const [key, caveats] = q.SecretKey.parse(Buffer.from(original));
  assert.deepEqual(caveats, []);
  assertSigned(publicKey, sign(new q.Local().importKey(key, 2, 2, "ot")));
  assert.ok(createPrivateKey(q.SecretKey.combine(key.split(2, 3).slice(1)).toPem()).equals(privateKey));
});

test("a session says whom it awaits, and is spent by an early finish", () => {
  const session = q.keygen("p256", 2, 3, 2);
  assert.deepEqual([session.party, session.awaiting, session.isFinished], [2, [1, 3], false]);
  assert.throws(() => session.finish(), { name: "WaitingError", parties: [1, 3] });
  assert.throws(() => session.outgoing(), q.SpentError);
});

test("a session stays finished once it is used up or freed", () => {
  const sessions = [1, 2, 1].map((me) => q.keygen("p256", 2, 2, me));
  run(sessions.slice(0, 2));
  sessions[2].free();
  for (const session of sessions) assert.equal(session.isFinished, true);
});

test("keys are compared by value", () => {
  const [{ key }, { key: same }] = files.map((file) => file.share);
  const [{ key: refreshed }] = run(files.map((file) => q.refresh(file.share)));
  assert.deepEqual([key.equals(same), key.equals(refreshed)], [true, false]);
  const child = key.extendedPublicKey.derive("m/1").publicKey;
  assert.deepEqual([key.publicKey.equals(refreshed.publicKey), key.publicKey.equals(child)], [true, false]);
  // Both curves have a point with x = 6.
  const sec1 = Buffer.from(`02${"06".padStart(64, "0")}`, "hex");
  assert.equal(q.PublicKey.fromBytes("p256", sec1).equals(q.PublicKey.fromBytes("secp256k1", sec1)), false);
});

test("parties with different contexts stop", () => {
  assert.throws(() => run([q.keygen("p256", 2, 2, 1, context), q.keygen("p256", 2, 2, 2)]), {
    name: "Abort",
    check: "disagreement",
    message: /context/,
  });
});

test("a false MtA message names its sender and retires the pairing", () => {
  const native = disposableFiles("jl-compact");
  const signers = signersOf(native);
  let cheat;
  const flip = (bytes, sender) => {
    if (bytes.length < 500) return bytes;
    cheat = sender;
    return bytes.with(300, bytes[300] ^ 1);
  };
  assert.throws(
    () =>
      run(
        signers.map((signer) => signer.sign("auto", [request()])),
        flip,
      ),
    (error) => {
      assert.ok(error instanceof q.Abort && error instanceof q.QuorateError && error instanceof Error);
      assert.deepEqual([error.culprits, error.retiresPairings], [[cheat], true]);
      return /^jl\./.test(error.check) && error.round >= 1;
    },
  );
  const victim = 2 - cheat;
  assert.ok(native[victim].pairings.get(cheat).isRetired);
  assert.throws(() => signers[victim].sign("auto", [request()]), { name: "RetiredError", party: cheat });
  assert.deepEqual(q.ShareFile.fromBytes(native[victim].toBytes()).pairings.peers, []);
});
