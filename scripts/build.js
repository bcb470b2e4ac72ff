// Transpiles the source to dist/. Run as a script, it adds the type declarations that the package ships.
// Types are checked by `npm test`, not here.
"use strict";
const { spawnSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");

// esbuild exports through getters, which cost the planner a tenth of its time. With no import cycle, values do.
const PLAIN_EXPORTS =
  'module.exports = Object.defineProperty({ ...module.exports }, "__esModule", { value: true });\n';

// Pulumi loads it for every preview, and as one file it loads in half the time.
const PROVIDER = path.join("providers", "index.ts");

function filesIn(root, entry) {
  const stats = fs.statSync(path.join(root, entry), { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats ? [entry] : [];
  return fs.readdirSync(path.join(root, entry)).flatMap((name) => filesIn(root, path.join(entry, name)));
}

function sourcesOf(root) {
  const { include } = JSON.parse(fs.readFileSync(path.join(root, "tsconfig.json"), "utf8"));
  return include.flatMap((entry) => filesIn(root, entry)).filter((name) => /(?<!\.d)\.ts$/.test(name));
}

function fingerprint(root, sources) {
  const hash = createHash("sha256");
  for (const name of [...sources, "tsconfig.json", "package-lock.json", "scripts/build.js"]) {
    const stats = fs.statSync(path.join(root, name), { throwIfNoEntry: false });
    hash.update(`${name} ${stats?.size} ${stats?.mtimeMs}\n`);
  }
  return hash.digest("hex");
}

const read = (file) => (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : undefined);

/** By rename, so that a second build, or a program that is running from dist/, never sees half a file. */
function write(file, text) {
  if (read(file) === text) return;
  fs.mkdirSync(path.dirname(file), { recursive: true });
  const draft = `${file}.${process.pid}.tmp`;
  fs.writeFileSync(draft, text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  fs.renameSync(draft, file);
}

function transpile(root, entryPoints, options) {
  return require("esbuild").buildSync({
    absWorkingDir: root,
    entryPoints,
    outbase: ".",
    outdir: "dist",
    format: "cjs",
    platform: "node",
    target: "node20",
    logLevel: "silent",
    write: false,
    ...options,
  }).outputFiles;
}

function buildIfStale(root) {
  const sources = sourcesOf(root);
  const stamp = path.join(root, "dist", ".built");
  const current = fingerprint(root, sources);
  if (read(stamp) === current) return;

  const outputFiles = [
    ...transpile(
      root,
      sources.filter((name) => name !== PROVIDER),
    ),
    ...transpile(
      root,
      sources.filter((name) => name === PROVIDER),
      { bundle: true, packages: "external" },
    ),
  ];
  const engine = path.join(root, "dist", "engine", path.sep);
  for (const output of outputFiles)
    write(output.path, output.path.startsWith(engine) ? output.text + PLAIN_EXPORTS : output.text);
  for (const name of filesIn(root, "dist")) {
    const stem = /^dist.(.*?)\.(js|d\.ts)$/.exec(name)?.[1];
    if (stem && !sources.includes(`${stem}.ts`)) fs.rmSync(path.join(root, name), { force: true });
  }
  write(stamp, current);
}

if (require.main === module) {
  const root = path.dirname(__dirname);
  buildIfStale(root);
  const tsc = [require.resolve("typescript/bin/tsc"), "--emitDeclarationOnly", "--noCheck"];
  process.exitCode = spawnSync(process.execPath, tsc, { cwd: root, stdio: ["ignore", 2, 2] }).status ?? 1;
}

module.exports = { buildIfStale, filesIn };
