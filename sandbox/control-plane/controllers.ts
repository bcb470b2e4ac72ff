import { join } from "node:path";
import type { KubeApi } from "../kube/api";
import type { Child } from "../processes";
import type { Tools } from "../toolchain";
import { succeeds } from "../wait";
import { writeKubeconfig } from "./credentials";
import { untilServing } from "./ports";
import { flags, GO_TUNING, type Site } from "./servers";

const ACCOUNT = "/api/v1/namespaces/default/serviceaccounts/default";

/** The controller manager and the scheduler. They reach the API servers through the balancer. */
export async function startControllers(site: Site, tools: Tools, api: KubeApi): Promise<Child[]> {
  const { ca, serviceAccountKeyFile } = site.credentials;
  const kubeconfig = join(site.layout.data, "controllers.kubeconfig");
  writeKubeconfig(kubeconfig, api.connection);
  const common = {
    kubeconfig,
    "leader-elect": false,
    "secure-port": 0,
    "kube-api-qps": 1000,
    "kube-api-burst": 2000,
  };
  const managerFlags = flags({
    ...common,
    controllers: "*,bootstrap-signer-controller,token-cleaner-controller",
    "service-account-private-key-file": serviceAccountKeyFile,
    "root-ca-file": ca.certFile,
    "cluster-signing-cert-file": ca.certFile,
    "cluster-signing-key-file": ca.keyFile,
    // It creates this folder, by default under /usr, and again whenever it is deleted. Under a file it cannot.
    "flex-volume-plugin-dir": join(ca.certFile, "none"),
    "node-monitor-period": "2s",
    "node-monitor-grace-period": "60s",
    "node-eviction-rate": 10,
    "pvclaimbinder-sync-period": "2s",
  });
  // Its return tells that the controllers are at work, also when they are started again.
  await api.delete(ACCOUNT);
  const { supervisor } = site;
  const scheduler = supervisor.start("scheduler", tools.path("kube-scheduler"), flags(common), GO_TUNING);
  const manager = supervisor.start(
    "controllers",
    tools.path("kube-controller-manager"),
    managerFlags,
    GO_TUNING,
  );
  // No pod is admitted before its service account exists.
  await untilServing("kube-controller-manager", manager, () => succeeds(api.get(ACCOUNT)));
  await untilServing("kube-scheduler", scheduler, async () => true);
  return [scheduler, manager];
}
