// Times the generated card, whose path is the argument, beside XState. Run by ../typescript.py.

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { assign, createActor, createMachine } from "xstate";

const card = await import(pathToFileURL(process.argv[2]));

const TARGET = 20;
const LAPS = 2_000;
const ROUNDS = 25;
const NO_CAP = 10 ** 9;
// Each lap ends where it began. The second also takes the two kinds of failure that are retried.
const REWORK = ["claim", "submit", "reject"];
const TROUBLE = ["admission_failed", "claim", "comment", "submit", "review_failed", "reject"];

// The card as a team on XState would write it: guards, counters, and stop rules as `always`.
const owned = ({ context }) => context.owned;
const counted = (name) => assign({ [name]: ({ context }) => context[name] + 1 });
const always = {
  target: "blocked",
  guard: ({ context: c }) =>
    c.delivery_round - c.loop_hold_round >= c.rework_max_rounds ||
    c.review_retry >= 3 ||
    c.route_misses >= 3 ||
    c.admission_failures >= 5 ||
    c.dispatch_failures >= 3 ||
    c.fault !== "none",
};
const start = card.assign(card.create("card-1", { rework_max_rounds: NO_CAP }));
const peer = createMachine({
  initial: "todo",
  context: { ...card.toDict(start).params, ...card.toDict(start).fields },
  on: { comment: {} },
  states: {
    todo: {
      always,
      on: {
        admission_failed: { guard: owned, actions: counted("admission_failures") },
        claim: { guard: owned, target: "in_progress", actions: assign({ admission_failures: 0 }) },
      },
    },
    in_progress: {
      always,
      on: {
        submit: {
          target: "in_review",
          actions: assign({ dispatch_failures: 0, recoveries: 0, review_retry: 0 }),
        },
      },
    },
    in_review: {
      always,
      on: {
        review_failed: { actions: counted("review_retry") },
        reject: { target: "todo", actions: counted("delivery_round") },
      },
    },
    blocked: {},
  },
});

// Each of these prepares a lap, and returns what runs it and gives the status and the round.
function byFunction(names) {
  const events = names.map((name) => card[name]);
  return () => {
    let state = start;
    for (const event of events) state = event(state);
    return [state.status, state.delivery_round];
  };
}

function byName(names) {
  const events = names.map((name) => ({ name, by: card.EVENTS[name].by }));
  return () => {
    let state = start;
    for (const { name, by } of events) state = card.step(state, name, {}, by);
    return [state.status, state.delivery_round];
  };
}

function byActor(names) {
  const events = names.map((type) => ({ type }));
  return () => {
    const actor = createActor(peer).start();
    for (const event of events) actor.send(event);
    const { value, context } = actor.getSnapshot();
    return [value, context.delivery_round];
  };
}

function cpuTime() {
  const { user, system } = process.cpuUsage();
  return user + system; // microseconds
}

console.log("| lap | through | generated | XState 5 actor | ratio | target | met |");
console.log("|---|---|---|---|---|---|---|");
for (const lap of [REWORK, TROUBLE]) {
  const names = Array.from({ length: LAPS }, () => lap).flat();
  const runs = [byActor, byFunction, byName].map((prepare) => prepare(names));
  const best = runs.map(() => Infinity);
  // They take turns, so that a busy machine slows all of them.
  for (let round = 0; round < ROUNDS; round++) {
    runs.forEach((run, at) => {
      const began = cpuTime();
      const ended = run();
      best[at] = Math.min(best[at], ((cpuTime() - began) * 1e3) / names.length);
      assert.deepEqual(ended, ["todo", LAPS]);
    });
  }
  const [theirs, ...ours] = best;
  const ns = (time) => `${Math.round(time).toLocaleString("en")} ns`;
  ["its function", "`step`"].forEach((through, at) => {
    const ratio = theirs / ours[at];
    const figures = [ns(ours[at]), ns(theirs), `${ratio.toFixed(1)}x`, `${TARGET}x`];
    const cells = [lap.join(", "), through, ...figures, ratio >= TARGET ? "yes" : "NO"];
    console.log(`| ${cells.join(" | ")} |`);
  });
}
