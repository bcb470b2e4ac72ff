import assert from "node:assert/strict";
import { fleetPlanOf, planExitCode, type StackPlan } from "../../../cli/fleet/plan-document";
import { fleetPlanMarkdown, fleetPlanText } from "../../../cli/fleet/plan-text";
import { planDocument } from "../../../cli/plan/document";
import { MOST_BYTES } from "../../../cli/plan/markdown";
import { plain } from "../../../cli/terminal";
import { HOUR } from "../../../engine/domain/settings";
import { isoTime } from "../../../engine/domain/time";
import type { PoolPlan } from "../../../engine/report/pool-plan";
import { blockedPlan, finding, NEW, samplePlan, times } from "./samples";

describe("a fleet", () => {
  describe("is planned", () => {
    const stackOf = (stack: string, ring: number, ...pools: PoolPlan[]): StackPlan => ({
      stack,
      ring,
      follows: ring > 1 ? ["dev"] : [],
      plan: planDocument({ stack, pools, removedPools: [] }),
    });
    const waiting = (reason: string, pool = "workers") =>
      samplePlan(
        {
          pool,
          verdict: "held",
          waiting: { revision: "bbbb", tuple: NEW, reason, until: isoTime(HOUR) },
        },
        0,
        0,
      );
    const skipping = samplePlan({
      findings: [
        finding({ code: "follows-skipped", severity: "warning", message: "it does not wait for dev" }),
      ],
    });

    it("with blocked stacks first, each wait and its end, and each wait that is skipped", () => {
      const stacks = [
        stackOf("dev", 1, samplePlan()),
        stackOf("staging", 2, waiting("dev must run it first")),
        stackOf("urgent", 2, skipping),
        { stack: "lost", ring: 2, follows: ["dev"], error: "<b>@team</b> | refused" },
        stackOf("prod", 3, blockedPlan()),
      ];
      const plan = fleetPlanOf(stacks, []);
      const [text, markdown] = [fleetPlanText(plan, plain), fleetPlanMarkdown(plan)];
      assert.deepEqual(markdown.match(/(?<=^\| \d \| `)[a-z]+(?=`)/gm), [
        "prod",
        "lost",
        "urgent",
        "dev",
        "staging",
      ]);
      assert.doesNotMatch(markdown, /<b>@team/);
      assert.match(
        text,
        /^5 stacks in 3 rings: 1 blocked, 1 not planned, 2 to roll, 1 waiting, 1 skipping the wait/,
      );
      assert.match(
        text,
        /staging +dev +Wait.* kubelet 1.33.4 -> 1.34.3.*: dev must run it first, until 1970-01-01T01:00/,
      );
      assert.match(text, /urgent +dev .*ahead of its ring +it does not wait for dev/);
      const codes = [stacks, stacks.slice(4), stacks.slice(0, 3)].map((it) =>
        planExitCode(fleetPlanOf(it, [])),
      );
      assert.deepEqual(codes, [1, 2, 0]);
    });

    it("in one comment, with a row for each of 50 stacks however much they have to say", () => {
      const large = samplePlan({}, 200, 100);
      const waits = times(4, (at) => waiting(`${at} ${"é*".repeat(300)}`, `pool-${at}`));
      const stacks = times(49, (at) => stackOf(`stack-${at}`, 2, large, ...waits));
      const markdown = fleetPlanMarkdown(fleetPlanOf([...stacks, stackOf("last", 3, blockedPlan())], []));
      assert.ok(Buffer.byteLength(markdown) <= MOST_BYTES);
      assert.equal(markdown.match(/^\| \d \| `(stack-\d+|last)`/gm)?.length, 50);
      assert.match(
        markdown,
        /^<details><summary><b>last<\/b>: Blocked[^]*raise its `maxUnavailable`[^]*do not fit/m,
      );
    });
  });
});
