// Shows what the worker reports. Text only ever reaches the page through `textContent`.

import type { Cancel, Command, Outcome, SetupStep, Signed, Wallet, WorkerEvent } from "./events.js";

const worker = new Worker("/worker.js", { type: "module" });
const [problem, remark, waiting, history] = [find("#problem"), find("#remark"), find("#waiting"), find("#history")];
const message = find("#message") as HTMLTextAreaElement;

let shown: Wallet | undefined;
/** The last command, and where the focus was when it was given. */
let pending: { kind: Command["kind"]; from: Element | null };
let currentStep: { name: SetupStep; start: number } | undefined;

find("#create").addEventListener("click", () => {
  send({ kind: "create" });
});

find("#sign-form").addEventListener("submit", (event) => {
  event.preventDefault();
  if (shown) send({ kind: "sign", wallet: shown.name, text: message.value });
});

find("#delete").addEventListener("click", () => {
  if (!shown) return;
  const { name, address = "this wallet" } = shown;
  if (confirm(`Erase both shares? Nobody will be able to sign for ${address} again.`)) {
    send({ kind: "delete", wallet: name });
  }
});

find("#cancel").addEventListener("click", () => {
  worker.postMessage({ kind: "cancel" } satisfies Cancel);
});

offerCopy(find("#copy-address"), find("#address"));

worker.addEventListener("message", ({ data }: MessageEvent<WorkerEvent>) => {
  if (data.kind === "progress") showProgress(data.step, data.detail);
  else if (data.kind === "waiting") showWaiting(data.reason);
  else if (data.kind === "wallet") showWallet(data.wallet);
  else if (data.kind === "stopped") showStopped(data.wallet, data.cause);
  else finish(data);
});

worker.addEventListener("error", () => {
  showProblem("the wallet's code did not load. Reload the page to try again");
});

send({ kind: "open" });

function send(command: Command): void {
  pending = { kind: command.kind, from: document.activeElement };
  problem.hidden = remark.hidden = true;
  setBusy(true);
  worker.postMessage(command);
}

function finish(outcome: Outcome): void {
  const isFocusLost = [document.body, pending.from, find("#cancel")].includes(document.activeElement);
  setBusy(false);
  showWaiting("");
  // A button loses the focus while it is disabled, and may be hidden by now.
  if (isFocusLost && pending.kind !== "open") {
    const places = [pending.from, message, find("#create"), find("#delete")] as (HTMLElement | null)[];
    places.find((place) => place?.offsetParent)?.focus();
  }
  if (outcome.kind === "signed") showSignature(outcome);
  else if (outcome.kind === "failed") showProblem(outcome.cause);
  else if (outcome.remark) {
    remark.textContent = sentence(outcome.remark);
    remark.hidden = false;
  }
}

function setBusy(isBusy: boolean): void {
  for (const id of ["#create", "#sign", "#delete"]) find(id).toggleAttribute("disabled", isBusy);
  find("#sign").textContent = isBusy && pending.kind === "sign" ? "Signing…" : "Sign together";
  find("#create").textContent = isBusy && pending.kind === "create" ? "Creating…" : "Create a wallet";
  find("#parties").classList.toggle("busy", isBusy);
  currentStep = undefined;
  for (const step of document.querySelectorAll<HTMLElement>("#steps li")) {
    step.className = "";
    find(".status", step).textContent = "";
  }
}

function showProgress(name: SetupStep, detail: string): void {
  if (currentStep?.name !== name) {
    if (currentStep) {
      const finished = find(`#step-${currentStep.name}`);
      finished.className = "done";
      find(".status", finished).textContent = `done in ${duration(performance.now() - currentStep.start)}`;
    }
    currentStep = { name, start: performance.now() };
  }
  const step = find(`#step-${name}`);
  step.className = "active";
  find(".status", step).textContent = `${detail}…`;
}

function showWaiting(reason: string): void {
  const text = find("p", waiting);
  if (text.textContent !== `${reason}…`) text.textContent = `${reason}…`;
  const isNew = waiting.hidden && reason;
  waiting.hidden = !reason;
  if (isNew) waiting.scrollIntoView({ block: "nearest" });
}

function showWallet(wallet: Wallet | undefined): void {
  if (wallet?.name !== shown?.name) {
    history.replaceChildren();
    find("#stopped").hidden = remark.hidden = true;
    find("#sign-form").hidden = false;
  }
  shown = wallet;
  find("#opening").hidden = true;
  find("#setup").hidden = wallet !== undefined;
  find("#delete").hidden = wallet === undefined;
  find("#wallet").hidden = wallet?.address === undefined;
  find("#address").textContent = wallet?.address ?? "";
}

function showStopped(wallet: string, cause: string): void {
  if (wallet !== shown?.name) return;
  find("#stopped .cause").textContent = sentence(cause);
  find("#stopped").hidden = false;
  find("#sign-form").hidden = true;
}

function showSignature({ text, signature, milliseconds, bytes }: Signed): void {
  const entry = (find("#signed") as HTMLTemplateElement).content.cloneNode(true) as DocumentFragment;
  find(".text", entry).textContent = text;
  find(".signature", entry).textContent = signature;
  find(".time", entry).textContent = duration(milliseconds);
  find(".bytes", entry).textContent = `${bytes.toLocaleString("en")} bytes`;
  offerCopy(find(".copy", entry), find(".signature", entry));
  history.prepend(entry);
}

function showProblem(cause: string): void {
  const headings = {
    open: "The wallet could not be opened",
    create: "The wallet was not created",
    sign: "The message was not signed",
    delete: "The wallet was not deleted",
  };
  find("strong", problem).textContent = headings[pending.kind];
  find("p", problem).textContent = sentence(cause);
  problem.hidden = false;
  problem.scrollIntoView({ block: "nearest" });
  find("#opening").hidden = true;
}

function sentence(clause: string): string {
  return `${clause.charAt(0).toUpperCase()}${clause.slice(1)}.`;
}

function offerCopy(button: HTMLElement, source: HTMLElement): void {
  const say = (outcome: string) => () => {
    button.textContent = outcome;
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  button.addEventListener("click", () => {
    navigator.clipboard.writeText(source.textContent).then(say("Copied"), say("Not allowed"));
  });
}

function duration(milliseconds: number): string {
  return milliseconds < 1000 ? `${Math.round(milliseconds)} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
}

function find(selector: string, within: ParentNode = document): HTMLElement {
  const element = within.querySelector<HTMLElement>(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return element;
}
