// One wallet's life in a browser. With SCREENSHOTS set to a directory, pictures go there.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { Tab, launch } from "./browser.js";
import { Proxy } from "./proxy.js";
import { Server, require, tamper, until } from "./support.js";

const { verifyMessage } = require("ethers");

const server = new Server();
const proxy = new Proxy(server);
let browserName, browser, tab, address;

/** Both sides' records as set-up left them. Putting them back lets one wallet serve most tests. */
let earlier;

export function testLife(name) {
  browserName = name;
  before(async () => {
    await server.start();
    await proxy.start();
    browser = await launch(name, proxy.port);
    tab = await Tab.open(browser, proxy.url);
  });
  after(async () => {
    await browser?.close();
    proxy.stop();
    await server.remove();
  });
  for (const part of [signing, outages, brokenRuns, failedChecks, deleting, tabs]) part();
}

function it(title, body) {
  test(`${browserName}: ${title}`, body);
}

async function photograph(name) {
  if (!process.env.SCREENSHOTS) return;
  for (const [suffix, width] of Object.entries({ "-phone": 375, "": 1040 })) {
    await tab.page.setViewport({ width, height: 780 });
    const path = join(process.env.SCREENSHOTS, `${browserName}-${name}${suffix}.png`);
    await tab.page.screenshot({ path, fullPage: true });
  }
}

async function verifyLast(text, where = tab) {
  const shown = (part) => where.text(`#history li:first-child .${part}`);
  assert.equal(await shown("text"), text);
  assert.equal(verifyMessage(text, await shown("signature")), address);
  assert.match(await shown("time"), /^[\d.]+ m?s$/);
  assert.match(await shown("bytes"), /^2,\d{3} bytes$/);
  return `${await shown("time")}, ${await shown("bytes")}`;
}

async function signAndVerify(text, where = tab) {
  assert.equal(await where.submit(text), undefined);
  return verifyLast(text, where);
}

async function restart() {
  await server.stop();
  await server.start();
  await tab.reload();
}

/** Puts the wallet back as set-up left it, but for the fields given for each side. */
async function rewind({ inBrowser, onServer } = {}) {
  proxy.intercept();
  proxy.prelude = "";
  writeFileSync(earlier.path, JSON.stringify({ ...earlier.onServer, ...onServer }));
  await tab.save({ ...earlier.inBrowser, ...inBrowser });
  await restart();
}

const serverRecord = () => JSON.parse(readFileSync(earlier.path));
const counts = async () => [(await tab.load()).unfinished, serverRecord().unfinished];

/** Opens `page` with `prelude` in its worker. */
async function withPrelude(prelude, page) {
  proxy.prelude = prelude;
  const opened = await page();
  proxy.prelude = "";
  return opened;
}

/** Until the next reload, the browser's storage takes `allowed` writes and fails the rest. */
function breakStorage(allowed) {
  const prelude = `{
    let left = ${allowed};
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (...args) {
      const request = put.apply(this, args);
      if (left-- <= 0) this.transaction.abort();
      return request;
    };
  }`;
  return withPrelude(prelude, () => tab.reload());
}

/** A directory in the draft's place fails every save. */
const draft = () => earlier.path.replace(/wallet$/, "draft");

const drop = () => Promise.reject(new Error("dropped"));
const stall = () => new Promise(() => {});
const tamperWithBrowser = (step, forward) => forward({ ...step, messages: tamper(step.messages) });

async function tamperWithServer(request, forward) {
  const answer = await forward(request);
  const step = JSON.parse(answer.body);
  return { ...answer, body: JSON.stringify({ ...step, messages: tamper(step.messages) }) };
}

/** Starts to sign, and returns once both sides have counted the run, which then goes no further. */
async function hang(text) {
  const reached = new Promise((resolve) => {
    const messages = (step, forward) => forward({ ...step, messages: [] }).then(resolve).then(stall);
    proxy.intercept({ messages });
  });
  await tab.start(text);
  await reached;
  proxy.intercept();
}

function signing() {
  it("set-up shows its progress, and ends in an address", async (t) => {
    const start = performance.now();
    await photograph("first");
    await tab.click("#create");
    await tab.shows("#step-keygen .status", /^done in /);
    await photograph("setup");
    assert.equal(await tab.settled(), undefined);
    address = await tab.text("#address");
    assert.match(address, /^0x[0-9a-fA-F]{40}$/);
    assert.equal(await tab.focused(), "message");
    t.diagnostic(`${Math.round((performance.now() - start) / 1000)} s`);
    earlier = { path: join(server.data, readdirSync(server.data)[0]), inBrowser: await tab.load() };
    earlier.onServer = serverRecord();
    assert.equal(statSync(earlier.path).mode & 0o777, 0o600);
  });

  it("ethers recovers that address from each signature, and text stays text", async (t) => {
    t.diagnostic(await signAndVerify('<img src="x"> café\n“😀”'));
    assert.equal(await tab.page.$("#history img"), null);
    await tab.reload();
    t.diagnostic(await signAndVerify("Sign in to the treasury dashboard"));
    t.diagnostic(await signAndVerify("Approve invoice 1042 for 250 USDC"));
    await photograph("signed");
  });

  it("a long text is signed whole, or refused", async () => {
    await signAndVerify("é".repeat(2048));
    assert.equal(await tab.submit(`${"é".repeat(2048)}.`), "It has 4097 bytes, and the limit is 4096.");
  });

  it("the keyboard's focus stays on the button", async () => {
    await tab.enter("by keyboard");
    await tab.page.keyboard.press("Tab");
    await tab.page.keyboard.press("Enter");
    assert.equal(await tab.settled(), undefined);
    await verifyLast("by keyboard");
    assert.equal(await tab.focused(), "sign");
  });

  it("a signing run is bound to the wallet's name", async () => {
    const other = join(server.data, "other.wallet");
    writeFileSync(other, JSON.stringify(earlier.onServer));
    await restart();
    rmSync(other);
    const misplace = (json, forward, path) => forward(json, path.replace(/[0-9a-f]{32}/, "other"));
    proxy.intercept({ sign: misplace, messages: misplace });
    assert.match(await tab.submit("misplaced"), /stopped in round 1/);
  });

  it("a wallet in the first release's formats signs, even one that three broken runs had ended", async () => {
    const { wallet, token, file } = earlier.inBrowser;
    const { token_hash, share } = earlier.onServer;
    proxy.intercept();
    await tab.save({ wallet, token, file, unfinished: 3 });
    writeFileSync(earlier.path, JSON.stringify({ version: 1, token_hash, share, unfinished: 3 }));
    await restart();
    await signAndVerify("from before");
  });
}

function outages() {
  it("an absent server is explained, and the wallet outlives a restart", async () => {
    await rewind();
    await server.stop();
    assert.match(await tab.submit("anyone there?"), /server cannot be reached/);
    await photograph("problem");
    await restart();
    await signAndVerify("back again");
    assert.deepEqual(await counts(), [0, 0]);
  });

  it("another server's error page is explained, and never taken for the co-signer's answer", async () => {
    const page = (status) => async () => ({ status, headers: { "content-type": "text/html" }, body: "<h1>Oops</h1>" });
    for (const status of [502, 200, 404]) {
      proxy.intercept({ sign: page(status), delete: page(status) });
      const explained = new RegExp(`other than the wallet's server answered \\(HTTP ${status}\\)`);
      assert.match(await tab.submit("lost"), explained);
      assert.match(await tab.press("#delete"), explained);
    }
    proxy.intercept();
    await signAndVerify("still here");
  });

  it("a stalled server gets a hint, and can be cancelled", async () => {
    await hang("stalled");
    await tab.shows("#waiting p", /Waiting for the server/);
    await photograph("waiting");
    assert.equal(await tab.press("#cancel"), "You cancelled it.");
    assert.deepEqual([await tab.text("#waiting"), await tab.focused()], [undefined, "sign"]);
    await signAndVerify("moving again");
  });

  it("an unreadable file on the server stops only its own wallet", async () => {
    writeFileSync(join(server.data, "empty.wallet"), "");
    await restart();
    rmSync(join(server.data, "empty.wallet"));
    await signAndVerify("unharmed");
    writeFileSync(earlier.path, "");
    await restart();
    assert.equal(await tab.submit("harmed"), "The server cannot read its share of this wallet.");
  });
}

function brokenRuns() {
  it("reloads during signing slow the wallet, and do not end it", async () => {
    await rewind();
    for (let reloads = 0; reloads < 5; reloads++) {
      await hang("interrupted");
      await tab.reload();
    }
    await restart();
    await signAndVerify("patient");
    assert.deepEqual(await counts(), [5, 5]);
  });

  it("each side keeps its own pause, which the page shows", async () => {
    const paused = (seconds) => [
      { inBrowser: { unfinished: 14, unfinishedAt: seconds * 1000 } },
      { onServer: { unfinished: 14, unfinished_at: seconds } },
    ];
    for (const side of [0, 1]) {
      await rewind(paused(Date.now() / 1000)[side]);
      await tab.start("too soon");
      await tab.shows("#waiting p", /runs broke off, so this one waits \d+ s/);
      assert.equal(await tab.press("#cancel"), "You cancelled it.");
      await rewind(paused(Date.now() / 1000 - 599)[side]);
      await signAndVerify("in time");
    }
  });

  it("a server cannot have a run started again by calling it paused", async () => {
    await rewind();
    const body = JSON.stringify({ error: "paused", pause: 0.01 });
    proxy.intercept({ messages: async () => ({ status: 429, body }) });
    assert.equal(await tab.submit("once"), "Paused.");
    assert.deepEqual(await counts(), [1, 0]);
  });

  it("the browser answers nothing that it cannot count", async () => {
    await rewind();
    await breakStorage(0);
    let answers = 0;
    proxy.intercept({ messages: () => drop(answers++) });
    assert.match(await tab.submit("uncounted"), /storage cannot be used/);
    assert.equal(answers, 0);
  });

  it("the server checks nothing that it cannot count", async () => {
    await rewind();
    mkdirSync(draft());
    proxy.intercept({ messages: tamperWithBrowser });
    assert.match(await tab.submit("tampered"), /server failed/);
    proxy.intercept();
    rmSync(draft(), { recursive: true });
    // A check would have retired the pairing in memory.
    await signAndVerify("honest");
  });
}

async function assertStopped(cause) {
  await tab.shows("#stopped .cause", cause);
  assert.match(await tab.text("#stopped"), /Delete this wallet/);
  assert.deepEqual([await tab.text("#sign"), await tab.text("#delete")], [undefined, "Delete this wallet"]);
}

/** What the worker says to a command that the page no longer offers. */
function signAnyway() {
  const ask = (wallet) =>
    new Promise((resolve) => {
      const worker = new globalThis.Worker("/worker.js", { type: "module" });
      worker.onmessage = ({ data }) => {
        if (data.kind === "done") worker.postMessage({ kind: "sign", wallet, text: "honest" });
        if (data.kind !== "signed" && data.kind !== "failed") return;
        worker.terminate();
        resolve(data.cause ?? "signed");
      };
      worker.postMessage({ kind: "open" });
    });
  return tab.page.evaluate(ask, earlier.inBrowser.wallet);
}

function failedChecks() {
  const [byServer, byBrowser] = [/from this browser failed the server's check/, /from the server failed a check/];

  it("the server stops for good after a false message, and the page says so on opening", async () => {
    await rewind();
    proxy.intercept({ messages: tamperWithBrowser });
    assert.match(await tab.submit("tampered"), /at fault: party 1/);
    proxy.intercept();
    await assertStopped(byServer);
    await restart();
    await assertStopped(byServer);
    assert.match(await signAnyway(), byServer);
  });

  it("the browser stops for good after a false message, and the page says so on opening", async () => {
    await rewind();
    proxy.intercept({ sign: tamperWithServer, messages: tamperWithServer });
    assert.match(await tab.submit("tampered"), /at fault: party 2/);
    proxy.intercept();
    await tab.reload();
    await assertStopped(byBrowser);
    await photograph("stopped");
    assert.match(await signAnyway(), byBrowser);
  });

  it("a failed check that the browser cannot save stops it until a reload, and stays counted", async () => {
    await rewind();
    await breakStorage(1);
    proxy.intercept({ sign: tamperWithServer, messages: tamperWithServer });
    assert.match(await tab.submit("tampered"), /storage cannot be used/);
    await assertStopped(byBrowser);
    assert.equal((await tab.load()).unfinished, 1);
  });

  it("a failed check that the server cannot save stops it until a restart, and stays counted", async () => {
    await rewind();
    const messages = async (step, forward) => {
      // An empty step gets the run counted while the disk still works.
      await forward({ ...step, messages: [] });
      mkdirSync(draft());
      return tamperWithBrowser(step, forward);
    };
    proxy.intercept({ messages });
    assert.match(await tab.submit("tampered"), /server failed/);
    rmSync(draft(), { recursive: true });
    await assertStopped(byServer);
    assert.equal(serverRecord().unfinished, 1);
  });
}

function deleting() {
  it("deleting says so if the server had no share", async () => {
    await rewind();
    rmSync(earlier.path);
    await restart();
    assert.equal(await tab.press("#delete"), undefined);
    assert.match(await tab.text("#remark"), /^Only this browser's share was erased, since the server does not know/);
  });

  it("deleting erases both shares, even if the browser's cannot be read", async () => {
    await rewind({ inBrowser: { file: [1, 2, 3] } });
    await assertStopped(/share cannot be read/);
    assert.equal(await tab.press("#delete"), undefined);
    assert.deepEqual([await tab.text("#remark"), await tab.text("#stopped")], [undefined, undefined]);
    assert.deepEqual([await tab.load(), readdirSync(server.data), await tab.focused()], [undefined, [], "create"]);
  });

  it("a set-up that the browser cannot save frees the server's place", async () => {
    await breakStorage(0);
    assert.match(await tab.press("#create"), /storage cannot be used/);
    await until(() => readdirSync(server.data).length === 0);
  });
}

function tabs() {
  it("a tab opens while another is busy, and says what it waits for", async () => {
    await rewind();
    await hang("busy");
    const second = await Tab.open(browser, proxy.url);
    assert.equal(await second.text("#address"), address);
    await second.start("given up");
    await second.shows("#waiting p", /Waiting for another tab/);
    assert.equal(await second.press("#cancel"), "You cancelled it.");
    await second.start("queued");
    await tab.shows("#waiting p");
    await tab.press("#cancel");
    assert.equal(await second.settled(), undefined);
    await verifyLast("queued", second);
    await second.page.close();
  });

  it("tabs follow each other, and one that has not yet cannot touch the new wallet", async () => {
    const follower = await Tab.open(browser, proxy.url);
    await signAndVerify("with the old key", follower);
    const deaf = "BroadcastChannel.prototype.addEventListener = () => {};";
    const openDeaf = () => withPrelude(deaf, () => Tab.open(browser, proxy.url));
    const stale = { "#sign": await openDeaf(), "#delete": await openDeaf() };

    const old = address;
    assert.equal(await tab.press("#delete"), undefined);
    await follower.shows("#create");
    assert.equal(await tab.press("#create"), undefined);
    address = await tab.text("#address");
    assert.notEqual(address, old);
    await follower.shows("#address", address);
    assert.equal(await follower.text("#history li"), undefined);

    for (const [button, late] of Object.entries(stale)) {
      assert.equal(await late.text("#address"), old);
      await late.enter("for the old address");
      assert.match(await late.press(button), /^Another tab has deleted the wallet/);
      assert.deepEqual([await late.text("#address"), await late.text("#history li")], [address, undefined]);
    }
    await signAndVerify("with the new key", follower);
    assert.deepEqual(Tab.complaints, []);
  });
}
