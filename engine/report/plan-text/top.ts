// What follows the headline on a plan's first screen, in any format.
import { type Harm, HARMS } from "../../domain/finding-codes/entry";
import { groupBy } from "../../domain/group-by";
import { counted, firstFew } from "../../domain/words";
import { managedFact } from "../managed-plan";
import { changePhrase, isDowngrade, providerPoolsPhrase } from "./changes";
import type { Placed } from "./clusters";
import { briefItem, fullItem, inPools, type Item, MOST_OBJECTS } from "./finding-items";
import { listedObjects, type StackFinding } from "./findings";
import { evictedPhrases, savingsPhrase } from "./handover";
import { poolsPhrase } from "./headline";
import { estimate, headline as poolHeadline, movesPhrase, shortName, waitingPhrase } from "./phrases";
import type { Downtime, Summary } from "./summary";

export interface Top {
  readonly blockers: readonly Item[];
  readonly facts: readonly Item[];
  readonly warnings: readonly Item[];
  /** The findings of which the above leave something out. */
  readonly abridged: readonly StackFinding[];
}

/** How much is shown: of each list, the most entries. */
interface Detail {
  readonly blockers: number;
  readonly down: number;
  readonly pools: number;
  readonly objects: number;
  readonly warnings: number;
  /** Whether warnings that risk no loss, outage or stall get more than their code. */
  readonly minor: boolean;
  /** The harms whose warnings come with their fix. */
  readonly fixes: readonly Harm[];
}

const FULL: Detail = {
  blockers: 12,
  down: 30,
  pools: 8,
  objects: MOST_OBJECTS,
  warnings: 12,
  minor: true,
  fixes: HARMS,
};
const SHORT: Detail = { ...FULL, minor: false, objects: 3, pools: 3 };

/** Tried in turn until the top fits, so what matters least goes first. */
const DETAILS: readonly Detail[] = [
  FULL,
  { ...FULL, minor: false },
  SHORT,
  { ...SHORT, fixes: ["loss", "outage"] },
  { ...SHORT, fixes: ["loss"] },
  { ...SHORT, fixes: [], pools: 1 },
  { ...SHORT, fixes: [], pools: 1, down: 12 },
  { ...SHORT, fixes: [], pools: 1, down: 6, warnings: 4, blockers: 8 },
  { ...SHORT, fixes: [], pools: 0, down: 6, warnings: 0, blockers: 8 },
];

/** The first of `items`, and one that counts the others. */
function capped(items: readonly Item[], most: number, noun: string): Item[] {
  if (items.length <= most + 1) return [...items];
  return [...items.slice(0, most), { label: `more ${noun}s`, text: `${items.length - most}` }];
}

function stallItems({ stalls }: Summary): Item[] {
  const items = [...groupBy(stalls, ({ code, reason }) => [code ?? reason])].flatMap(
    ([, [first, ...others]]): Item[] => {
      if (!first) return [];
      const pools = poolsPhrase([first, ...others].map(({ pool }) => pool));
      const cause = first.code ? `, where blocker ${first.code} is ignored` : "";
      return [
        { label: "stops", weight: "blocker", text: `in ${pools}${cause}: ${first.reason}`, fix: first.fix },
      ];
    },
  );
  return capped(items, 2, "stop");
}

function changeItems(summary: Summary, most: number): Item[] {
  const changing = summary.pools.filter(({ plan }) => plan.verdict === "ready" || plan.verdict === "blocked");
  const byPhrase = groupBy(changing, ({ plan }) => [changePhrase(plan) ?? []].flat());
  const items = [...byPhrase].map(([phrase, pools]): Item => {
    const goesBack = pools.some(({ plan }) => isDowngrade(plan));
    const text =
      phrase +
      inPools(
        pools.map(({ label }) => label),
        summary,
      );
    return goesBack ? { label: "DOWNGRADE", weight: "warning", text } : { label: "change", text };
  });
  const ordered = [...items.filter(({ weight }) => weight), ...items.filter(({ weight }) => !weight)];
  const text = providerPoolsPhrase(changing.map(({ plan }) => plan));
  return [...capped(ordered, Math.min(4, most + 1), "change"), ...(text ? [{ label: "service", text }] : [])];
}

function downtimePhrase({ workload, cluster, seconds }: Downtime): string {
  const name = shortName(workload) + (cluster ? `@${cluster}` : "");
  return seconds === undefined ? name : `${name} ${estimate(seconds)}`;
}

function poolItem({ plan, label }: Placed): Item {
  const moves = movesPhrase(plan);
  const notes = [
    plan.verdict === "held" && plan.reason,
    plan.verdict === "ready" && plan.outcome && plan.outcome !== "complete" && `ends ${plan.outcome}`,
    plan.verdict !== "held" && waitingPhrase(plan),
    moves && `moves ${moves}`,
  ];
  return { label: `pool ${label}`, text: [poolHeadline(plan), ...notes].filter(Boolean).join("; ") };
}

function poolItems({ pools }: Summary, most: number): Item[] {
  const active = pools.filter(({ plan }) => plan.verdict !== "no-change");
  // Where not all fit, those that say more than the headline stay.
  const isPlain = ({ plan }: Placed): boolean =>
    plan.verdict === "ready" && !movesPhrase(plan) && (plan.outcome ?? "complete") === "complete";
  const ordered = active.length > most + 1 ? active.toSorted((a, b) => +isPlain(a) - +isPlain(b)) : active;
  return capped(ordered.map(poolItem), most, "pool");
}

/** The warnings that the facts already state, which then need only their fix. */
function statedWarnings({ findings, downtime, stalls, pools }: Summary): StackFinding[] {
  const down = new Set(downtime.map(({ workload }) => workload));
  return findings.filter((finding) => {
    if (finding.severity === "blocker" || finding.ignored) return false;
    switch (finding.code) {
      case "single-replica":
      case "unmanaged-pods":
        return listedObjects(finding).every((object) => down.has(object));
      case "may-stall":
        return finding.pools.every((name) => stalls.some(({ pool }) => pool === name));
      case "check-failing":
        return finding.messages.every((message) => stalls.some(({ reason }) => reason === message));
      case "downgrade":
        return pools.some(({ plan }) => plan.verdict !== "held" && isDowngrade(plan));
      default:
        return false;
    }
  });
}

function downtimeItems({ downtime }: Summary, stated: readonly StackFinding[], most: number): Item[] {
  const item = (label: string, code: string, entries: readonly Downtime[]): Item[] => {
    const fix = stated.find((finding) => finding.code === code)?.fix;
    const text = firstFew(entries.map(downtimePhrase), most);
    return entries.length > 0 ? [{ label, weight: "warning", text, fix: fix && `${fix} (${code})` }] : [];
  };
  return [
    ...item(
      "deleted for good",
      "unmanaged-pods",
      downtime.filter(({ lost, possible }) => lost && !possible),
    ),
    ...item(
      "down",
      "single-replica",
      downtime.filter(({ lost, possible }) => !lost && !possible),
    ),
    ...item(
      "may go down",
      "surplus-unchecked",
      downtime.filter(({ possible }) => possible),
    ),
  ];
}

function handoverItems({ workloads, evicted, withHandover }: Summary, most: number): Item[] {
  const handedOver = workloads.filter(({ movesBy }) => movesBy === "handover").length;
  const [first, ...more] = evictedPhrases(evicted, most);
  const text = `${counted(handedOver, "workload")}, whose pods leave only once their replacements are available`;
  return [
    ...(handedOver > 0 ? [{ label: "handed over", text }] : []),
    ...(first ? [{ label: "evicted", text: first, more }] : []),
    ...(withHandover
      ? [
          {
            label: "with handover",
            text: `${savingsPhrase(withHandover, most)} (rollout.podMoves: handover)`,
          },
        ]
      : []),
  ];
}

function codesItem(label: string, findings: readonly StackFinding[]): Item[] {
  const text = firstFew([...new Set(findings.map(({ code }) => code))], 12);
  return findings.length > 0 ? [{ label, text }] : [];
}

function topOf(summary: Summary, detail: Detail): Top {
  const stated = statedWarnings(summary);
  const all = [...summary.findings, ...summary.notChecked];
  const ignored = all.filter((finding) => finding.ignored).length;
  const blockers = all.filter(({ severity }) => severity === "blocker");
  const others = all.filter((it) => it.severity === "warning" && !it.ignored && !stated.includes(it));
  const warnings = others.filter(({ harm }) => harm !== "unchecked");
  const unchecked = others.filter(({ harm }) => harm === "unchecked");
  const isGrave = ({ harm }: StackFinding): boolean => harm !== "delay" && harm !== "advice";

  const items = new Map<StackFinding, Item>();
  const show = (findings: readonly StackFinding[], make: (finding: StackFinding) => Item): Item[] =>
    findings.map((finding) => {
      const item = make(finding);
      items.set(finding, item);
      return item;
    });
  const left = (findings: readonly StackFinding[]): StackFinding[] => findings.filter((it) => !items.has(it));
  const brief = (finding: StackFinding): Item => briefItem(finding, summary, detail);
  const isWhole = (finding: StackFinding): boolean =>
    JSON.stringify(items.get(finding)) === JSON.stringify(fullItem(finding, summary, Infinity, Infinity));
  return {
    blockers: [
      ...show(blockers.slice(0, detail.blockers), (it) => fullItem(it, summary, FULL.objects)),
      ...codesItem("more blockers", left(blockers)),
    ],
    facts: [
      ...stallItems(summary),
      ...summary.managed.flatMap(managedFact),
      ...changeItems(summary, detail.pools),
      ...downtimeItems(summary, stated, detail.down),
      ...handoverItems(summary, detail.objects),
      ...poolItems(summary, detail.pools),
    ],
    warnings: [
      ...show(warnings.filter((it) => detail.minor || isGrave(it)).slice(0, detail.warnings), brief),
      ...codesItem("more warnings", left(warnings)),
      ...show(unchecked.slice(0, Math.ceil(detail.warnings / 4)), brief),
      ...codesItem("also not checked", left(unchecked)),
      ...(ignored > 0
        ? [{ label: "ignored", text: `${counted(ignored, "finding")}, by rollout.ignore` }]
        : []),
    ],
    abridged: [...blockers, ...others].filter((finding) => !isWhole(finding)),
  };
}

/** The most detailed top that fits, or else the least detailed. */
export function fitted(summary: Summary, fits: (top: Top) => boolean): Top {
  let top = topOf(summary, FULL);
  for (const detail of DETAILS.slice(1)) {
    if (fits(top)) break;
    top = topOf(summary, detail);
  }
  return top;
}
