// Records what this release has no fixture of yet; see CONTRIBUTING.md. Never record an old one again.
import "../no-credentials";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { FORMAT } from "../../../engine/capture/file/head";
import { ROOT, TestSandbox } from "../sandbox";
import { fileOf, snapshotFileOf, STATES } from "./fixtures";
import { describeInterface } from "./interface";
import { Listener } from "./listener";
import { Scene, SCENES } from "./scenes";
import { recordSnapshotFile } from "./snapshot-file";

async function play(name: keyof typeof SCENES) {
  const [sandbox, listener] = [new TestSandbox(), await new Listener().start()];
  try {
    return await SCENES[name](new Scene(await sandbox.start(), listener));
  } finally {
    listener.stop();
    await sandbox.stop();
  }
}

async function record(file: string, content: () => Promise<string>) {
  if (existsSync(file)) return console.log(`kept ${file}`);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, await content(), { flag: "wx" });
  console.log(`recorded ${file}`);
}

async function main() {
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  for (const name of ["halfway", ...STATES] as const) await record(fileOf(version, name), () => play(name));
  await record(fileOf(version, "interface"), describeInterface);
  await record(snapshotFileOf(FORMAT), recordSnapshotFile);
}

void main();
