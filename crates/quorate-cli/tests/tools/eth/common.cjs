// What the judges share.
"use strict";
const assert = require("node:assert/strict");
const { ethers } = require("ethers");

const [BOB, EVE] = ["11", "22"].map((byte) => "0x" + byte.repeat(20));

/** @param {string} url */
const connect = (url) => new ethers.JsonRpcProvider(url, undefined, { cacheTimeout: -1, pollingInterval: 100 });

/**
 * Gives a function that waits for the receipt of a transaction that succeeds.
 * @param {ethers.Provider} chain
 * @returns {(hash: string, from: string) => Promise<ethers.TransactionReceipt>}
 */
const minedOn = (chain) => async (hash, from) => {
  for (let tries = 0; tries < 240; tries++) {
    // geth answers with an error until it has indexed its first block.
    const receipt = await chain.getTransactionReceipt(hash).catch((error) => assert.match(error.message, /indexing/));
    if (receipt) {
      assert.deepEqual([receipt.status, receipt.from], [1, from]);
      return receipt;
    }
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
  assert.fail(`${hash} was not mined`);
};

/** @type {(promise: Promise<unknown>, code: number, words: RegExp) => Promise<void>} */
const refused = (promise, code, words) =>
  assert.rejects(promise, (thrown) => {
    const error = thrown.error ?? thrown.info?.error;
    assert.equal(error?.code, code, thrown.message);
    assert.match(error.message, words);
    return true;
  });

/** @param {() => Promise<void>} main */
function run(main) {
  main().then(
    () => {
      console.log("all passed");
      process.exit(0);
    },
    (error) => {
      console.error(error);
      process.exit(1);
    },
  );
}

module.exports = { BOB, EVE, connect, minedOn, refused, run };
