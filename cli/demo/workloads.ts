function workload(
  kind: string,
  name: string,
  spec: object,
  container: object = {},
  annotations?: object,
): object {
  const labels = { app: name };
  const containers = [{ name, image: `${name}:1`, ...container }];
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name },
    spec: {
      ...spec,
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations }, spec: { containers } },
    },
  };
}

function budget(name: string, limit: object): object {
  return {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name },
    spec: { ...limit, selector: { matchLabels: { app: name } } },
  };
}

const disk = {
  metadata: { name: "data" },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
};

export const WORKLOADS = [
  workload("Deployment", "web", { replicas: 12 }),
  budget("web", { minAvailable: 10 }),
  workload(
    "StatefulSet",
    "db",
    { replicas: 3, serviceName: "db", podManagementPolicy: "Parallel", volumeClaimTemplates: [disk] },
    { volumeMounts: [{ name: "data", mountPath: "/data" }] },
  ),
  budget("db", { maxUnavailable: 1 }),
  workload("DaemonSet", "agent", {}),
];

/** Its pods crash on nodes of this image. */
export function fragileWeb(image: string): object[] {
  return [
    workload("Deployment", "web", { replicas: 4 }, {}, { "sandbox.noderoll/fails-on-image": image }),
    budget("web", { maxUnavailable: 1 }),
  ];
}
