// The sandbox boots any image with any kubelet. To try `bump` on, it releases NAME-YYYY-MM as each month begins.
import type { Catalog, Offer } from "../catalog";

const MONTHS_KEPT = 12;

export function openCatalog(): Catalog {
  return async ({ version: { image = "" } }) => {
    const [, series, current] = /^(.+)-(\d{4}-\d\d)$/.exec(image) ?? [];
    if (!current) return "the sandbox has successors only for an image that is named like node-2026-06";
    const today = new Date();
    const offers = Array.from({ length: MONTHS_KEPT }, (_, ago): Offer => {
      const createdAt = Date.UTC(today.getUTCFullYear(), today.getUTCMonth() - ago);
      const month = new Date(createdAt).toISOString().slice(0, "YYYY-MM".length);
      return { id: month, order: month, name: `${series}-${month}`, image: `${series}-${month}`, createdAt };
    });
    return {
      id: `sandbox ${series}`,
      current: { id: current, order: current, name: image },
      offers,
      installs: true,
    };
  };
}
