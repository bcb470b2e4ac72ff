// The allowed fields of labels, selectors and scheduling constraints.
import { z } from "zod";
import type * as k8s from "../../domain/objects";
import { amount, count, fields, int32, list, map, nameSchema, shared, text, wordSchema, yes } from "./parts";
import type { Filters } from "./parts";

export const EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"] as const;

interface PlacementSchemas {
  readonly labels: z.ZodType<k8s.Labels>;
  readonly resources: z.ZodType<k8s.Resources>;
  readonly selector: z.ZodType<k8s.Selector>;
  readonly nodeTerms: z.ZodType<k8s.NodeTerms>;
  readonly placement: z.ZodType<k8s.Placement>;
}

export function placementSchemas(keep: Filters): PlacementSchemas {
  const word = wordSchema(keep);
  const namespaces = list(nameSchema(keep));
  const resources = shared(map(text(keep.resource).regex(/^[a-z\d]/i, "is not a resource's name"), amount));
  const bound = z.string().regex(/^[+-]?\d{1,19}$/);
  const selector = list(
    z.union(
      [
        fields<k8s.Requirement>({ key: word, operator: z.enum(["Gt", "Lt"]), values: list(bound.or(word)) }),
        fields<k8s.Requirement>({
          key: word,
          operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
          values: list(word).optional(),
        }),
      ],
      "is not a selector's requirement",
    ),
  );
  const nodeTerms = list(selector);
  const term = {
    topologyKey: word,
    selector,
    namespaces: namespaces.optional(),
    unresolved: fields<NonNullable<k8s.PodTerm["unresolved"]>>({ named: namespaces, selector }).optional(),
  };
  const terms = list(fields<k8s.PodTerm>(term));
  const preferences = fields<k8s.Preferences>({
    nodes: list(fields<k8s.Preferences["nodes"][number]>({ weight: int32, terms: nodeTerms })),
    pods: list(fields<k8s.Preferences["pods"][number]>({ ...term, weight: int32 })),
    spread: list(fields<k8s.Preferences["spread"][number]>({ ...term, maxSkew: count })),
  });
  const spread = fields<k8s.Spread>({
    ...term,
    maxSkew: count,
    minDomains: count,
    honoursAffinity: z.boolean(),
    honoursTaints: z.boolean(),
  });
  const toleration = fields<k8s.Toleration>({
    key: word.optional(),
    // Behind a feature gate, a server also accepts `Gt` and `Lt`.
    operator: z.enum(["Equal", "Exists", "Gt", "Lt"]).optional() as z.ZodType<k8s.Toleration["operator"]>,
    value: word.optional(),
    effect: z.enum(["", ...EFFECTS]).optional(),
  });
  const hostPort = fields<k8s.HostPort>({
    port: count.max(65_535),
    protocol: z.enum(["TCP", "UDP", "SCTP"]).optional(),
    ip: text(keep.address).optional(),
  });
  const placement = fields<k8s.Placement>({
    requests: resources,
    nodeTerms: nodeTerms.optional(),
    tolerations: shared(list(toleration)),
    antiAffinity: terms,
    affinity: terms.optional(),
    spread: list(spread).optional(),
    hostPorts: list(hostPort),
    preferences: preferences.optional(),
    priority: int32.optional(),
    preemptionPolicy: z.literal("Never").optional(),
    uncountedDevices: yes,
    scheduler: word.optional(),
  });
  return { labels: shared(map(word, word)), resources, selector, nodeTerms, placement: shared(placement) };
}
