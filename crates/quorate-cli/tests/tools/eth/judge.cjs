// Usage: node judge.cjs everything|limits SIGNER_URL ANVIL_URL
// What was mined is read from anvil itself, and never through the signer.
"use strict";
const assert = require("node:assert/strict");
const { ethers } = require("ethers");
const { BOB, EVE, connect, minedOn, refused, run } = require("./common.cjs");

const [suite, signerUrl, anvilUrl] = process.argv.slice(2);
const [provider, anvil] = [connect(signerUrl), connect(anvilUrl)];
const mined = minedOn(anvil);
const ether = ethers.parseEther;

// With an argument it stores that, and with none it returns what is stored.
const BOX_CODE = "0x601a80600b6000396000f3" + "6024361460125760005460005260206000f35b60043560005500";
const BOX_ABI = ["function set(uint256)", "function get() view returns (uint256)"];

const MAIL = [
  { name: "Ether Mail", version: "1", chainId: 1, verifyingContract: "0x" + "cc".repeat(20) },
  {
    Person: [{ name: "name", type: "string" }, { name: "wallet", type: "address" }],
    Mail: [{ name: "from", type: "Person" }, { name: "to", type: "Person" }, { name: "contents", type: "string" }],
  },
  {
    from: { name: "Cow", wallet: "0xCD2a3d9F938E13CD947Ec05AbC7FE734Df8DD826" },
    to: { name: "Bob", wallet: "0x" + "bb".repeat(20) },
    contents: "Hello, Bob!",
  },
];

const fields = (types) => Object.entries(types).map(([name, type]) => ({ name, type }));
const EVERY_TYPE = [
  { chainId: 31337, salt: ethers.id("salt") },
  {
    All: fields({ z: "Zed[2]", a: "Ant[][]", i: "int64", u: "uint256", b: "bytes", f: "bytes3", s: "string[]" }),
    Zed: fields({ ok: "bool", ant: "Ant" }),
    Ant: fields({ who: "address" }),
  },
  {
    z: [{ ok: true, ant: { who: BOB } }, { ok: false, ant: { who: EVE } }],
    a: [[], [{ who: BOB }, { who: EVE }]],
    i: -5,
    u: ethers.MaxUint256,
    b: "0x00ff",
    f: "0x010203",
    s: ["", "żółw 🐢"],
  },
];

async function everything(signer, from) {
  await mined((await signer.sendTransaction({ to: BOB, value: ether("1") })).hash, from);
  assert.equal(await anvil.getBalance(BOB), ether("1"));

  const box = await new ethers.ContractFactory(BOX_ABI, BOX_CODE, signer).deploy();
  await mined(box.deploymentTransaction().hash, from);
  await mined((await box.set(42)).hash, from);
  assert.equal(await box.get(), 42n);

  for (const message of ["żółw", "", ethers.getBytes(ethers.id("a hash"))]) {
    assert.equal(ethers.verifyMessage(message, await signer.signMessage(message)), from);
    assert.equal(ethers.verifyMessage(message, await signer._legacySignMessage(message)), from);
  }
  for (const data of [MAIL, EVERY_TYPE]) {
    assert.equal(ethers.verifyTypedData(...data, await signer.signTypedData(...data)), from);
  }

  // Each type is once signed for us to send, and once sent by the signer with the rest filled in.
  const accessList = [{ address: BOB, storageKeys: [ethers.ZeroHash] }];
  for (const type of [0, 1, 2, 4]) {
    for (const isSentByUs of [true, false]) {
      const other = ethers.Wallet.createRandom();
      const authorization = await other.authorize({ address: box.target, nonce: 0, chainId: 31337 });
      const request = { type, to: EVE, value: 1, ...(type > 0 && { accessList }) };
      if (type === 4) request.authorizationList = [authorization];
      let hash;
      if (isSentByUs) {
        const fees = type < 2 ? { gasPrice: 3e9 } : { maxFeePerGas: 3e9, maxPriorityFeePerGas: 1 };
        const whole = { ...request, ...fees, nonce: await anvil.getTransactionCount(from), gasLimit: 99999 };
        const raw = await signer.signTransaction(whole);
        const expected = ethers.Transaction.from({ ...whole, chainId: 31337 });
        assert.equal(ethers.Transaction.from(raw).unsignedHash, expected.unsignedHash);
        hash = (await anvil.broadcastTransaction(raw)).hash;
      } else {
        hash = await provider.send("eth_sendTransaction", [provider.getRpcTransaction({ ...request, from })]);
      }
      assert.equal((await mined(hash, from)).type, type);
      const code = type === 4 ? "0xef0100" + box.target.slice(2).toLowerCase() : "0x";
      assert.equal(await anvil.getCode(other.address), code);
    }
  }

  const first = await anvil.getTransactionCount(from);
  const send = (changes, through = provider) => through.send("eth_sendTransaction", [{ from, to: BOB, value: "0x1", ...changes }]);
  await refused(send({ chainId: "0x1" }), -32602, /chain id/);
  await refused(send({ to: "0x11" }), -32602, /malformed/);
  await refused(send({ from: EVE }), -32000, /unknown account/);
  await assert.rejects(send({ value: ethers.toQuantity(ether("1000")), gas: "0x5208" }), /funds/i);

  // Fifty requests at once, mined as they come; then one batch of fifty that waits in the pool.
  const unbatched = new ethers.JsonRpcProvider(signerUrl, 31337, { batchMaxCount: 1, staticNetwork: true });
  const fifty = (through) => Promise.all(Array.from({ length: 50 }, () => send({}, through)));
  const hashes = await fifty(unbatched);
  await anvil.send("evm_setAutomine", [false]);
  hashes.push(...(await fifty(provider)));
  await anvil.send("evm_mine", []);
  await anvil.send("evm_setAutomine", [true]);
  for (const hash of hashes) await mined(hash, from);
  assert.equal(await anvil.getTransactionCount(from), first + 100);
  assert.equal(await anvil.getBalance(BOB), ether("1") + 100n);

  // The pool drops a transaction, which keeps its nonce.
  await anvil.send("evm_setAutomine", [false]);
  const dropped = await send({ value: "0x2" });
  await anvil.send("anvil_dropTransaction", [dropped]);
  await anvil.send("evm_setAutomine", [true]);
  for (const hash of [await send({}), dropped]) await mined(hash, from);
  assert.equal(await anvil.getBalance(BOB), ether("1") + 103n);

  // What the client itself reverts is not sent again.
  const snapshot = await provider.send("evm_snapshot", []);
  await mined(await send({ value: "0x9" }), from);
  await provider.send("evm_revert", [snapshot]);
  await mined(await send({}), from);
  assert.equal(await anvil.getBalance(BOB), ether("1") + 104n);
}

async function limits(signer, from) {
  const pay = (changes) => signer.sendUncheckedTransaction({ to: BOB, value: ether("1"), gasLimit: 60000, ...changes });
  await refused(pay({ to: EVE }), -32003, /the recipient/);
  await refused(pay({ value: ether("1") + 1n }), -32003, /a value of/);
  await refused(pay({ gasPrice: 10n ** 13n }), -32003, /a fee of/);
  await refused(pay({ data: "0xa9059cbb" }), -32003, /the method/);
  await refused(pay({ to: null, data: BOX_CODE }), -32003, /creation/);
  await refused(signer.signMessage("hello"), -32003, /messages/);
  await refused(signer.signTypedData(...MAIL), -32003, /typed data/);

  // Refusals among the sends leave no gap, and the budget stops the fourth ether.
  const tries = await Promise.allSettled([BOB, EVE, BOB, EVE, BOB, BOB].map((to) => pay({ to })));
  const hashes = tries.filter((it) => it.status === "fulfilled").map((it) => it.value);
  await refused(pay({}), -32005, /3.5 ether a day/);
  hashes.push(await pay({ value: 1 }));
  for (const hash of hashes) await mined(hash, from);
  assert.equal(await anvil.getTransactionCount(from), 4);
  assert.equal(await anvil.getBalance(BOB), ether("3") + 1n);
}

async function main() {
  const signer = await provider.getSigner();
  assert.equal((await provider.listAccounts()).length, 1);
  await anvil.send("anvil_setBalance", [signer.address, ethers.toQuantity(ether("100"))]);
  await { everything, limits }[suite](signer, signer.address);
}

run(main);
