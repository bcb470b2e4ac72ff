import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { chmod, mkdir, rename, rm } from "node:fs/promises";
import path from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { messageOf, UserError } from "../../engine/domain/errors";
import type { Download } from "./catalog";

const STALL_MS = 60_000;
const PROGRESS_EVERY_MS = 3_000;

type Log = (line: string) => void;

/** Nothing is unpacked or made executable before its checksum has matched. */
export async function installReleases(
  downloads: Download[],
  prefix: string,
  log: Log,
  signal?: AbortSignal,
): Promise<void> {
  await mkdir(path.join(prefix, "bin"), { recursive: true });
  for (const download of downloads) {
    const name = path.posix.basename(download.url);
    const file = path.join(prefix, name);
    const expected = await publishedChecksum(download.checksums, name, signal);
    const actual = await save(download.url, file, log, signal);
    if (actual !== expected) {
      throw new UserError(
        `the checksum of ${download.url} is ${actual}, but ${expected} is published; nothing was installed`,
      );
    }
    if (download.unpackInto) {
      // The one zip file is for macOS, whose tar reads those too.
      const into = path.join(prefix, download.unpackInto);
      await promisify(execFile)("tar", ["-xf", file, "-C", into, "--strip-components=1", "--no-same-owner"], {
        signal,
      });
      await rm(file);
    } else {
      await chmod(file, 0o755);
      await rename(file, path.join(prefix, "bin", name));
    }
  }
}

async function publishedChecksum(url: string, name: string, signal?: AbortSignal): Promise<string> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of get(url, signal)) chunks.push(chunk);
  for (const line of Buffer.concat(chunks).toString().split("\n")) {
    const [, hash, file = name] = /^([0-9a-f]{64})(?:\s+\*?(?:\.\/)?(\S+))?\s*$/.exec(line) ?? [];
    if (hash && file === name) return hash;
  }
  throw new UserError(`${url} has no checksum for ${name}; nothing was installed`);
}

async function save(url: string, file: string, log: Log, signal?: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  let bytes = 0;
  const report = (): void => log(`  ${path.basename(file)}: ${Math.round(bytes / 1e6)} MB`);
  const ticker = setInterval(report, PROGRESS_EVERY_MS);
  async function* measured(): AsyncGenerator<Uint8Array> {
    for await (const chunk of get(url, signal)) {
      hash.update(chunk);
      bytes += chunk.length;
      yield chunk;
    }
  }
  await pipeline(measured, createWriteStream(file)).finally(() => clearInterval(ticker));
  report();
  return hash.digest("hex");
}

async function* get(url: string, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  const stalled = new AbortController();
  const timer = setTimeout(() => stalled.abort(new Error("no data for a minute")), STALL_MS);
  try {
    const response = await fetch(url, {
      signal: AbortSignal.any([stalled.signal, ...(signal ? [signal] : [])]),
    });
    if (!response.ok || !response.body) {
      await response.body?.cancel();
      throw new Error(`HTTP ${response.status}`);
    }
    for await (const chunk of response.body) {
      timer.refresh();
      yield chunk;
    }
  } catch (error) {
    const cause = messageOf((error as Error).cause ?? error);
    throw new UserError(
      `cannot download ${url}: ${cause}; try again, or put micromamba on PATH to install from conda-forge`,
    );
  } finally {
    clearTimeout(timer);
  }
}
