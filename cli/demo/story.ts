import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { stringify } from "yaml";
import { UserError } from "../../engine/domain/errors";
import { quote } from "../../engine/domain/shell";
import { up, variablesOf } from "../../sandbox";
import { createProject, writeStackConfig } from "../../sandbox/project";
import { describeVerdict, Referee, type Verdict } from "../../sandbox/referee";
import { painterFor } from "../terminal";
import { type DemoOptions, heading, play, type Story } from "./session";
import { Shell } from "./shell";
import { WORKLOADS } from "./workloads";

const STACK = "demo";
const NODES = 6;
const BEFORE = { kubelet: "1.33.4", image: "node-2026-06" };
const AFTER = { kubelet: "1.34.3", image: "node-2026-12" };

function configure(project: string, version: typeof BEFORE): void {
  const rollout = { maxSurge: 2, podMoves: "handover" };
  const pools = [{ name: "workers", size: NODES, zones: ["a", "b"], rollout }];
  writeStackConfig(project, STACK, { cloud: "sandbox", version, pools });
}

async function setUp(project: string, shell: Shell): Promise<void> {
  heading(`2. Creating a pool of ${NODES} nodes on Kubernetes ${BEFORE.kubelet}, in two zones`);
  await shell.quietly("pulumi", "stack", "init", STACK);
  configure(project, BEFORE);
  await shell.quietly("pulumi", "up", "--yes", "--skip-preview");

  heading(
    "3. Starting a web Deployment and a StatefulSet with volumes, each under a budget, and a DaemonSet",
  );
  writeFileSync(
    join(project, "workloads.yaml"),
    WORKLOADS.map((manifest) => stringify(manifest)).join("---\n"),
  );
  await shell.quietly("kubectl", "apply", "--filename=workloads.yaml");
  await shell.quietly(
    "kubectl",
    "rollout",
    "status",
    "--timeout=3m",
    "deployment/web",
    "statefulset/db",
    "daemonset/agent",
  );
  await shell.show("kubectl", "get", "nodes,pdb");
}

async function upgrade(dir: string, project: string, shell: Shell): Promise<Verdict> {
  const paint = painterFor();
  heading(`4. Bumping the version in Pulumi.${STACK}.yaml`);
  configure(project, AFTER);
  for (const key of ["kubelet", "image"] as const) {
    console.log(
      `${paint("red", `-   ${key}: ${BEFORE[key]}`)}\n${paint("green", `+   ${key}: ${AFTER[key]}`)}`,
    );
  }
  await shell.show("pulumi", "preview", "--suppress-outputs");

  heading("5. Rolling it out");
  const referee = await Referee.start(dir);
  try {
    await shell.show("pulumi", "up", "--yes", "--skip-preview");
    return await referee.finish();
  } finally {
    referee.stop();
  }
}

async function tell(dir: string, report: string, interrupted: AbortSignal): Promise<string> {
  heading("1. Starting a sandbox: a real Kubernetes control plane, with simulated machines");
  await up(dir);
  const project = createProject(dir, STACK);
  const shell = new Shell(project, variablesOf(dir), interrupted);
  await setUp(project, shell);
  const verdict = await upgrade(dir, project, shell);

  heading("6. A second run has nothing to do");
  await shell.show("pulumi", "up", "--yes", "--skip-preview", "--expect-no-changes", "--suppress-outputs");
  await shell.show("kubectl", "get", "nodes");

  heading("7. What an independent watcher of the API server saw during the rollout");
  console.log(describeVerdict(verdict).join("\n"));
  if (verdict.violations.length > 0 || verdict.nodesReplaced !== NODES) {
    throw new UserError(`the watcher did not see ${NODES} nodes replaced within every budget`);
  }
  await shell.quietly("noderoll", "report", "--stack", STACK, "--output", report);
  console.log(`\nThe rollout's timeline is in ${report}`);
  return project;
}

export function demo(options: DemoOptions): Promise<void> {
  const story: Story = {
    sandboxes: (dir) => [dir],
    tell: async (dir, interrupted) => [
      `cd ${quote(await tell(dir, resolve(options.report), interrupted))}`,
      `$EDITOR Pulumi.${STACK}.yaml       # another image, size or strategy`,
      `noderoll plan --stack ${STACK}`,
      `pulumi up                      # meanwhile: noderoll status --stack ${STACK} --watch`,
      "noderoll sandbox fault --help  # break something",
      "noderoll sandbox down",
    ],
  };
  return play(story, options);
}
