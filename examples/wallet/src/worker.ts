// Party 1. It holds the browser's share, and keeps slow arithmetic off the page's thread.

import {
  Abort,
  Message,
  PairingKey,
  type Progress,
  Request,
  ShareFile,
  Signer,
  init,
  keygen,
  pair,
} from "/quorate/dist/index.js";

import type { Cancel, Command, Outcome, SetupStep, WorkerEvent } from "./events.js";
import { MAX_PAUSE, pauseLeft, withUnfinishedRun } from "./pacing.js";
import {
  type Account,
  BROWSER,
  Refusal,
  SERVER,
  type Watch,
  createAccount,
  deleteAccount,
  runWithServer,
  whyServerStopped,
} from "./server.js";
import { type Saved, erase, load, save } from "./storage.js";

const PARTIES = [BROWSER, SERVER];
const MAX_TEXT_LEN = 4096;
const FAILED_CHECK = "a message from the server failed a check";
const encoder = new TextEncoder();

/** Tabs share one wallet. They take turns under the lock of this name, and report on its channel. */
const TABS = "quorate-wallet";
const otherTabs = new BroadcastChannel(TABS);

/** The parsed share is kept, since its tables make every signature after the first faster. */
let cached: { stored: string; file: ShareFile } | undefined;
let running = new AbortController();

addEventListener("message", ({ data }: MessageEvent<Command | Cancel>) => {
  if (data.kind === "cancel") {
    running.abort();
    return;
  }
  const { signal } = (running = new AbortController());
  obey(data, signal).then(tell, (error: unknown) => {
    const cause = error instanceof Error ? error.message : String(error);
    tell({ kind: "failed", cause: signal.aborted ? "you cancelled it" : cause });
  });
});

otherTabs.addEventListener("message", () => {
  // If this fails, the next command says why.
  showWallet().catch(() => undefined);
});

function tell(event: WorkerEvent): void {
  postMessage(event);
}

async function obey(command: Command, signal: AbortSignal): Promise<Outcome> {
  if (command.kind === "open") return showWallet().then(() => ({ kind: "done" }));
  const onSlow = (isSlow: boolean) => {
    tell({ kind: "waiting", reason: isSlow ? "Waiting for the server" : "" });
  };
  const watch = { signal, onSlow };
  try {
    if (command.kind === "create") return await inTurn(signal, () => create(watch));
    if (command.kind === "delete") return await inTurn(signal, () => remove(command.wallet, watch));
    for (;;) {
      const outcome = await inTurn(signal, () => sign(command.wallet, command.text, watch));
      if (outcome.kind !== "paused") return outcome;
      await sitOut(outcome.pause, signal);
    }
  } finally {
    otherTabs.postMessage("changed");
    await showWallet();
  }
}

async function inTurn<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  const { held = [] } = await navigator.locks.query();
  if (held.length > 0) tell({ kind: "waiting", reason: "Waiting for another tab" });
  return navigator.locks.request(TABS, { signal }, () => {
    tell({ kind: "waiting", reason: "" });
    return work();
  });
}

async function sitOut(pause: number, signal: AbortSignal): Promise<void> {
  const end = performance.now() + pause;
  for (let left = pause; left > 0; left = end - performance.now()) {
    signal.throwIfAborted();
    tell({ kind: "waiting", reason: `Several signing runs broke off, so this one waits ${Math.ceil(left / 1000)} s` });
    await new Promise((resolve) => setTimeout(resolve, Math.min(left, 250)));
  }
}

/** Tells the page what is stored. It waits neither for another tab nor for the server. */
async function showWallet(): Promise<void> {
  await init();
  const saved = await load();
  if (!saved) {
    tell({ kind: "wallet", wallet: undefined });
    return;
  }
  const { wallet: name } = saved;
  const stopIf = (cause: string | undefined) => {
    if (cause) tell({ kind: "stopped", wallet: name, cause });
  };
  let file: ShareFile;
  try {
    file = shareOf(saved);
  } catch (error) {
    tell({ kind: "wallet", wallet: { name } });
    stopIf(`this browser's share cannot be read: ${(error as Error).message}`);
    return;
  }
  tell({ kind: "wallet", wallet: { name, address: file.share.key.publicKey.toEthereumAddress() } });
  if (isRetired(file)) stopIf(FAILED_CHECK);
  else whyServerStopped(saved).then(stopIf, () => undefined);
}

function shareOf({ wallet, file }: Saved): ShareFile {
  // Another tab may have replaced the wallet, or retired its pairing, which shortens the file.
  const stored = `${wallet} ${file.length}`;
  if (cached?.stored !== stored) cached = { stored, file: ShareFile.fromBytes(file) };
  return cached.file;
}

function isRetired(file: ShareFile): boolean {
  return file.pairings.get(SERVER)?.isRetired ?? true;
}

async function loadNamed(name: string): Promise<Saved> {
  const saved = await load();
  if (saved?.wallet !== name) throw new Error("another tab has deleted the wallet that this page showed");
  return saved;
}

async function create(watch: Watch): Promise<Outcome> {
  if (await load()) return { kind: "done", remark: "another tab had just created this wallet" };
  reporter("keygen")("exchanging commitments");
  const account = await createAccount(watch);
  try {
    await setUp(account, watch);
    return { kind: "done" };
  } catch (error) {
    // The token is about to be forgotten, and nothing else can free the server's place.
    deleteAccount(account).catch(() => undefined);
    throw error;
  }
}

async function setUp(account: Account, watch: Watch): Promise<void> {
  const context = encoder.encode(account.wallet);
  const made = await runWithServer(account, "keygen", {}, keygen("secp256k1", 2, 2, BROWSER, context), watch);

  const key = PairingKey.generate("jl-compact", "secp256k1", reporter("primes"));

  reporter("pair")("waiting for the server's primes");
  const session = pair(key, "secp256k1", BROWSER, PARTIES, context, reporter("pair"));
  const paired = await runWithServer(account, "pair", {}, session, watch);

  // The server has stored its share by now. Only once both have is the address shown.
  await save({ ...account, file: new ShareFile(made.result, paired.result).toBytes(), unfinished: 0 });
}

/** Tells the page of each new stage. */
function reporter(step: SetupStep): Progress {
  let last = "";
  return (detail) => {
    if (detail !== last) tell({ kind: "progress", step, detail });
    last = detail;
  };
}

async function sign(name: string, text: string, watch: Watch): Promise<Outcome | { kind: "paused"; pause: number }> {
  const { length } = encoder.encode(text);
  if (length > MAX_TEXT_LEN) throw new Error(`it has ${length} bytes, and the limit is ${MAX_TEXT_LEN}`);
  const saved = await loadNamed(name);
  const file = shareOf(saved);
  if (isRetired(file)) throw new Error(FAILED_CHECK);
  const pause = pauseLeft(saved);
  if (pause > 0) return { kind: "paused", pause };

  const start = performance.now();
  const unbound = new Signer(file.share, file.pairings, PARTIES);
  const signer = unbound.withContext(encoder.encode(saved.wallet));
  unbound.free();
  // The run is counted before it can fail, so that it counts even if the tab is closed.
  const run = { hasStarted: false };
  const count = () => {
    run.hasStarted = true;
    return save({ ...saved, ...withUnfinishedRun(saved) });
  };
  try {
    const session = signer.sign("auto", [new Request(personalMessage(text))]);
    const { result, bytes } = await runWithServer(saved, "sign", { text }, session, watch, count);
    await save(saved); // Takes this run off the count.
    const recoverable = result[0]?.toRecoverable();
    if (!recoverable) throw new Error("the run gave no signature");
    return {
      kind: "signed",
      text,
      signature: toEthereumHex(recoverable),
      milliseconds: performance.now() - start,
      bytes,
    };
  } catch (error) {
    // The file is now written without the pairing, so no reload gives the server a second try.
    if (error instanceof Abort && error.retiresPairings) await save({ ...saved, file: file.toBytes() });
    // Only the user starts a run again, or a server could have as many as it liked.
    if (error instanceof Refusal && error.pause && !run.hasStarted) {
      return { kind: "paused", pause: Math.min(error.pause * 1000, MAX_PAUSE) };
    }
    throw error;
  } finally {
    signer.free();
  }
}

async function remove(name: string, watch: Watch): Promise<Outcome> {
  const reason = await deleteAccount(await loadNamed(name), watch);
  await erase();
  cached?.file.free();
  cached = undefined;
  return { kind: "done", remark: reason && `only this browser's share was erased, since ${reason}` };
}

/** EIP-191, as `personal_sign` has it. */
function personalMessage(text: string): Message {
  const prefix = `\x19Ethereum Signed Message:\n${encoder.encode(text).length}`;
  return new Message("keccak256", encoder.encode(prefix + text));
}

/** Ethereum adds 27 to the recovery id. */
function toEthereumHex(recoverable: Uint8Array): string {
  const bytes = Array.from(recoverable, (byte, i) => (i === 64 ? byte + 27 : byte));
  return `0x${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}
