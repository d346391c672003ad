// The WebAssembly party. `test_interop.py` describes what it reads and writes.

import { Buffer } from "node:buffer";
import { readFileSync, writeFileSync } from "node:fs";
import { stdin, stdout } from "node:process";
import { createInterface } from "node:readline";

import * as quorate from "../wasm/dist/node.js";

const CONTEXT = Buffer.from("three languages");
const lines = createInterface({ input: stdin })[Symbol.asyncIterator]();
let share, pairings, prepared;

const hex = (bytes) => Buffer.from(bytes).toString("hex");
const say = (value) => stdout.write(`${JSON.stringify(value)}\n`);
const signer = (signers) => new quorate.Signer(share, pairings, signers).withContext(CONTEXT);
const request = (text, path) => new quorate.Request(new quorate.Message("sha256", Buffer.from(text))).withPath(path);

async function hear() {
  const { value, done } = await lines.next();
  return done ? undefined : JSON.parse(value);
}

async function run(session) {
  for (;;) {
    const outgoing = session.outgoing().map(({ to, bytes }) => [to, hex(bytes)]);
    say({ party: session.party, outgoing, finished: session.isFinished });
    if (session.isFinished) return session.finish();
    const [sender, data] = await hear();
    session.receive(sender, Buffer.from(data, "hex"));
  }
}

const commands = {
  async pair({ curve, scheme, me, parties }) {
    pairings = await run(quorate.pair(quorate.PairingKey.generate(scheme, curve), curve, me, parties, CONTEXT));
  },
  async keygen({ curve, quorum, parties, me }) {
    share = await run(quorate.keygen(curve, quorum, parties, me, CONTEXT));
  },
  async refresh() {
    share = await run(quorate.refresh(share, CONTEXT));
  },
  async reshare({ key, dealers, quorum, parties, me }) {
    const info = quorate.KeyInfo.fromBytes(Buffer.from(key, "hex"));
    const plan = new quorate.Reshare(info, dealers, quorum, parties, CONTEXT);
    share = await run(me === null ? plan.deal(share) : plan.receive(me));
  },
  async sign({ signers, protocol, text, path }) {
    const [signature] = await run(signer(signers).sign(protocol, [request(text, path)]));
    return signature;
  },
  async prepare({ signers, protocol }) {
    [prepared] = await run(signer(signers).prepare(protocol, 1));
  },
  sign_prepared({ signers, text, path }) {
    return run(prepared.sign(signer(signers), request(text, path)));
  },
  save({ file }) {
    writeFileSync(file, new quorate.ShareFile(share, pairings).toBytes());
  },
  load({ file }) {
    ({ share, pairings } = quorate.ShareFile.fromBytes(readFileSync(file)));
  },
};

for (let command = await hear(); command; command = await hear()) {
  const signature = await commands[command.do](command);
  const result = signature?.toDer() ?? share?.key.toBytes();
  say(result ? hex(result) : null);
}
