// The background process of a sandbox. Its one argument is `DaemonOptions`, as JSON.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { endpointFile } from "../drivers/sandbox/api";
import { messageOf } from "../engine/domain/errors";
import { Faults } from "./cloud/faults";
import { Fleet } from "./cloud/fleet";
import { serveCloud } from "./cloud/server";
import { ControlPlane } from "./control-plane";
import { withControlPlanePools } from "./control-plane/machines";
import { SimulatedKubelets } from "./kubelet";
import { simulatedMachines } from "./kubelet/machines";
import { layoutOf } from "./layout";
import type { DaemonOptions } from "./lifecycle";
import { isAlive, Supervisor } from "./processes";
import { RealMachines } from "./real-nodes";
import { replicaActions } from "./replica/actions";
import { Storage } from "./storage";

const options = JSON.parse(process.argv[2] ?? "") as DaemonOptions;
const layout = layoutOf(options.dir);
const supervisor = new Supervisor(layout);
const identityFile = join(layout.data, "daemon");

async function start(): Promise<void> {
  const controlPlane = await ControlPlane.start(layout, supervisor, options.kubernetes);
  const { api } = controlPlane;
  const [kubelets, storage] = await Promise.all([SimulatedKubelets.start(api), Storage.start(api)]);
  const isBroken = (version: string): boolean => kubelets.brokenVersions.has(`v${version}`);
  const workers = options.realNodes
    ? await RealMachines.start(controlPlane.site, api, isBroken)
    : simulatedMachines(kubelets);
  const fleet = new Fleet({
    machines: withControlPlanePools(workers, controlPlane, kubelets),
    bootMs: (options.bootSeconds ?? 1) * 1000,
    clusterVersion: () => api.currentVersion(),
  });
  const faults = new Faults({ fleet, kubelets, storage, controlPlane });
  const endpoint = await serveCloud(fleet, faults, replicaActions(fleet, kubelets, controlPlane));
  const draft = join(layout.data, "endpoint");
  writeFileSync(draft, JSON.stringify(endpoint), { mode: 0o600 });
  renameSync(draft, endpointFile(layout.dir));
}

/** False once the folder has been deleted, even if another sandbox has moved in since. */
function ownsFolder(): boolean {
  return existsSync(identityFile) && readFileSync(identityFile, "utf8") === String(process.pid);
}

function isAbandoned(): boolean {
  return options.temporary === true && !isAlive(options.caller);
}

async function stop(exitCode: number): Promise<void> {
  if (ownsFolder()) rmSync(endpointFile(layout.dir), { force: true });
  await supervisor.close();
  if (isAbandoned() && ownsFolder()) rmSync(layout.dir, { recursive: true, force: true });
  process.exit(exitCode);
}

function fail(error: unknown): void {
  console.error(messageOf(error));
  void stop(1);
}

writeFileSync(identityFile, String(process.pid));
setInterval(() => (ownsFolder() && !isAbandoned()) || void stop(0), 1000);
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => void stop(0));
process.on("uncaughtException", (error) => fail(error.stack));
start().catch(fail);
