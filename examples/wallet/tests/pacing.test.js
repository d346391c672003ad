// Both sides' rule for runs that break off, under a clock of the test's own.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { pauseLeft, withUnfinishedRun } from "../dist/pacing.js";

const [START, HOUR, DAY] = [1_000_000_000, 3600, 86_400];

/** For each of `gaps`: waits that many seconds, sits out any pause, and breaks off a run. Returns the pauses. */
const sides = {
  browser(gaps, t) {
    let [now, pacing] = [START, { unfinished: 0 }];
    t.mock.method(Date, "now", () => now * 1000);
    return gaps.map((gap) => {
      now += gap;
      const pause = pauseLeft(pacing) / 1000;
      now += pause;
      pacing = withUnfinishedRun(pacing);
      return pause;
    });
  },
  server(gaps) {
    const script = `
import time
from pacing import Pacing
now, pacing, pauses = ${START}, Pacing(), []
time.time = lambda: now
for gap in ${JSON.stringify(gaps)}:
    now += gap
    pauses.append(pacing.pause_left())
    now += pauses[-1]
    pacing = pacing.with_unfinished_run()
print(pauses)`;
    const cwd = fileURLToPath(new URL("../server", import.meta.url));
    return JSON.parse(execFileSync("python", ["-c", script], { cwd }));
  },
};

const atOnce = (runs) => Array(runs).fill(0);

for (const [side, pausesAfter] of Object.entries(sides)) {
  test(`the ${side} doubles its pause, and leaves a cheat 156 runs in a day`, (t) => {
    const pauses = pausesAfter(atOnce(200), t);
    assert.deepEqual(pauses.slice(0, 16), [0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600]);
    let time = 0;
    assert.equal(pauses.filter((pause) => (time += pause) < DAY).length, 156);
  });

  test(`the ${side} forgets one run an hour, and outlives a clock that is set back`, (t) => {
    assert.deepEqual(pausesAfter([...atOnce(6), 2 * HOUR, 0], t).slice(-3), [2, 0, 2]);
    assert.deepEqual(pausesAfter([...atOnce(50), 14 * HOUR, ...atOnce(4)], t).slice(-5), [0, 0, 0, 0, 1]);
    assert.equal(pausesAfter([...atOnce(20), -DAY], t).at(-1), 0);
  });
}
