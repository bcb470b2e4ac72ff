// Where the rollout will do less than its config seems to ask.
import { groupBy } from "../domain/group-by";
import type { Finding } from "../domain/findings";
import { firstFew } from "../domain/words";
import { countOf } from "../domain/settings";
import { ifAny, listed } from "./phrases";
import { nodesOf, poolFinding } from "./context";
import type { Context } from "./context";

export function skippedFindings({ skipped, held }: Context): Finding[] {
  if (held) return [];
  const machines = skipped.map(({ node, instance, why }) => ({
    kind: node ? "Node" : "Instance",
    name: node?.name ?? instance.id,
    why,
  }));
  const reasons = [...groupBy(machines, ({ why }) => [why])].map(
    ([why, group]) => `${listed("node", group)} (${why})`,
  );
  return ifAny(machines, () => ({
    code: "nodes-skipped",
    severity: "warning",
    message: `this run leaves out ${firstFew(reasons)}`,
    fix: "remove the cause, and a later run takes them",
    objects: machines.map(({ kind, name }) => `${kind}/${name}`),
  }));
}

/** A name is also unknown once its node has been replaced, so this cannot block. */
export function unknownNameFindings(context: Context): Finding[] {
  const { spec, machines, skipped, held } = context;
  if (held || skipped.length === 0) return [];
  const known = new Set(nodesOf(machines).map(({ name }) => name));
  const unknown = (spec.settings.only?.names ?? []).filter((name) => !known.has(name));
  return ifAny(unknown, () =>
    poolFinding(
      context,
      "only-unknown-node",
      "warning",
      `rollout.only names ${firstFew(unknown)}, and the pool has no such node`,
      "correct the name, or remove it if that node has been replaced",
    ),
  );
}

export function unusedSettingFindings(context: Context): Finding[] {
  const { spec, maxSurge, upgraded } = context;
  const { maxUnavailable, onNoCapacity } = spec.settings;
  const isSet = countOf(maxUnavailable, 100, "up") > 0;
  if (!isSet || maxSurge === 0 || onNoCapacity === "drain-first" || upgraded.length === 0) return [];
  return [
    poolFinding(
      context,
      "max-unavailable-unused",
      "warning",
      `rollout.maxUnavailable (${maxUnavailable}) has no effect while there is a surge`,
      "raise rollout.maxSurge to go faster, or set it to 0 to drain first",
    ),
  ];
}
