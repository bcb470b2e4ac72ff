// Labels that say where a node is. Storage drivers and clouds repeat the zone under keys of their own.
import { ZONE_LABEL } from "./marks";
import type { Labels } from "./objects";

export const PLACE_LABEL = /topology|zone/;

/** The labels that the same node would have in another zone. */
export function relocated(labels: Labels, zone: string | undefined): Labels {
  const from = labels[ZONE_LABEL];
  if (zone === undefined || from === zone) return labels;
  return Object.fromEntries(
    Object.entries(labels).map(([key, value]) => [
      key,
      value === from && PLACE_LABEL.test(key) ? zone : value,
    ]),
  );
}
