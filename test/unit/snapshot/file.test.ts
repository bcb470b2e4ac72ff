import assert from "node:assert/strict";
import { lstatSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { mock } from "node:test";
import { gzipSync } from "node:zlib";
import { readInquiry } from "../../../cli/check/question";
import { snapshot } from "../../../cli/snapshot";
import { readSnapshot } from "../../../cli/snapshot/read";
import { writeSnapshot } from "../../../cli/snapshot/write";
import { decode, encode, MOST_BYTES } from "../../../engine/capture/file";
import { planCapture } from "../../../engine/capture/plan";
import { redacted } from "../../../engine/capture/redact";
import { UserError } from "../../../engine/domain/errors";
import { fieldsOf, lost, snapshotFileOf } from "../../support/compatibility/fixtures";
import { captureOf } from "../check/clusters";
import { corpusCapture, withPods } from "./captures";

const small = redacted(captureOf({ apps: [{}] }));
const text = encode(small).toString();
const HEAD = '{"kind":"NoderollSnapshot","format":1,';

// eslint-disable-next-line @typescript-eslint/no-explicit-any
function edited(edit: (tables: any, file: any) => unknown) {
  const file = JSON.parse(text);
  edit(file.snapshot.tables, file);
  return JSON.stringify(file);
}

function refuses(work: Promise<unknown>, cause: RegExp) {
  return assert.rejects(work, (error) => {
    assert.ok(error instanceof UserError, error as Error);
    assert.match(error.message, cause);
    assert.match(error.message, /^\P{Cc}{1,400}$/u);
    return true;
  });
}

describe("a snapshot file", () => {
  let dir: string;
  let file: string;
  beforeEach(() => (file = join((dir = mkdtempSync(join(tmpdir(), "noderoll-snapshot-"))), "a.json")));
  afterEach(() => {
    mock.restoreAll();
    rmSync(dir, { recursive: true });
  });

  it("is read back as it was redacted", async () => {
    const odd = withPods(await corpusCapture(), (_, at) =>
      at === 0 ? { preStopSeconds: Infinity, exitCode: undefined } : {},
    );
    const capture = redacted(odd);
    assert.deepEqual(decode(encode(capture)), capture);
  });

  it("holds what replicas share once, and gives them the same objects", () => {
    const apart = withPods(small, ({ labels, placement }) => structuredClone({ labels, placement }));
    assert.equal(encode(apart).toString().split('"gracePeriodSeconds"').length, 2);
    const [a, b] = decode(encode(apart)).tables.pods;
    assert.ok(a!.labels === b!.labels && a!.placement === b!.placement);
  });

  it("begins with its kind and format, and may be reformatted", () => {
    assert.ok(text.startsWith(HEAD));
    const { kind, format, shared, snapshot } = JSON.parse(text);
    const sorted = JSON.stringify({ format, kind, shared, snapshot }, undefined, 2);
    for (const form of [
      `\ufeff${JSON.stringify(JSON.parse(text), undefined, "\t").replaceAll("\n", "\r\n")}`,
      sorted,
    ])
      assert.deepEqual(decode(Buffer.from(form)), small);
  });

  it("of format 1 is still read, with all that it holds", async () => {
    const { capture, question } = await readInquiry({ snapshot: snapshotFileOf(1) });
    const [plan] = await planCapture(capture, question);
    const codes = plan!.findings.map(({ code }) => code);
    assert.deepEqual(lost(["unmanaged-pods", "budget-never-met", "empty-dir", "running-jobs"], codes), []);
    const [recorded, today] = [readFileSync(snapshotFileOf(1)), encode(capture)].map((it) =>
      fieldsOf(JSON.parse(`${it}`)),
    );
    assert.deepEqual(lost(recorded!, today!), []);
  });

  const refused: [string, string | Buffer, RegExp][] = [
    ["nothing", "\n", /a\.json is empty$/],
    ["half of one", text.slice(0, text.length / 2), /is damaged: its JSON is cut short/],
    ["its first bytes", text.slice(0, 30), /cut short/],
    ["a later format", text.replace('"format":1', '"format":2'), /has format 2, .* upgrade noderoll/],
    ["other JSON", '{"format":1,"pools":[]}', /is not a snapshot: its JSON does not begin with/],
    [
      "kubectl's JSON",
      '{\n  "apiVersion": "v1",\n  "items": []}',
      /not a snapshot: it holds Kubernetes objects/,
    ],
    ["YAML", "apiVersion: v1\nkind: Config\n", /not a snapshot: it holds Kubernetes objects or a kubeconfig/],
    ["text", "\x1b[2Jhello", /not a snapshot: it is not JSON/],
    ["gzip", gzipSync(text), /unpack it first/],
    ["UTF-16", Buffer.from(`\ufeff${text}`, "utf16le"), /must be UTF-8/],
    ["too many values", `${HEAD}"shared":[${"{},".repeat(5e6)}0]}`, /limit of 10 million values/],
    ["a key __proto__", text.replace('"labels":{', '"labels":{"__proto__":"a",'), /has a key __proto__/],
    [
      "that key in escapes",
      text.replace('"labels":{', '"labels":{"\\u005f_proto__":"a",'),
      /labels: is not a label's key/,
    ],
    ["no tables", edited((_, it) => delete it.snapshot.tables), /damaged: tables: /],
    ["a bad index", edited(({ pods }) => (pods[1].labels = 1e6)), /damaged: shared has no item 1000000/],
    [
      "an index of something else",
      edited(({ pods }) => (pods[1].labels = pods[1].common)),
      /pods\[1\]\.labels: /,
    ],
    [
      "a wrong type",
      edited(({ nodes }) => (nodes[2].unschedulable = "no")),
      /tables\.nodes\[2\]\.unschedulable: /,
    ],
    [
      "a name that is none",
      edited(({ pods }) => (pods[0].name = "$(reboot)\n")),
      /name: is not a Kubernetes name/,
    ],
    ["a node twice", edited(({ nodes }) => nodes.push(nodes[0])), /tables\.nodes has n1 twice/],
    [
      "too many nodes",
      edited((it) => (it.nodes = Array(10_001).fill({}))),
      /has 10001 items, and the limit is 10000/,
    ],
    [
      "a billion replicas",
      edited(({ workloads }) => (workloads[0].replicas = 1e9)),
      /wants 1000000000 replicas/,
    ],
    ["a time that is none", edited((_, it) => (it.snapshot.takenAt = 1e300)), /damaged: takenAt: /],
  ];
  for (const [what, content, cause] of refused) {
    it(`is refused for ${what}`, () => {
      writeFileSync(file, content);
      return refuses(readSnapshot(file), cause);
    });
  }

  it("is refused for a folder, a missing file, a device without end, or its size", async () => {
    await refuses(readSnapshot(dir), /is a folder/);
    await refuses(readSnapshot(file), /a\.json cannot be read: no such file or directory$/);
    await refuses(readSnapshot("/dev/zero"), /it is binary/);
    writeFileSync(file, HEAD);
    truncateSync(file, MOST_BYTES + 1);
    await refuses(readSnapshot(file), /is larger than the limit of 200 MB/);
  });

  it("is read from a pipe, up to the limit", async () => {
    const piped = (chunks: Iterable<Buffer>) => {
      mock.getter(process, "stdin", () => Readable.from(chunks) as typeof process.stdin);
      return readSnapshot("-");
    };
    assert.deepEqual(await piped(text.match(/[^]{1,7}/g)!.map((it) => Buffer.from(it))), small);
    const spaces = Buffer.alloc(1e6, " ");
    function* endless() {
      yield Buffer.from(HEAD);
      for (;;) yield spaces;
    }
    await refuses(piped(endless()), /^stdin is larger than the limit/);
  });

  it("gives no control character to whoever prints it", () => {
    const { nodes } = decode(Buffer.from(edited(({ nodes }) => (nodes[0].osImage = "a\x1b[2J\nb")))).tables;
    assert.equal(nodes[0]!.osImage, "a [2J b");
  });

  it("is not written if it could not be read", () => {
    assert.throws(() => encode(withPods(small, () => ({ uid: "same" }))), /tables\.pods has same twice/);
  });

  it("replaces a file, also through a link, and is for its owner alone", async () => {
    const link = join(dir, "link.json");
    writeFileSync(file, "old", { mode: 0o644 });
    symlinkSync(file, link);
    await writeSnapshot(link, Buffer.from(text));
    assert.deepEqual([readFileSync(file, "utf8"), statSync(file).mode & 0o777], [text, 0o600]);
    assert.ok(lstatSync(link).isSymbolicLink());
    assert.deepEqual(readdirSync(dir), ["a.json", "link.json"]);
  });

  it("stays as it was when the cluster cannot be read, and a bad path is told before that", async () => {
    const kubeconfig = join(dir, "absent");
    writeFileSync(file, "old");
    mkdirSync(join(dir, "folder"));
    await refuses(snapshot({ kubeconfig, output: file }), /kubeconfig/);
    await refuses(
      snapshot({ kubeconfig, output: join(dir, "no/a.json") }),
      /a\.json cannot be written: no such file/,
    );
    await refuses(snapshot({ kubeconfig, output: join(dir, "folder") }), /is a folder/);
    assert.deepEqual([readFileSync(file, "utf8"), readdirSync(dir)], ["old", ["a.json", "folder"]]);
  });
});
