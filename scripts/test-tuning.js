// Preloaded into every Node.js process of a test run. There are thousands, and few live for more than seconds,
// so each is made to spend less on starting and on preparing for a long life.
"use strict";
const Module = require("node:module");
const path = require("node:path");
const { setInterval } = require("node:timers");
const { setFlagsFromString } = require("node:v8");
const { isMainThread } = require("node:worker_threads");

const program = process.argv[1] ?? "";

function tuneV8() {
  // Other releases have other flags, and complain on stderr.
  if (!process.versions.node.startsWith("22.")) return;
  // The optimizer's thread costs more than its code saves, except for the hottest functions.
  setFlagsFromString("--invocation-count-for-turbofan=20000");
  setFlagsFromString("--no-turbo-inlining");
  // The young generation gets its full size at once, and not after dozens of collections.
  setFlagsFromString("--semi-space-growth-factor=16");
}

function cacheCompiledCode(folder) {
  const host = /pulumi-[\w-]+-nodejs$/.exec(program)?.[0];
  // The provider sets a flag of its own, and code that was compiled under other flags is refused.
  Module.enableCompileCache?.(path.join(folder, host ?? "others"));
  // The cache is written at exit, and Pulumi kills its hosts.
  if (host) setInterval(() => Module.flushCompileCache?.(), 500).unref();
}

function provide(name, exports) {
  const file = path.join(__dirname, "..", "node_modules", name);
  require.cache[file] = Object.assign(new Module(file), { exports, loaded: true });
}

/** Only the checkout's copy of the SDK: the tests of the installed package run theirs as it comes. */
function lightenPulumi() {
  // It loads all of TypeScript in case a closure is serialized. Here that waits for the first use.
  provide(
    "@pulumi/pulumi/typescript-shim.js",
    new Proxy({}, { get: (_, key) => require("typescript")[key] }),
  );
  // It takes a stack trace for each promise, and would map each one to its own sources.
  provide("source-map-support/register.js", {});
}

if (isMainThread) {
  tuneV8();
  if (process.env.NODEROLL_TEST_COMPILE_CACHE) cacheCompiledCode(process.env.NODEROLL_TEST_COMPILE_CACHE);
  if (/pulumi-resource-pulumi-nodejs$|@pulumi.pulumi.cmd.run/.test(program)) lightenPulumi();
}
// Some tests list what a program has loaded.
Reflect.deleteProperty(require.cache, module.filename);
