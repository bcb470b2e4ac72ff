// A plan's first line, which stands by itself.
import { counted, firstFew } from "../../domain/words";
import { type ManagedPlan, partPhrase } from "../managed-plan";
import { isDowngrade } from "./changes";
import type { Placed } from "./clusters";
import { estimate, isUnplanned } from "./phrases";
import type { Summary } from "./summary";

export interface Headline {
  readonly words: string;
  /** `good` is for a rollout that finishes and takes nothing down. */
  readonly tone: "good" | "caution" | "held" | "stops" | "blocked";
  /** The whole plan in a few sentences, to follow the words. */
  readonly gist: string;
}

export function poolsPhrase(names: readonly string[]): string {
  return `${names.length === 1 ? "pool" : "pools"} ${firstFew(names)}`;
}

function labelsOf(pools: readonly Placed[], test: (plan: Placed["plan"]) => boolean): string[] {
  return pools.filter(({ plan }) => test(plan)).map(({ label }) => label);
}

function managedPhrases({ managed }: Summary, test: (plan: ManagedPlan) => boolean): string[] {
  return managed.filter(test).map(partPhrase);
}

function isUnplannedPart({ findings }: ManagedPlan): boolean {
  return findings.some(({ code }) => code === "not-planned");
}

function downgraded({ pools }: Summary): string[] {
  return labelsOf(pools, (plan) => plan.verdict !== "held" && isDowngrade(plan));
}

function unplanned({ pools, unplannedRemovals }: Summary): string[] {
  return [...labelsOf(pools, isUnplanned), ...unplannedRemovals];
}

/** A check whose credentials could not read budgets, say. */
function lacksAccess({ notChecked }: Summary): boolean {
  return notChecked.some(({ code, ignored }) => code === "access-unchecked" && !ignored);
}

function waitsForWindow({ verdict, findings }: Placed["plan"] | ManagedPlan): boolean {
  return verdict === "ready" && findings.some(({ code }) => code === "window-closed");
}

function partsAndPools(
  summary: Summary,
  isPart: (plan: ManagedPlan) => boolean,
  isPool: (plan: Placed["plan"]) => boolean,
): string[] {
  const pools = labelsOf(summary.pools, isPool);
  return [...managedPhrases(summary, isPart), ...(pools.length > 0 ? [poolsPhrase(pools)] : [])];
}

function outsideWindow(summary: Summary): string[] {
  return partsAndPools(summary, waitsForWindow, waitsForWindow);
}

function skipsRings({ pools, managed }: Summary): boolean {
  return [...pools.map(({ plan }) => plan), ...managed].some(({ findings }) =>
    findings.some(({ code }) => code === "follows-skipped"),
  );
}

function waitsForRing({ findings }: ManagedPlan): boolean {
  return findings.some(({ code }) => code === "follows-control-plane");
}

function verdictOf(summary: Summary): Omit<Headline, "gist"> {
  const { verdict, stalls, downtime } = summary;
  if (verdict === "blocked") return { words: "Blocked", tone: "blocked" };
  const waits = summary.pools.some(({ plan }) => plan.waiting) || summary.managed.some(waitsForRing);
  if (verdict !== "ready" && waits) return { words: "Waits for an earlier ring", tone: "held" };
  if (verdict === "held") return { words: "Held", tone: "held" };
  if (verdict === "no-change") return { words: "No change", tone: "good" };
  if (stalls.length > 0) return { words: "The rollout will stop", tone: "stops" };
  if (downtime.some(({ possible }) => !possible)) return { words: "Rolls with downtime", tone: "caution" };
  if (downtime.length > 0) return { words: "May roll with downtime", tone: "caution" };
  if (skipsRings(summary)) return { words: "Rolls ahead of its ring", tone: "caution" };
  if (waits) return { words: "Waits in part for an earlier ring", tone: "caution" };
  if (outsideWindow(summary).length > 0) return { words: "Waits for a window", tone: "caution" };
  if (unplanned(summary).length > 0 || lacksAccess(summary) || summary.managed.some(isUnplannedPart))
    return { words: "Not fully planned", tone: "caution" };
  if (downgraded(summary).length > 0) return { words: "Rolls to an older version", tone: "caution" };
  return { words: "Ready to roll", tone: "good" };
}

function workSentence(summary: Summary): string {
  const { verdict, pools, stalls, seconds, findings } = summary;
  const clusters = [...new Set(pools.flatMap(({ plan }) => plan.clusterName ?? []))];
  const cluster = clusters.length > 0 && `cluster${clusters.length > 1 ? "s" : ""} ${firstFew(clusters)}`;
  const where = cluster ? ` of ${cluster}` : "";
  if (verdict === "blocked") {
    const blockers = counted(findings.filter(({ severity }) => severity === "blocker").length, "blocker");
    const blocked = labelsOf(pools, (it) => it.verdict === "blocked");
    const places = [
      ...managedPhrases(summary, (it) => it.verdict === "blocked"),
      ...(blocked.length > 0 ? [poolsPhrase(blocked) + where] : []),
    ];
    return `${blockers} to fix in ${places.join(" and ")}.`;
  }
  if (stalls.length > 0) return `It cannot finish ${poolsPhrase(stalls.map(({ pool }) => pool))}${where}.`;
  const draining = pools.filter(({ plan }) => plan.verdict === "ready" && plan.nodes.length > 0);
  const nodes = draining.reduce((sum, { plan }) => sum + plan.nodes.length, 0);
  const isWhole = unplanned(summary).length === 0;
  const awaitsJobs = draining.some(({ plan }) => plan.guesses?.some(({ step }) => step === "run-once"));
  const time = `${isWhole ? "about" : "at least"} ${estimate(seconds)}${awaitsJobs ? ", or less if run-once pods end early" : ""}`;
  if (nodes > 0) {
    return `${counted(nodes, "node")} to drain in ${counted(draining.length, "pool")}${where}${seconds ? `, in ${time}` : ""}.`;
  }
  if (!isWhole) return cluster ? `In ${cluster}.` : "";
  return `No node${where} is drained${seconds ? `; done in ${time}` : ""}.`;
}

function harmSentences(summary: Summary): (string | false)[] {
  const { verdict, downtime, workloads, stalls } = summary;
  const certain = downtime.filter(({ possible }) => !possible);
  const possible = downtime.length - certain.length;
  const down = certain.filter(({ lost }) => !lost);
  const lost = certain.length - down.length;
  const timed = down.filter(({ seconds }) => seconds !== undefined);
  const longest = timed[0]?.seconds;
  const verb = verdict === "blocked" ? "would go" : down.length === 1 ? "goes" : "go";
  const share = timed.length < down.length ? ` ${timed.length} of them` : "";
  const time =
    longest === undefined ? "" : `,${share} for ${timed.length > 1 ? "up to" : "about"} ${estimate(longest)}`;
  const isCertain =
    verdict === "ready" && stalls.length + unplanned(summary).length === 0 && !lacksAccess(summary);
  return [
    down.length > 0 && `${counted(down.length, "workload")} ${verb} down${time}.`,
    lost > 0 && `${counted(lost, "pod")} ${lost === 1 ? "is" : "are"} deleted for good.`,
    possible > 0 && `${counted(possible, "workload")} may go down, if the shrink takes other nodes.`,
    isCertain &&
      workloads.length > 0 &&
      downtime.length === 0 &&
      `Every ${workloads.some((it) => it.servesNothing) ? "long-running " : ""}workload keeps a Ready replica.`,
  ];
}

export function headlineOf(summary: Summary): Headline {
  const about = (words: string, names: readonly string[]): string | false =>
    names.length > 0 && `${words} ${poolsPhrase(names)}.`;
  const removed = [...labelsOf(summary.pools, (it) => it.removed === true), ...summary.unplannedRemovals];
  const updated = managedPhrases(summary, (it) => it.verdict === "ready" && !isUnplannedPart(it));
  const waiting = outsideWindow(summary);
  const behindRings = partsAndPools(summary, waitsForRing, (it) => it.waiting !== undefined);
  const sentences = [
    workSentence(summary),
    updated.length > 0 &&
      `${summary.verdict === "blocked" ? "Would update" : "Updates"} ${updated.join(" and ")}.`,
    waiting.length > 0 && `No maintenance window is open now for ${waiting.join(" and ")}.`,
    skipsRings(summary) && "SKIPS the wait for earlier rings.",
    lacksAccess(summary) && "Part of the cluster could not be read, and may hold a blocker.",
    about("DOWNGRADE of", downgraded(summary)),
    ...harmSentences(summary),
    about("Removes", removed),
    about("Not known until `pulumi up`:", labelsOf(summary.pools, isUnplanned)),
    behindRings.length > 0 && `The new version waits in ${behindRings.join(" and ")}.`,
    about(
      "Left alone:",
      labelsOf(summary.pools, (it) => it.verdict === "held" && !it.waiting),
    ),
  ];
  return { ...verdictOf(summary), gist: sentences.filter(Boolean).join(" ") };
}
