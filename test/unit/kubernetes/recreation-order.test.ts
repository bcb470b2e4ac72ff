import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import { checkQuotas } from "../../../drivers/kubernetes/recreation/admission";
import { webhooksOf } from "../../../drivers/kubernetes/recreation/webhooks";

describe("reads that are refused side by side", () => {
  it("name the same permission, whichever is refused first", async () => {
    for (const slow of [/quotas|mutating/, /ranges|validating/]) {
      const lookup = {
        async list({ resource }: { resource: string }) {
          if (slow.test(resource)) await setImmediate();
          throw new Error(resource);
        },
      } as never;
      await assert.rejects(checkQuotas(lookup, {} as never, {} as never), /resourcequotas/);
      await assert.rejects(webhooksOf(lookup), /mutatingwebhook/);
    }
  });
});
