import { REVISION_LABEL } from "../../domain/marks";
import type { PoolDiff } from "../../domain/pool-diff";
import type { NodeShape } from "..";
import type { Group } from "../../ports/cloud";
import { NodeModel } from "../../preflight/node-model";

/** What the new nodes of each group will be like. */
export function shapesOf(diff: PoolDiff): (groupId: string, live?: Group) => NodeShape {
  const model = new NodeModel(diff);
  return (groupId, live) => {
    const { labels, taints, kubeletVersion, runtime, osImage, architecture, allocatable } = model.shapeOf(
      model.sampleFor(groupId),
      groupId,
    );
    // The model's cloud says which revision each machine has.
    const own = Object.entries(labels).filter(([key]) => key !== REVISION_LABEL);
    // A run gives a node with no revision its pool's name, and a check may name a pool otherwise than its nodes do.
    if (diff.spec.details?.likeToday) own.push([REVISION_LABEL, diff.target.revision]);
    const expected = Object.entries(
      (live?.template.revision === diff.target.revision && live.template.expects) || {},
    );
    return {
      ...{ labels: Object.fromEntries(own), taints, kubeletVersion, runtime, osImage, architecture },
      // A node counts only once it advertises what its template expects.
      allocatable: {
        ...allocatable,
        ...Object.fromEntries(expected.filter(([name, count]) => count > (allocatable[name] ?? 0))),
      },
    };
  };
}
