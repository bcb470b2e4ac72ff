import assert from "node:assert/strict";
import { selectorOf } from "../../../engine/domain/matching";
import type { PoolDiff } from "../../../engine/domain/pool-diff";
import { contextOf } from "../../../engine/preflight/context";
import { fitFindings } from "../../../engine/preflight/fit";
import { movesOf } from "../../../engine/preflight/moves";
import { diffOf, type Case } from "./support";

/** The two cases list the same nodes, each with the other pool's as foreign. */
function findingsAfter(first: Case | undefined, given: Case): string[] {
  const diff = diffOf(given);
  const earlier: PoolDiff[] = first ? [{ ...diffOf(first), state: diff.state }] : [];
  const context = contextOf(diff, earlier);
  return fitFindings(context, movesOf(context)).map(({ code, objects }) => `${code} ${objects[0]}`);
}

describe("preflight: fit after the pools that change first", () => {
  const foreign = { fate: "foreign" } as const;
  const surplus = { fate: "surplus" } as const;
  const stays = { fate: "stays" } as const;
  const big = (name: string, node: string) => ({ name, on: [node], requests: { cpu: 3000 } });

  it("counts on the nodes that an earlier pool adds", () => {
    const removal = { nodes: [surplus, foreign], apps: [big("a", "n1"), big("b", "n2")] };
    assert.deepEqual(findingsAfter(undefined, removal), ["pods-fit-nowhere Deployment/shop/a"]);
    assert.deepEqual(findingsAfter({ nodes: [foreign, stays], sizes: { a: 2 } }, removal), []);
  });

  it("does not count on the nodes that an earlier pool removes", () => {
    const inPlace = { nodes: [{}, foreign], diff: { maxSurge: 0 }, apps: [big("a", "n1")] };
    assert.deepEqual(findingsAfter(undefined, inPlace), []);
    assert.deepEqual(findingsAfter({ nodes: [foreign, surplus] }, inPlace), [
      "no-spare-room Deployment/shop/a",
    ]);
  });

  it("leaves the room to an earlier pool's pods, and does not report those", () => {
    const apps = [big("a", "n1"), big("b", "n2"), { ...big("c", "n2"), requests: { cpu: 9000 } }];
    assert.deepEqual(
      findingsAfter({ nodes: [foreign, surplus, foreign] }, { nodes: [surplus, foreign, foreign], apps }),
      ["pods-fit-nowhere Deployment/shop/a"],
    );
  });

  it("puts an earlier pool's pods on nodes that stay, where those have room", () => {
    const app = (name: string, node: string, cpu: number) => ({ name, on: [node], requests: { cpu } });
    const apps = [app("a", "n1", 2000), app("b", "n2", 1500), app("c", "n3", 1500)];
    const noSurge = { nodes: [{}, foreign, foreign], diff: { maxSurge: 0 }, apps };
    assert.deepEqual(findingsAfter({ nodes: [foreign, surplus, foreign] }, noSurge), [
      "no-spare-room Deployment/shop/a",
    ]);
  });

  it("moves again the pods that had only this pool to go to", () => {
    const labels = { disk: "ssd" };
    const apps = [{ ...big("b", "n2"), nodeTerms: [selectorOf(labels)] }];
    assert.deepEqual(findingsAfter({ nodes: [foreign, surplus] }, { nodes: [{ labels }, foreign], apps }), [
      "pods-fit-nowhere Deployment/shop/b",
    ]);
  });
});
