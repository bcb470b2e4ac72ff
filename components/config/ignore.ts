// `rollout.ignore` and `rollout.blockOn`, as people write them.
import type { z } from "zod";
import type { RolloutSettings } from "../../engine/domain/settings";
import { either, expected, form, isMapping, listOf, Refusal, section, text } from "../../engine/config/forms";

type Kinds = Readonly<Record<string, readonly string[]>>;

/** Each kind, with kubectl's short names for it. */
const NAMESPACED: Kinds = {
  Pod: ["po"],
  Deployment: ["deploy"],
  StatefulSet: ["sts"],
  DaemonSet: ["ds"],
  ReplicaSet: ["rs"],
  ReplicationController: ["rc"],
  Job: [],
  CronJob: ["cj"],
  PodDisruptionBudget: ["pdb"],
  PersistentVolumeClaim: ["pvc"],
};
const GLOBAL: Kinds = {
  Node: ["no"],
  PersistentVolume: ["pv"],
  Pool: [],
  Instance: [],
  Webhook: [],
  PriorityClass: [],
  AutoScalingGroup: ["asg"],
  InstanceGroupManager: ["mig"],
  Image: [],
  MachineType: [],
  Reservation: [],
  CapacityReservation: [],
  Subnet: [],
};

function kindAmong(kinds: Kinds, typed = ""): string | undefined {
  const word = typed.toLowerCase().replace(/\.(apps|batch|policy)$/, "");
  return Object.keys(kinds).find((kind) =>
    [kind.toLowerCase(), `${kind.toLowerCase()}s`, ...(kinds[kind] ?? [])].includes(word),
  );
}

const OBJECT = "Kind/namespace/name or Kind/name";
const EXAMPLE = "Kind/namespace/name, such as Deployment/shop/cart";

/** Messages write `Deployment shop/cart`, so a space may follow the kind. */
function readObject(value: unknown): string | Refusal {
  if (typeof value !== "string" || /[\p{Cc}\p{Cf}]/u.test(value)) return expected(EXAMPLE, value);
  if (/[*,]/.test(value)) return expected("one object, with no wildcard or list; give each an entry", value);
  const [typed = "", ...names] = value.replace(/^([\w.]+)\s+(?![\s/])/, "$1/").split(/\s*\/\s*/);
  const [first, second] = names;
  const global = kindAmong(GLOBAL, typed);
  const namespaced = kindAmong(NAMESPACED, typed);
  if (!first || names.includes("")) return expected(EXAMPLE, value);
  if (global && !second) return `${global}/${first}`;
  if (namespaced && !second) return expected(`${namespaced}/NAMESPACE/${first}, with its namespace`, value);
  const misplaced = !namespaced && second && kindAmong(NAMESPACED, first);
  if (misplaced) return expected(`${misplaced}/${typed}/${second}, with the kind first`, value);
  if (global === "Node" || global === "Pool") return expected(`${global}/${names.at(-1)}`, value);
  // `shop/cart` lacks its kind, and only the capital tells it from a kind that is not listed above.
  const lacksKind = !second && !/^[A-Z]/.test(typed);
  if (lacksKind || names.length > 2 || /\s/.test(names.join(""))) return expected(EXAMPLE, value);
  return [namespaced ?? typed, ...names].join("/");
}

const code = text({ pattern: /^[a-z0-9]+(-[a-z0-9]+)*$/, is: "a finding's code" });

const entry = section({
  code: code.describe("The finding to ignore."),
  object: form<string, string>({ form: OBJECT, type: "string" }, readObject)
    .optional()
    .describe("Ignore it for this object alone. A workload stands for its pods too."),
  // A folded block of YAML may hold line breaks.
  reason: form<string, string>({ form: "text", type: "string" }, (value) =>
    typeof value === "object" ? expected("text", value) : String(value).replace(/\s+/g, " "),
  )
    .optional()
    .describe("Why. The JSON plan repeats it."),
});

export const ignoreList = listOf(either(isMapping, entry, code), { commas: true });
export const codeList = listOf(code, { commas: true });

/** The newer settings are absent unless they are used, so that no stored spec changes. */
export function findingSettings(
  ignore: z.output<typeof ignoreList> = [],
  blockOn: readonly string[] = [],
): Pick<RolloutSettings, "ignore" | "ignoreEntries" | "blockOn"> {
  const entries = ignore.map((it) => (typeof it === "string" ? { code: it } : it));
  const ignoreEntries = entries.filter(({ object, reason }) => object || reason);
  return {
    ignore: entries.filter((it) => !ignoreEntries.includes(it)).map((it) => it.code),
    ...(ignoreEntries.length > 0 && { ignoreEntries }),
    ...(blockOn.length > 0 && { blockOn }),
  };
}
