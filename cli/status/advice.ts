// What to do about a pool, in commands that work as they are printed.
import { quote } from "../../engine/domain/shell";
import type { TargetOptions } from "../targets";
import type { PoolStatus } from "./view";

/** How `status` was told of its cluster. */
export type Access = Omit<TargetOptions, "pool">;

function flag(name: string, value: string | undefined): string {
  if (value === undefined) return "";
  return ` --${name} ${/^[\w@%+=:,./-]+$/.test(value) ? value : quote(value)}`;
}

export class Advice {
  constructor(
    private readonly status: PoolStatus,
    private readonly access: Access,
  ) {}

  /** For this pool alone; with `wholeStack`, for the stack if one was named. */
  command(name: string, wholeStack = false): string {
    const { stack, kubeconfig, context, inCluster } = this.access;
    const { pool, label = pool } = this.status;
    const place = `${flag("stack", stack)}${flag("kubeconfig", kubeconfig)}${flag("context", context)}`;
    const only = wholeStack && stack !== undefined ? "" : flag("pool", label);
    return `\`noderoll ${name}${place}${inCluster ? " --in-cluster" : ""}${only}\``;
  }

  /** A command that works only on a stack. It never leaves that to the selected one, which may be another. */
  onStack(command: string): string {
    return `\`${command}${flag("stack", this.access.stack ?? this.status.stack ?? "STACK")}\``;
  }

  /** A killed `pulumi up` leaves the stack locked, and the next one refuses to start. */
  private get afterKill(): string {
    return `if \`pulumi up\` was killed, first release its lock with ${this.onStack("pulumi cancel --yes")}`;
  }

  private interrupted(): string[] {
    const { follows, hold } = this.status;
    const first = [`a rollout stopped halfway; ${this.onStack("pulumi up")} finishes it`, this.afterKill];
    if (follows && !hold)
      return [
        ...first,
        "`noderoll repair` does not finish it: only `pulumi up` reads the clusters that it follows",
      ];
    return [...first, `without Pulumi, ${this.command("repair")} finishes this pool`];
  }

  private queued(stack: readonly PoolStatus[]): string[] {
    // Cancelling would release the lock of a run that is live, and an interrupted pool says the same already.
    if (stack.some(({ run, state }) => run ?? state === "interrupted")) return [];
    const held = stack.find(({ state }) => state === "held");
    if (held)
      return [`no pool takes a new revision behind a held one, and ${held.label ?? held.pool} is held`];
    return [`if no run is on its way, ${this.onStack("pulumi up")} carries on`, this.afterKill];
  }

  lines(others: readonly PoolStatus[]): string[] {
    const { state, request, run, nodes, configured } = this.status;
    const resume = this.command("resume");
    if (state === "paused")
      return [`${run ? "no drain starts" : "no run is live, and the next waits"} until ${resume}`];
    if (run) return [];
    if (request === "abort" || request === "rollback")
      return [`no run is live: ${this.command(request)} carries it out`];
    if (state === "interrupted") return this.interrupted();
    if (state === "held" && nodes.some(({ failed }) => failed))
      return [
        `${this.command("rollback", true)} undoes the change; to try again, use ${resume} or another revision`,
      ];
    if (state === "held") return [`${resume}, or another revision, lifts the hold`];
    if (state === "queued") return this.queued(others.filter(({ stack }) => stack === this.status.stack));
    if (state === "waiting") return [`${this.onStack("pulumi up")} rolls it once the wait is over`];
    if (state === "missing")
      return [`the cluster has no record of it; ${this.onStack("pulumi up")} makes it`];
    const plan = `${this.onStack("noderoll plan")} shows what remains`;
    if (state === "partial") return [`some nodes are on another revision; ${plan}`];
    return configured ? [plan] : [];
  }
}
