// Runs that break off slow signing, and never stop it. The server keeps the same rule for itself.

/** Times are in milliseconds. */
export interface Pacing {
  /** Signing runs that did not end well. A later success takes none of them back. */
  unfinished: number;
  /** When the last of them started. Wallets that an earlier release stored have none. */
  unfinishedAt?: number;
}

export const MAX_PAUSE = 600_000;
const FIRST_PAUSE = 1000;
const FREE_RUNS = 3;
/** The count at which the pause reaches its longest. */
const MAX_COUNT = 14;
/** Each such time without an unfinished run takes one off the count. */
const RECOVERY = 3_600_000;

/** How long the next run must wait. */
export function pauseLeft(pacing: Pacing): number {
  if (pacing.unfinished <= FREE_RUNS) return 0;
  const pause = Math.min(FIRST_PAUSE * 2 ** (pacing.unfinished - FREE_RUNS - 1), MAX_PAUSE);
  return Math.max(pause - elapsed(pacing), 0);
}

/** The pacing if a run that starts now does not end well. */
export function withUnfinishedRun(pacing: Pacing): Pacing {
  const left = Math.max(pacing.unfinished - Math.floor(elapsed(pacing) / RECOVERY), 0);
  return { unfinished: Math.min(left + 1, MAX_COUNT), unfinishedAt: Date.now() };
}

/** A clock that was set back must not stretch a pause without end. */
function elapsed({ unfinishedAt = 0 }: Pacing): number {
  return Math.abs(Date.now() - unfinishedAt);
}
