import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { after, before, test } from "node:test";

import { Server, until } from "./support.js";

const server = new Server();
before(() => server.start());
after(() => server.remove());

async function ask(method, path, headers = {}, body) {
  const outgoing = request(server.url, { method, path, headers: { "Content-Type": "application/json", ...headers } });
  const [response] = await once(outgoing.end(body), "response");
  return { status: response.statusCode, ...(await json(response)) };
}

const create = (headers) => ask("POST", "/api/wallets", headers, "{}");
const act = ({ wallet, token }, action, body = {}) =>
  ask("POST", `/api/wallets/${wallet}/${action}`, { Authorization: `Bearer ${token}` }, JSON.stringify(body));

test("other sites are refused", async () => {
  assert.equal((await create({ Origin: server.url })).status, 200);
  assert.equal((await create({ Origin: "http://example.test" })).status, 403);
  assert.equal((await create({ Host: `example.test:${server.port}` })).status, 403);
  assert.equal((await ask("GET", "/", { Host: "example.test" })).status, 403);
  assert.equal((await create({ "Content-Type": "text/plain" })).status, 415);
});

test("only the page's files are served", async () => {
  for (const path of ["/../server/serve.py", "/quorate/dist/../package.json", "/data/", "/api/wallets"]) {
    assert.equal((await ask("GET", path)).status, 404);
  }
});

test("a wallet answers to its own token alone", async () => {
  const [mine, theirs] = [await create(), await create()];
  for (const token of [theirs.token, "", "é"]) assert.equal((await act({ ...mine, token }, "delete")).status, 404);
  assert.equal((await act(mine, "delete")).status, 200);
  assert.equal((await act(mine, "keygen")).status, 404);
});

test("malformed, oversized and untimely requests get an error", async () => {
  for (const body of ["", "[]", "{", "[".repeat(100_000), Buffer.from([0xff])]) {
    assert.equal((await ask("POST", "/api/wallets", { "Content-Length": body.length }, body)).status, 400);
  }
  assert.equal((await ask("POST", "/api/wallets", { "Content-Length": 2 ** 20 + 1 })).status, 413);

  const account = await create();
  assert.equal((await act(account, "pair")).status, 409);
  assert.equal((await act(account, "sign", { text: "early" })).status, 409);
  for (const text of [5, "\ud800"]) assert.equal((await act(account, "sign", { text })).status, 400);
  const { run } = await act(account, "keygen");
  for (const messages of [[1], ["?"], ["é"], "AAAA", Array(5).fill("AAAA")]) {
    assert.equal((await act(account, "messages", { run, messages })).status, 400);
  }
  assert.equal((await act(account, "messages", { run: "another", messages: [] })).status, 409);
  assert.match((await act(account, "messages", { run, messages: ["AQE="] })).error, /stopped in round 1/);
  assert.equal((await act(account, "messages", { run, messages: [] })).status, 409);
});

test("files that cannot be read are named and kept, and stop no other wallet", async () => {
  const contents = { empty: "", binary: Buffer.from([0xff]), list: "[]", later: '{"version": 3}' };
  for (const [name, bytes] of Object.entries(contents)) writeFileSync(join(server.data, `${name}.wallet`), bytes);
  mkdirSync(join(server.data, "folder.wallet"));
  await server.stop();
  await server.start();
  for (const wallet of [...Object.keys(contents), "folder"]) {
    await until(() => server.log.includes(`${wallet}.wallet cannot be read`));
    assert.match((await act({ wallet, token: "" }, "delete")).error, /cannot read its share/);
  }
  assert.equal(readdirSync(server.data).length, 5);
  assert.equal((await act(await create(), "keygen")).status, 200);
});

test("the number of wallets is bounded", async () => {
  const statuses = [];
  for (let count = 0; count < 65; count++) statuses.push((await create()).status);
  assert.deepEqual([statuses[0], statuses.at(-1)], [200, 429]);
});
