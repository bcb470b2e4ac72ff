import { UserError } from "../../../engine/domain/errors";
import type { CheckCall, Reading } from "../../../engine/domain/readings";
import { SECOND } from "../../../engine/domain/settings";
import type { RolloutCheck } from "../../../engine/domain/settings";
import { revisionOfNode } from "./pool";
import * as facts from "./referee/facts";
import type { Run } from "./run";
import type { Simulation } from "./simulation";

const ANSWER_MS = 200;
/** A scrape, and the part of a rate's window that must fill before errors show. */
const LAG_MS = 50 * SECOND;

export const ERROR_RATE: RolloutCheck = {
  name: "error-rate",
  source: { kind: "model" },
  max: 0.01,
  intervalMs: 30 * SECOND,
  failures: 3,
  timeoutMs: 10 * SECOND,
};

export const rate = (value: number): Reading => ({ kind: "values", values: [{ value }] });
export const [GOOD, BAD] = [rate(0.001), rate(0.3)];
export const NO_DATA: Reading = { kind: "values", values: [] };

/** `hangs`: until its timeout. `deaf`: for good, whatever it is told. */
export type Answer = Reading | Error | "hangs" | "deaf";
/** `count`: how many readings of this check and pool came before. */
export type Source = (call: CheckCall, count: number) => Answer;

export interface Read {
  readonly run: Run;
  readonly check: RolloutCheck;
  readonly call: CheckCall;
  readonly answer: Answer;
  readonly at: number;
  endedAt?: number;
  /** The run called it off, and so heard no answer. */
  cancelled?: true;
}

/** The sources of `rollout.checks`. Each reads well until it is told otherwise. */
export class SimulatedChecks {
  readonly reads: Read[] = [];
  /** By the check's name. */
  private readonly sources = new Map<string, Source>();
  private readonly endings: (() => void)[] = [];

  constructor(private readonly sim: Simulation) {}

  answer(source: Source, name = ERROR_RATE.name): void {
    this.sources.set(name, source);
  }

  /** Pods are Ready on this revision, and return errors there. The rate shows that late, and for as long after. */
  errorsOn(revision: string, name = ERROR_RATE.name): void {
    const { state, clock } = this.sim;
    const spells: { from: number; until: number }[] = [];
    const isWrong = () =>
      [...state.pods.values()].some((pod) => {
        const node = state.nodes.get(pod.node ?? "");
        return node && facts.isReplica(pod) && facts.isUp(pod) && revisionOfNode(node) === revision;
      });
    const review = () => {
      const open = spells.find(({ until }) => until === Infinity);
      if (isWrong() === !!open) return;
      if (open) open.until = clock.now();
      else spells.push({ from: clock.now(), until: Infinity });
    };
    review();
    this.endings.push(state.pods.subscribe(review));
    const showsAt = (time: number) => spells.some(({ from, until }) => from <= time && time < until);
    this.answer(() => (showsAt(clock.now() - LAG_MS) ? BAD : GOOD), name);
  }

  clear(): void {
    this.sources.clear();
    for (const end of this.endings.splice(0)) end();
  }

  read(
    run: Run,
    check: RolloutCheck,
    call: CheckCall,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<Reading> {
    const { clock, referee, transcript } = this.sim;
    if (signal?.aborted) return Promise.reject(new UserError("it was aborted"));
    const earlier = this.reads.filter((it) => it.check.name === check.name && it.call.pool === call.pool);
    const answer = this.sources.get(check.name)?.(call, earlier.length) ?? GOOD;
    const read: Read = { run, check, call, answer, at: clock.now() };
    const [words, before] = [answer, earlier.at(-1)?.answer].map((it) =>
      it instanceof Error ? it.message : JSON.stringify(it),
    );
    if (words !== before) transcript.note(`${check.name} of ${call.pool} reads ${words?.slice(0, 120)}`);
    referee.checks.started(read);
    this.reads.push(read);
    return new Promise((resolve, reject) => {
      if (answer === "deaf") return;
      const end = (result: Reading | Error) => {
        cancel();
        signal?.removeEventListener("abort", abort);
        read.endedAt = clock.now();
        referee.checks.ended(read);
        if (result instanceof Error) reject(result);
        else resolve(result);
      };
      const abort = () => {
        read.cancelled = true;
        end(new UserError("it was aborted"));
      };
      const cancel = clock.after(answer === "hangs" ? timeoutMs : ANSWER_MS, () =>
        end(
          answer === "hangs" ? new UserError(`the source gave no answer in ${timeoutMs / 1000} s`) : answer,
        ),
      );
      signal?.addEventListener("abort", abort);
    });
  }
}
