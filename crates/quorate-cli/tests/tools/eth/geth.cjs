// Usage: node geth.cjs fees|delegate|payFour|payFifth SIGNER_URL GETH_URL
// What was mined is read from geth itself, and never through the signer.
"use strict";
const assert = require("node:assert/strict");
const fs = require("node:fs");
const { ethers } = require("ethers");
const { BOB, EVE, connect, minedOn, refused, run } = require("./common.cjs");

const [suite, signerUrl, gethUrl] = process.argv.slice(2);
const [provider, geth] = [connect(signerUrl), connect(gethUrl)];
const mined = minedOn(geth);

/** @type {(from: string, changes: object) => Promise<string>} */
const send = (from, changes) => provider.send("eth_sendTransaction", [{ from, to: BOB, ...changes }]);

/** @param {string} to */
async function fund(to) {
  const rich = await geth.getSigner();
  await mined(await rich.sendUncheckedTransaction({ to, value: ethers.parseEther("100") }), rich.address);
}

/**
 * Sends the account's first transaction, which carries its own authorization.
 * @param {string} from
 */
async function sendDelegation(from) {
  const unsigned = { chainId: "0x539", address: EVE, nonce: "0x1" };
  const body = JSON.stringify({ data: ethers.hashAuthorization(unsigned), applyHash: false });
  const headers = { "content-type": "application/json" };
  const answer = await fetch(`${signerUrl}/api/v1/eth1/sign/${from}`, { method: "POST", headers, body });
  const { r, s, yParity } = ethers.Signature.from(await answer.text());
  return send(from, { authorizationList: [{ ...unsigned, r, s, yParity }] });
}

/** @type {Record<string, (from: string) => Promise<void>>} */
const suites = {
  async fees(from) {
    await provider.send("eth_signTransaction", [{ from, to: BOB }]);
    await fund(from);
    const final = (words) => new RegExp(`^(?!.*may yet be mined).*${words}`);
    const free = { gas: "0x5208", maxFeePerGas: "0x3b9aca00", maxPriorityFeePerGas: "0x0" };
    await refused(send(from, free), -32000, final("gas price below minimum"));
    await refused(send(from, { gas: "0x5208", gasPrice: 1e14 }), -32000, final("exceeds the configured cap"));
    await refused(send(from, { gas: 38000, data: "0x" + "ff".repeat(1000) }), -32000, final("floor data gas cost"));
    await refused(send(from, { gas: 99999, to: null, data: "0x" + "00".repeat(99999) }), -32000, final("initcode"));

    for (const fees of [{ maxPriorityFeePerGas: "0x7" }, { maxFeePerGas: 5e9 }, { gasPrice: 5e9 }, {}]) {
      const { hash } = await mined(await send(from, fees), from);
      const sent = await geth.getTransaction(hash);
      for (const [name, value] of Object.entries(fees)) assert.equal(sent[name], BigInt(value));
    }
    assert.equal(await geth.getTransactionCount(from), 4);
  },

  async delegate(from) {
    await fund(from);
    for (const hash of [await sendDelegation(from), await send(from, { value: 1 })]) await mined(hash, from);
    assert.equal(await geth.getCode(from), "0xef0100" + EVE.slice(2));
    assert.equal(await geth.getTransactionCount(from), 3);
  },

  // geth pools one transaction of a delegated account, and answers success to the others too.
  async payFour(from) {
    await fund(from);
    await mined(await sendDelegation(from), from);
    const hashes = await Promise.all([1, 2, 4, 8].map((value) => send(from, { value })));
    fs.writeFileSync("hashes.json", JSON.stringify(hashes));
  },

  async payFifth(from) {
    const hashes = [...JSON.parse(fs.readFileSync("hashes.json", "utf8")), await send(from, { value: 16 })];
    for (const hash of hashes) await mined(hash, from);
    assert.equal(await geth.getBalance(BOB), 31n);
  },
};

run(async () => suites[suite]((await provider.getSigner()).address));
