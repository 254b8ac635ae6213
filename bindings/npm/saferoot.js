#!/usr/bin/env node
// Starts the native command, which npm installed in a package of its own for this platform.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const path = require("node:path");

const FORWARDED = ["SIGINT", "SIGTERM", "SIGHUP"];
const name = `saferoot-${process.platform}-${process.arch}`;

// Agents take status 2 from a hook as a block, and go on after any other failure.
function fail(cause) {
  console.error(`saferoot: ${cause}`);
  process.exit(process.argv.includes("hook") ? 2 : 1);
}

function nativeFolder() {
  try {
    return path.dirname(require.resolve(`${name}/package.json`));
  } catch {
    fail(`the package ${name} is missing. Install again with optional dependencies, or build saferoot with cargo.`);
  }
}

const folder = nativeFolder();
const program = path.join(folder, "bin", process.platform === "win32" ? "saferoot.exe" : "saferoot");
// The rule that protects the program covers these folders too.
const ownFolders = [process.env.SAFEROOT_PACKAGE, __dirname, folder].filter(Boolean).join(path.delimiter);
const env = { ...process.env, SAFEROOT_PACKAGE: ownFolders };

for (const signal of FORWARDED) {
  process.on(signal, () => child.kill(signal));
}
const child = spawn(program, process.argv.slice(2), { stdio: "inherit", env });
child.on("error", (error) => fail(`${program} cannot be started: ${error.message}`));
child.on("exit", (status, signal) => {
  process.exitCode = status ?? 128 + constants.signals[signal];
  if (FORWARDED.includes(signal)) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
});
