import type { types } from "@pulumi/kubernetes";
import type { z } from "zod";
import { RESUMES_ELSEWHERE, SAFE_TO_EVICT } from "../../engine/domain/marks";
import type { repairSchema } from "../config/in-cluster";

type Repair = z.output<typeof repairSchema>;

/** The `node` user of the image. */
const USER = 1000;

function podOf(
  { image, hooks, envSecret }: Repair,
  serviceAccountName: string,
): types.input.core.v1.PodTemplateSpec {
  return {
    metadata: {
      labels: { "app.kubernetes.io/name": "noderoll", [RESUMES_ELSEWHERE]: "true" },
      // Without this, a drain of its own node would wait for it to finish, and it for the drain.
      annotations: { [SAFE_TO_EVICT]: "true" },
    },
    spec: {
      serviceAccountName,
      restartPolicy: "Never",
      // Time to finish the calls in flight and release the Lease.
      terminationGracePeriodSeconds: 60,
      nodeSelector: { "kubernetes.io/os": "linux" },
      securityContext: { runAsNonRoot: true, runAsUser: USER, seccompProfile: { type: "RuntimeDefault" } },
      containers: [
        {
          name: "repair",
          image,
          args: ["repair", "--in-cluster", ...(hooks ? [`--${hooks}-hooks`] : [])],
          envFrom: envSecret ? [{ secretRef: { name: envSecret } }] : undefined,
          // No limit: what it needs grows with the cluster.
          resources: { requests: { cpu: "100m", memory: "256Mi" } },
          terminationMessagePolicy: "FallbackToLogsOnError",
          securityContext: {
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ["ALL"] },
          },
        },
      ],
    },
  };
}

export function repairCronJob(repair: Repair, serviceAccountName: string): types.input.batch.v1.CronJobSpec {
  return {
    schedule: repair.schedule,
    concurrencyPolicy: "Forbid",
    successfulJobsHistoryLimit: 1,
    failedJobsHistoryLimit: 3,
    jobTemplate: {
      spec: {
        // A run that fails waits for the next turn. One that is evicted is replaced at once, and carries on.
        backoffLimit: 0,
        podFailurePolicy: {
          rules: [{ action: "Ignore", onPodConditions: [{ type: "DisruptionTarget", status: "True" }] }],
        },
        template: podOf(repair, serviceAccountName),
      },
    },
  };
}
