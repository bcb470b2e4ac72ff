import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { kubeconfigFile } from "../drivers/sandbox/api";
import { quote } from "../engine/domain/shell";
import { type Layout, layoutOf } from "./layout";

function pathFile(layout: Layout): string {
  return join(layout.data, "path");
}

/** Makes the folders and programs that `variablesOf` names. */
export function prepareEnvironment(layout: Layout, toolDirs: readonly string[]): void {
  for (const dir of [layout.bin, join(layout.pulumi, "state")]) mkdirSync(dir, { recursive: true });
  symlinkSync(process.execPath, join(layout.bin, "node"));
  const command = [process.execPath, join(__dirname, "..", "cli", "main.js")].map(quote).join(" ");
  writeFileSync(join(layout.bin, "noderoll"), `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  writeFileSync(pathFile(layout), [layout.bin, ...toolDirs].join(delimiter));
}

function ownVariables({ dir, data, pulumi }: Layout): Record<string, string> {
  return {
    NODEROLL_SANDBOX: dir,
    KUBECONFIG: kubeconfigFile(dir),
    KUBECACHEDIR: join(data, "kubectl-cache"),
    ETCDCTL_CACERT: join(data, "etcd-ca.crt"),
    ETCDCTL_CERT: join(data, "etcd.crt"),
    ETCDCTL_KEY: join(data, "etcd.key"),
    NODEROLL_SNAPSHOT_DIR: join(data, "snapshots"),
    PULUMI_HOME: join(pulumi, "home"),
    PULUMI_BACKEND_URL: `file://${join(pulumi, "state")}`,
    // The same in every sandbox, so that a stack's config file outlives the sandbox it was made in.
    PULUMI_CONFIG_PASSPHRASE: "sandbox",
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
  };
}

/** What a child process needs to work against the running sandbox in this folder. */
export function variablesOf(dir: string): Record<string, string> {
  const layout = layoutOf(dir);
  const path = [readFileSync(pathFile(layout), "utf8"), process.env.PATH].filter(Boolean).join(delimiter);
  return { ...ownVariables(layout), PATH: path };
}

/** The same, for a shell to evaluate. */
export function exportLines(dir: string): string[] {
  const layout = layoutOf(dir);
  return [
    ...Object.entries(ownVariables(layout)).map(([name, value]) => `export ${name}=${quote(value)}`),
    `export PATH=${quote(readFileSync(pathFile(layout), "utf8"))}:"$PATH"`,
  ];
}
