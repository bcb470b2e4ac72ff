// Three clusters in rings: a good image reaches them all, and a bad one stops at one node of the first.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import { kubeconfigFile } from "../../drivers/sandbox/api";
import { SandboxClient } from "../../drivers/sandbox/client";
import { UserError } from "../../engine/domain/errors";
import { quote } from "../../engine/domain/shell";
import { columns } from "../../engine/domain/words";
import { up, variablesOf } from "../../sandbox";
import { createProject, writeStackConfig } from "../../sandbox/project";
import { Referee, type Verdict } from "../../sandbox/referee";
import { type DemoOptions, heading, play } from "./session";
import { Shell } from "./shell";
import { fragileWeb } from "./workloads";

const RINGS = ["dev", "staging", "prod"] as const;
type Ring = (typeof RINGS)[number];

const NODES = 2;
const BAKE = "10s";
const IMAGES = { first: "node-2026-06", good: "node-2026-07", bad: "node-bad" };

interface Scene {
  readonly dir: string;
  readonly project: string;
  readonly shell: Shell;
}

/** Side by side. Unlike `Promise.all`, it fails only once none is still at work. */
async function inEachRing<T>(work: (ring: Ring) => Promise<T>): Promise<T[]> {
  const tasks = RINGS.map(work);
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}

function configure({ dir, project }: Scene, image: string): void {
  const clusterOf = (ring: Ring): object => ({ kubeconfig: kubeconfigFile(join(dir, ring)), context: ring });
  for (const [at, ring] of RINGS.entries()) {
    const earlier = RINGS[at - 1];
    writeStackConfig(project, ring, {
      cloud: "sandbox",
      cluster: clusterOf(ring),
      ...(earlier && { follows: [{ cluster: clusterOf(earlier), bake: BAKE }] }),
      version: { kubelet: "1.34.3", image },
      rollout: { onFailure: "rollback", recoveryTimeout: "10s", leaseDuration: "5s" },
      pools: [{ name: "workers", size: NODES }],
    });
  }
}

async function setUp(scene: Scene): Promise<void> {
  const { dir, project, shell } = scene;
  const kubectl = (ring: Ring, ...args: string[]): Promise<void> =>
    shell.quietly("kubectl", `--kubeconfig=${kubeconfigFile(join(dir, ring))}`, ...args);
  heading(
    `2. Creating a stack with ${NODES} nodes in each. Each follows the one before, with a bake of ${BAKE}`,
  );
  await inEachRing((ring) => kubectl(ring, "config", "rename-context", "sandbox", ring));
  for (const ring of RINGS) await shell.quietly("pulumi", "stack", "init", ring, "--no-select");
  configure(scene, IMAGES.first);
  await shell.quietly("noderoll", "fleet", "up");
  const manifests = fragileWeb(IMAGES.bad).map((manifest) => stringify(manifest));
  writeFileSync(join(project, "workloads.yaml"), manifests.join("---\n"));
  await inEachRing(async (ring) => {
    await kubectl(ring, "apply", "--filename=workloads.yaml");
    await kubectl(ring, "rollout", "status", "--timeout=3m", "deployment/web");
  });
}

/** Its templates, what its groups launch, and its instances. */
function cloudOf(dir: string): Promise<unknown> {
  const cloud = new SandboxClient(dir);
  return Promise.all([cloud.listTemplates(), cloud.listGroups(), cloud.listInstances()]);
}

/** Runs the work under a referee in each cluster, and shows what they saw. */
async function watched(
  { dir }: Scene,
  work: () => Promise<void>,
): Promise<(Verdict & { untouched: boolean })[]> {
  const referees = new Map<Ring, Referee>();
  try {
    await inEachRing(async (ring) => referees.set(ring, await Referee.start(join(dir, ring))));
    const before = await inEachRing((ring) => cloudOf(join(dir, ring)));
    await work();
    const seen = await inEachRing(async (ring) => ({
      ring,
      ...(await (referees.get(ring) as Referee).finish()),
      untouched: isDeepStrictEqual(await cloudOf(join(dir, ring)), before[RINGS.indexOf(ring)]),
    }));
    const rows = seen.map(({ ring, nodesReplaced, peakInstances, untouched, violations }) => [
      ring,
      `${nodesReplaced}`,
      `${peakInstances}`,
      untouched ? "untouched" : "changed",
      violations.join("; ") || "none",
    ]);
    heading("What an independent watcher of each cluster saw");
    console.log(
      columns([
        ["CLUSTER", "NODES REPLACED", "MOST AT ONCE", "TEMPLATES AND GROUPS", "VIOLATIONS"],
        ...rows,
      ]).join("\n"),
    );
    return seen;
  } finally {
    for (const referee of referees.values()) referee.stop();
  }
}

async function tell(dir: string, interrupted: AbortSignal): Promise<string[]> {
  heading(`1. Starting three sandboxes: ${RINGS.join(", ")}`);
  await inEachRing((ring) => up(join(dir, ring), { signal: interrupted }));
  const home = join(dir, RINGS[0]);
  const project = createProject(home, "fleet");
  const shell = new Shell(project, variablesOf(home), interrupted);
  const scene = { dir, project, shell };
  await setUp(scene);

  heading(`3. A good image, ${IMAGES.good}, goes into all three stack files`);
  configure(scene, IMAGES.good);
  await shell.show("noderoll", "fleet", "plan");
  const good = await watched(scene, () => shell.show("noderoll", "fleet", "up", "--wait", "10m"));
  if (good.some(({ nodesReplaced, violations }) => nodesReplaced !== NODES || violations.length > 0))
    throw new UserError(
      `the watchers did not see ${NODES} nodes replaced in each cluster, within every budget`,
    );

  heading(`4. Then ${IMAGES.bad}, on which the web pods crash`);
  configure(scene, IMAGES.bad);
  const [first, ...later] = await watched(scene, () =>
    shell.showExiting(1, "noderoll", "fleet", "up", "--wait", "10m"),
  );
  if (
    !first ||
    first.peakInstances !== NODES + 1 ||
    first.nodesReplaced > 1 ||
    first.violations.length > 0 ||
    later.some((it) => !it.untouched)
  )
    throw new UserError("the watchers did not see the bad image stop at one node of the first cluster");

  heading("5. Where the fleet stands");
  await shell.showExiting(2, "noderoll", "fleet", "status");
  return [
    `cd ${quote(project)}`,
    "$EDITOR Pulumi.*.yaml  # another image",
    "noderoll fleet up --wait 10m",
    "noderoll fleet status",
    `for ring in ${RINGS.join(" ")}; do noderoll sandbox down --dir ${quote(dir)}/$ring; done`,
  ];
}

export function demo(options: DemoOptions): Promise<void> {
  const [first, ...later] = RINGS;
  return play(
    { sandboxes: (dir) => [join(dir, first), ...later.map((ring) => join(dir, ring))], tell },
    options,
  );
}
