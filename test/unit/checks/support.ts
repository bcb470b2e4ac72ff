import { checkList } from "../../../components/config/checks";
import { checkReader } from "../../../drivers/checks";
import type { PoolAccess } from "../../../drivers/checks/source";
import { type Baseline, type CheckCall, judge } from "../../../engine/domain/readings";
import type { RolloutCheck } from "../../../engine/domain/settings";

export const CALL: CheckCall = { pool: "workers", revision: "r2", oldNodes: [], newNodes: [] };

/** As a user writes it, and as it comes back from a record. */
export function checkOf(written: object): RolloutCheck {
  return JSON.parse(JSON.stringify(checkList.parse([{ name: "it", ...written }] as never)[0]));
}

export function readerOf(access: Partial<PoolAccess> = {}) {
  const { readCheck, probeCheck } = checkReader({ cluster: {}, cloud: { kind: "sandbox" }, ...access });
  const read = (written: object, call: Partial<CheckCall> = {}, signal?: AbortSignal) => {
    const check = checkOf(written);
    return readCheck(check, { ...CALL, ...call }, check.timeoutMs, signal);
  };
  return {
    read,
    probe: (written: object) => probeCheck(checkOf(written), CALL),
    /** `outcome: text`. */
    async judged(written: object, call: Partial<CheckCall> = {}, baseline?: Baseline) {
      const { outcome, text } = judge(checkOf(written), await read(written, call), baseline);
      return `${outcome}: ${text}`;
    },
  };
}

export function manyNodes(count: number) {
  return Array.from(
    { length: count },
    (_, index) => `ip-10-0-${index >> 8}-${index & 255}.eu-west-1.compute.internal`,
  );
}
