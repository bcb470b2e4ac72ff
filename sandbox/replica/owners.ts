// The controllers that Kubernetes does not have. An object of the same kind and name stands for each.
import { randomUUID } from "node:crypto";
import { groupBy } from "../../engine/domain/group-by";
import { pluralOf } from "../../engine/domain/objects";
import type { Pod } from "../../engine/domain/objects";
import { isLive } from "../../engine/preflight/budget-terms";
import { succeeds, until } from "../wait";
import type { Source } from "./source";
import { referenceTo } from "./writer";
import type { OwnerReference, Writer } from "./writer";

/** The parts of a `workloadKey`. */
export function partsOf(key: string): { kind: string; group: string; namespace: string; name: string } {
  const [type = "", namespace = "", ...name] = key.split("/");
  const [kind = "", ...group] = type.split(".");
  return { kind, group: group.join("."), namespace, name: name.join("/") };
}

function definitionOf(kind: string, group: string): Parameters<Writer["create"]>[0] {
  const scale = { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" };
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: {
      name: `${pluralOf(kind)}.${group}`,
      annotations: { "api-approved.kubernetes.io": "unapproved, a stand-in" },
    },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural: pluralOf(kind) },
      versions: [{ name: "v1", served: true, storage: true, schema, subresources: { scale } }],
    },
  };
}

/** Whether a budget has read its owner's replica count in the source. */
function isScaled(pod: Pod, { state }: Source): boolean {
  return state
    .budgetsOf(pod)
    .some(
      (it) =>
        it.failure === undefined && (it.maxUnavailable !== undefined || typeof it.minAvailable === "string"),
    );
}

export class CustomOwners {
  private readonly made = new Map<string, OwnerReference>();

  /** Makes the custom resources whose replica counts budgets need, and all others of those kinds. */
  async create(source: Source, writer: Writer): Promise<void> {
    const { podsByWorkload, budgets } = source.state;
    const keys = new Set([
      ...podsByWorkload.keys(),
      ...[...budgets.values()].flatMap(({ owner }) => owner ?? []),
    ]);
    for (const ofKind of groupBy(keys, (key) => [key.split("/", 1)[0] ?? ""]).values()) {
      const { kind, group } = partsOf(ofKind[0] ?? "");
      if (
        !group.includes(".") ||
        !ofKind.some((key) => podsByWorkload.some(key, (it) => isScaled(it, source)))
      )
        continue;
      // Once the server has taken the definition, its group and kind are fit for a path.
      if (!(await writer.create(definitionOf(kind, group)))) continue;
      const isServed = (): Promise<boolean> =>
        succeeds(writer.api.get(`/apis/${group}/v1/${pluralOf(kind)}`));
      await succeeds(until(`${kind} to be served`, () => writer.signal.aborted || isServed(), 20_000));
      const add = async (key: string): Promise<void> => {
        const { namespace, name } = partsOf(key);
        const spec = { replicas: podsByWorkload.get(key).filter(isLive).length };
        const made = await writer.create({
          apiVersion: `${group}/v1`,
          kind,
          metadata: { namespace, name },
          spec,
        });
        if (made) this.made.set(key, referenceTo(made));
      };
      await Promise.all(ofKind.map(add));
    }
  }

  /** The garbage collector leaves alone what is owned by a version that the server does not have. */
  referenceTo(key: string): OwnerReference {
    const { kind, group, name } = partsOf(key);
    // A kind that could not be listed is named `DaemonSet.apps`, and must stay apart from Kubernetes' own.
    const apiVersion = `${group === "apps" ? "apps.sandbox.noderoll" : group || "apps"}/v0`;
    const reference = this.made.get(key) ?? { apiVersion, kind, name, uid: randomUUID(), controller: true };
    this.made.set(key, reference);
    return reference;
  }
}
