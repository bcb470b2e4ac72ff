import { z } from "zod";
import { UserError } from "../../../engine/domain/errors";
import { runCommand } from "../../command";
import { excerpt } from "../../excerpt";
import { authorityOf } from "./kubeconfig";
import type { Access, ExecEntry } from "./kubeconfig";

const answerSchema = z.object({
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.string().nullish(),
    })
    .refine((status) => status.token || (status.clientCertificateData && status.clientKeyData)),
});

function execInfo(exec: ExecEntry, access: Access): object {
  const { cluster } = access;
  const authority = authorityOf(access);
  const clusterInfo = {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] ?? undefined,
    "certificate-authority-data": authority && Buffer.from(authority).toString("base64"),
    "proxy-url": cluster["proxy-url"],
    config: cluster.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension,
  };
  return {
    kind: "ExecCredential",
    apiVersion: exec.apiVersion ?? "client.authentication.k8s.io/v1",
    spec: { interactive: false, cluster: exec.provideClusterInfo ? clusterInfo : undefined },
  };
}

export async function runExecPlugin(
  exec: ExecEntry,
  access: Access,
  timeoutMs: number,
): Promise<z.output<typeof answerSchema>["status"]> {
  const env = {
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value ?? ""])),
    KUBERNETES_EXEC_INFO: JSON.stringify(execInfo(exec, access)),
  };
  const { failure, started, stdout, stderr } = await runCommand(
    [exec.command, ...(exec.args ?? [])],
    env,
    timeoutMs,
  );
  const plugin = `the credential plugin ${exec.command} of ${access.origin}`;
  if (failure) {
    const detail = excerpt(started ? stderr : (exec.installHint ?? "install it, or put it on the PATH"));
    throw new UserError(`${plugin} ${failure}${detail && `: ${detail}`}`);
  }
  try {
    return answerSchema.parse(JSON.parse(stdout)).status;
  } catch {
    // What it printed may hold a token, so it is not repeated.
    throw new UserError(`${plugin} printed no ExecCredential with a token or a client certificate`);
  }
}
