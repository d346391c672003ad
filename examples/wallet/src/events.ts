// What the page and its worker tell each other. No secret is among it.

/** `wallet` is the name of the one that the page shows, since another tab may have replaced it. */
export type Command =
  | { kind: "open" }
  | { kind: "create" }
  | { kind: "sign"; wallet: string; text: string }
  | { kind: "delete"; wallet: string };

/** Gives up the command that is running. */
export interface Cancel {
  kind: "cancel";
}

export type SetupStep = "keygen" | "primes" | "pair";

export interface Wallet {
  name: string;
  /** Absent if the share cannot be read. */
  address?: string;
}

export interface Signed {
  text: string;
  signature: string;
  milliseconds: number;
  bytes: number;
}

/** Every command ends in one of these. */
export type Outcome =
  | { kind: "done"; remark?: string }
  | ({ kind: "signed" } & Signed)
  | { kind: "failed"; cause: string };

export type WorkerEvent =
  | Outcome
  | { kind: "progress"; step: SetupStep; detail: string }
  /** An empty `reason` ends the wait. */
  | { kind: "waiting"; reason: string }
  | { kind: "wallet"; wallet: Wallet | undefined }
  | { kind: "stopped"; wallet: string; cause: string };
