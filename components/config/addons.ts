// The add-ons that an upgrade disturbs, and what each type is unless it says otherwise.
import { z } from "zod";
import { type Amount, MINUTE } from "../../engine/domain/settings";
import { amount, duration, either, flag, listOf, oneOf, section, text } from "../../engine/config/forms";

const MOST_ADDONS = 50;
const TYPES = ["dns", "metrics-server", "ingress", "networking"] as const;

export interface Addon {
  readonly kind: "Deployment" | "DaemonSet";
  readonly namespace: string;
  readonly name: string;
  readonly maxUnavailable: Amount;
  readonly maxSurge?: Amount;
  readonly image?: string;
  readonly container?: string;
  readonly budget?: boolean;
  readonly timeoutMs: number;
}

const DEFAULTS: Record<(typeof TYPES)[number], Omit<Addon, "timeoutMs">> = {
  dns: { kind: "Deployment", namespace: "kube-system", name: "coredns", maxUnavailable: 1, maxSurge: "25%" },
  "metrics-server": {
    kind: "Deployment",
    namespace: "kube-system",
    name: "metrics-server",
    maxUnavailable: "25%",
    maxSurge: "25%",
  },
  ingress: {
    kind: "Deployment",
    namespace: "ingress-nginx",
    name: "ingress-nginx-controller",
    maxUnavailable: 1,
  },
  networking: { kind: "DaemonSet", namespace: "kube-system", name: "", maxUnavailable: 1 },
};

export const objectName = text({
  pattern: /^[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?$/,
  is: "a Kubernetes name",
});
export const imageName = text({ pattern: /^[\w][\w.:/@-]*$/, is: "a container image" });

const pods = amount.refine((value) => !String(value).includes("."), "must be a whole percent").optional();
const type = oneOf(TYPES);

const fields = section({
  type: type.describe("Chooses the defaults of the other keys; see [Add-ons](workloads.md#add-ons)."),
  kind: oneOf(["Deployment", "DaemonSet"]).optional().describe("What runs it."),
  namespace: objectName.optional().describe("Where it runs."),
  name: objectName.optional().describe("Of its Deployment or DaemonSet. Required for networking."),
  maxUnavailable: pods.describe("Pods that may be down while it updates."),
  maxSurge: pods.describe("Extra pods while it updates."),
  image: imageName.optional().describe("Set once the pools have rolled. Left out: it keeps its own."),
  container: objectName.optional().describe("The one that gets `image`, where there are several."),
  budget: flag.optional().describe("For dns: adds a PodDisruptionBudget that lets one pod go at a time."),
  timeout: duration({ atLeast: "1s" })
    .optional()
    .describe("How long to wait for it to be ready. Left out: 10m."),
});

type Fields = z.output<typeof fields>;

function resolve({ type, timeout = 10 * MINUTE, ...given }: Fields, { issues }: z.RefinementCtx): Addon {
  const defaults = DEFAULTS[type];
  const addon = { ...defaults, ...given, timeoutMs: timeout };
  // A DaemonSet either surges or takes pods down, never both.
  if (addon.kind === "DaemonSet") {
    addon.maxSurge = given.maxSurge;
    addon.maxUnavailable = given.maxUnavailable ?? (given.maxSurge ? 0 : defaults.maxUnavailable);
  }

  const refuse = (key: string, message: string): void =>
    void issues.push({ code: "custom", path: [key], message, input: given });
  if (!addon.name)
    refuse("name", "is required for networking, such as aws-node, calico-node, cilium or kube-proxy");
  if (addon.budget && type !== "dns") refuse("budget", "is only for dns");
  if (addon.container && !addon.image) refuse("container", "has no use without image");
  if (addon.kind === "DaemonSet" && addon.maxSurge && addon.maxUnavailable) {
    refuse("maxSurge", "needs maxUnavailable 0 on a DaemonSet");
  }
  if (addon.maxUnavailable === 0 && !addon.maxSurge)
    refuse("maxUnavailable", "is 0, so maxSurge must be 1 or more");
  return addon;
}

/** An add-on that takes every default can be written as its type alone. */
export const addons = listOf(
  either(
    (value) => typeof value === "string",
    type.transform((type): Fields => ({ type })),
    fields,
  ).transform(resolve),
  { max: MOST_ADDONS, commas: true, unique: ({ kind, namespace, name }) => `${kind} ${namespace}/${name}` },
);
