// The allowed fields of what was read for `--kubelet`.
import { z } from "zod";
import { time } from "../../domain/time";
import type * as facts from "../readiness/facts";
import { count, fields, list, MOST_PODS, nameSchema, text } from "./parts";
import type { Filters } from "./parts";

export function readinessSchema(keep: Filters): z.ZodType<facts.Readiness> {
  const name = nameSchema(keep);
  const gates = list(fields<facts.KubeadmKubelet["gates"][number]>({ name, enabled: z.boolean() }));
  const kubelet = fields<facts.KubeletReading>({
    node: name,
    gates: gates.optional(),
    flags: list(text()).optional(),
    cgroupVersion: count.optional(),
  });
  const api = fields<facts.ServerRequests["apis"][number]>({
    apiVersion: text(),
    resource: text(),
    removedIn: count,
  });
  const write = fields<facts.ApiWrite>({
    apiVersion: text(),
    kind: name,
    namespace: name.optional(),
    name,
    manager: text(),
    at: time.optional(),
  });
  const helmObject = fields<facts.HelmObject>({ release: text(), apiVersion: text(), kind: name, name });
  return fields<facts.Readiness>({
    kubelets: list(kubelet),
    kubeletsForbidden: z.boolean(),
    kubeadm: fields<facts.KubeadmKubelet>({ gates, allowsCgroupV1: z.boolean() }).optional(),
    usesIpvs: z.boolean(),
    csiDrivers: list(name).optional(),
    requests: list(fields<facts.ServerRequests>({ startedAt: time.optional(), apis: list(api) })),
    writes: list(write, MOST_PODS),
    helm: list(helmObject, MOST_PODS).optional(),
    unread: list(
      fields<Omit<facts.ReadinessGap, "unquoted">>({
        what: text(),
        needs: text().optional(),
        from: count.optional(),
      }),
    ),
  });
}
