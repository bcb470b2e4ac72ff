import type { SandboxInstance, SandboxTemplate, TemplateContent } from "../../drivers/sandbox/api";
import type { Labels } from "../../engine/domain/objects";

export interface BootOrder {
  readonly instance: SandboxInstance;
  readonly template: SandboxTemplate;
  readonly providerId: string;
  /** The template's, with the pool, revision and zone. */
  readonly labels: Labels;
  /** For a machine behind a load balancer to tell where it stands. */
  onBalancer(state: NonNullable<SandboxInstance["balancer"]>): void;
}

/** What runs on an instance. Each call may be repeated. */
export interface Machine {
  stopKubelet(): Promise<void>;
  startKubelet(): Promise<void>;
  /** At once, with no warning to its pods. Resolves when nothing of it runs. */
  powerOff(): Promise<void>;
  /** Starts taking it out of its load balancer, or putting it back. */
  setServing?(serving: boolean): void;
}

export interface Machines {
  /** Throws a `UserError` if no machine could boot from it. */
  check?(template: TemplateContent): void;
  /** Resolves once the machine is on. Its Node may register later. */
  boot(order: BootOrder): Promise<Machine>;
}
