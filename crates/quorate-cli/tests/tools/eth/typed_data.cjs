// Usage: node typed_data.cjs SIGNER_URL
"use strict";
const assert = require("node:assert/strict");
const { TypedDataUtils } = require("@metamask/eth-sig-util");
const { ethers } = require("ethers");
const viem = require("viem");
const { BOB, connect, refused, run } = require("./common.cjs");

const provider = connect(process.argv[2]);
const domain = { name: "Club" };

/** @type {(name: string, type: string, value: unknown, others?: object) => object} */
function visit(name, type, value, others) {
  const types = { EIP712Domain: [{ name: "name", type: "string" }], Visit: [{ name, type }], ...others };
  return { types, primaryType: "Visit", domain, message: { [name]: value } };
}

/**
 * The different answers of the three libraries, each a digest or "refused".
 * @returns {string[]}
 */
function digests(data) {
  const types = { ...data.types };
  delete types.EIP712Domain;
  const answers = [
    () => ethers.TypedDataEncoder.hash(domain, types, data.message),
    () => viem.hashTypedData(data),
    () => ethers.hexlify(TypedDataUtils.eip712Hash(data, "V4")),
  ].map((hash) => {
    try {
      return hash();
    } catch {
      return "refused";
    }
  });
  return [...new Set(answers)];
}

run(async () => {
  const signer = await provider.getSigner();
  const wallet = viem.createWalletClient({ account: signer.address, transport: viem.http(process.argv[2]) });
  for (const name of ["Member account", "member-id", "/", "Fee (USD)", "Yes, I do", " a", "", "żółw 🐢", 'a"\n']) {
    const data = visit(name, "address", BOB);
    const [digest, ...others] = digests(data);
    assert.deepEqual(others, [], name);
    const byEthers = await signer.signTypedData(domain, { Visit: data.types.Visit }, data.message);
    for (const signature of [byEthers, await wallet.signTypedData(data)]) {
      assert.equal(ethers.recoverAddress(digest, signature), signer.address, name);
    }
  }

  for (const data of [
    visit("x", "bool", "false"),
    visit("x", "bytes", "00ff"),
    visit("x", "bytes", "0X00ff"),
    visit("x", "address", BOB.slice(2)),
    ...["A:B", "A$B"].map((type) => visit("x", type, { y: true }, { [type]: [{ name: "y", type: "bool" }] })),
  ]) {
    assert.ok(digests(data).length > 1, JSON.stringify(data));
    await refused(provider.send("eth_signTypedData_v4", [signer.address, data]), -32602, /Visit's x/);
  }
});
