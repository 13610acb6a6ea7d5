// Runs a generated TypeScript module for node_adapter.py: a line of JSON in, a line of JSON out.
// Usage: node driver.mjs MACHINE.ts

import { readFileSync } from "node:fs";
import { stripTypeScriptTypes } from "node:module";
import { createInterface } from "node:readline";

function sendReply(message) {
  const text = JSON.stringify(message);
  process.stdout.write(text + "\n");
  return text.length;
}

globalThis.console = new console.Console(process.stderr); // standard output is for replies

// Above this length of a reply, the state is sent only on request: long runs seldom compare it.
const MAX_EAGER_LENGTH = 4000;

let m, state;
let isStateLarge = false;

const methods = {
  create: (runId, params) => m.create(runId, params),
  readState: () => state,
  restore(stored) {
    const loaded = m.fromDict(stored);
    // Sums over open tickets are not stored, so no comparison of stored forms sees them.
    const stale = Object.keys(loaded).find((key) => typeof loaded[key] === "number" && loaded[key] !== state[key]);
    if (stale && JSON.stringify(m.toDict(state)) === JSON.stringify(stored)) {
      throw new Error(`${stale} is ${loaded[stale]} after loading, but was ${state[stale]}`);
    }
    return loaded;
  },
  send(event, args, by) {
    // States share structure, so check that a step does not modify its input.
    if (state.seq % 2) m.step(state, event, args, by);
    return m.step(state, event, args, by);
  },
};

// These requests have no reply.
const checkpoints = [];
const notifications = {
  saveCheckpoint: (index) => (checkpoints[index] = state),
  loadCheckpoint: (index) => (state = checkpoints[index]),
};

const observeState = () => ({
  enabled: m.enabled(state),
  alarms: m.armedAlarms(state),
  withdrawn: Object.keys(m.EFFECTS).filter((name) => m.isWithdrawn(state, name)),
  cancelled: Object.keys(m.CHILD_EFFECTS ?? {}).filter((name) => m.shouldCancelChildren(state, name)),
});

// The digest does not cover the names of defines, so a name that the module refuses is omitted.
function getValues(names) {
  const results = m.getJsonValue ? names.map((name) => [name, tryCall(() => m.getJsonValue(state, name))]) : [];
  return Object.fromEntries(results.filter(([, x]) => !x.code).map(([name, x]) => [name, x.error ?? x.value]));
}

function tryCall(action) {
  try {
    return { value: action() };
  } catch (error) {
    if (m.Refused && error instanceof m.Refused) return { code: error.code, message: error.message };
    return { error: String(error) };
  }
}

try {
  // Not imported by its path: a package.json above it may say that it is not an ES module.
  const code = stripTypeScriptTypes(readFileSync(process.argv[2], "utf8"));
  m = await import(`data:text/javascript;base64,${Buffer.from(code).toBase64()}`);
  sendReply({ tables: { ...m } }); // JSON omits the functions
} catch (error) {
  sendReply({ error: error.message });
}

createInterface({ input: process.stdin }).on("line", (line) => {
  const [method, ...args] = JSON.parse(line);
  if (method in notifications) return notifications[method](...args);
  const call = tryCall(() => (method === "getValues" ? getValues(...args) : void (state = methods[method](...args))));
  if (isStateLarge && method !== "readState") {
    sendReply({ call });
  } else {
    const length = sendReply({ call, read: tryCall(() => m.toDict(state)), observe: tryCall(observeState) });
    isStateLarge = length > MAX_EAGER_LENGTH;
  }
});
