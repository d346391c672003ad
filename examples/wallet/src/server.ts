// The channel to the co-signer.

import type { Session } from "/quorate/dist/index.js";

export const [BROWSER, SERVER] = [1, 2];

export interface Account {
  wallet: string;
  token: string;
}

interface Step {
  run: string;
  messages: string[];
  finished: boolean;
}

/** How a caller hears that the server is slow, and gives up on it. */
export interface Watch {
  signal: AbortSignal;
  onSlow: (isSlow: boolean) => void;
}

/** The co-signer's own answer, unlike an error page from something in between. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
    /** How many seconds the server wants before the next run. */
    readonly pause: number | undefined,
  ) {
    super(message);
  }
}

const [NOT_FOUND, GONE] = [404, 410];
const [SLOW_AFTER, TIMEOUT] = [2000, 300_000];

export async function createAccount(watch: Watch): Promise<Account> {
  return (await post("/api/wallets", "", {}, watch)) as Account;
}

/** Returns the server's reason if it had nothing to erase. */
export function deleteAccount({ wallet, token }: Account, watch?: Watch): Promise<string | undefined> {
  return reasonIf(NOT_FOUND, post(`/api/wallets/${wallet}/delete`, token, {}, watch));
}

/** Returns the server's reason if it will never sign for this wallet again. */
export function whyServerStopped({ wallet, token }: Account): Promise<string | undefined> {
  return reasonIf(GONE, post(`/api/wallets/${wallet}/status`, token, {}));
}

async function reasonIf(status: number, answer: Promise<unknown>): Promise<string | undefined> {
  try {
    await answer;
    return undefined;
  } catch (error) {
    if (error instanceof Refusal && error.status === status) return error.message;
    throw error;
  }
}

/**
 * Has the server start its side of `action`, and carries messages until both sides have finished.
 * `onStarted` is awaited before any of the server's messages is checked or answered.
 */
export async function runWithServer<T>(
  { wallet, token }: Account,
  action: "keygen" | "pair" | "sign",
  request: object,
  session: Session<T>,
  watch: Watch,
  onStarted?: () => Promise<void>,
): Promise<{ result: T; bytes: number }> {
  try {
    let bytes = 0;
    let step = (await post(`/api/wallets/${wallet}/${action}`, token, request, watch)) as Step;
    await onStarted?.();
    for (;;) {
      for (const message of step.messages.map(fromBase64)) {
        bytes += message.length;
        session.receive(SERVER, message);
      }
      const outgoing = session.outgoing().map((message) => message.bytes);
      if (step.finished) return { result: session.finish(), bytes };
      if (outgoing.length === 0) throw new Error("the server stopped before the run was over");
      for (const message of outgoing) bytes += message.length;
      const reply = { run: step.run, messages: outgoing.map(toBase64) };
      step = (await post(`/api/wallets/${wallet}/messages`, token, reply, watch)) as Step;
    }
  } finally {
    session.free();
  }
}

async function post(path: string, token: string, body: object, watch?: Watch): Promise<unknown> {
  const timer = setTimeout(() => watch?.onSlow(true), SLOW_AFTER);
  const timeout = AbortSignal.timeout(TIMEOUT);
  let response: Response, text: string;
  try {
    response = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
      signal: watch ? AbortSignal.any([watch.signal, timeout]) : timeout,
    });
    text = await response.text();
  } catch (cause) {
    throw new Error("the server cannot be reached. Check that it is running, and try again", { cause });
  } finally {
    clearTimeout(timer);
    watch?.onSlow(false);
  }
  const answer = parse(text);
  if (response.ok && answer) return answer;
  if (typeof answer?.error === "string") throw new Refusal(answer.error, response.status, answer.pause);
  throw new Error(`something other than the wallet's server answered (HTTP ${response.status}). Try again later`);
}

function parse(text: string): { error?: unknown; pause?: number } | null {
  try {
    return JSON.parse(text) as object | null;
  } catch {
    return null;
  }
}

function toBase64(bytes: Uint8Array): string {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

function fromBase64(text: string): Uint8Array {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}
