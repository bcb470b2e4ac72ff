// Drives a provider as Pulumi does, and keeps what it prints.
import type { ManagedPlan } from "../../../engine/report/managed-plan";
import { textOf } from "../../../providers/preview-only";
import { setVariables } from "../../support/aws";

export const STORED = { format: 1, policy: { ignore: [] }, timeoutMs: 20_000 };

async function printedBy<Result>(work: () => Promise<Result>) {
  const { log } = console;
  const lines: string[] = [];
  console.log = (line) => lines.push(line);
  try {
    return { result: await work(), printed: lines.join("\n") };
  } finally {
    console.log = log;
  }
}

export async function preview(provider, inputs: object, olds: object = {}) {
  const { result: checked, printed } = await printedBy<Record<string, never>>(() =>
    provider.check(olds, { ...inputs, preview: true }),
  );
  const plan: ManagedPlan | undefined = JSON.parse(textOf(checked.__managedPlan) ?? "{}").managed;
  const codes = plan?.findings.map(({ severity, code }) => `${severity} ${code}`);
  return { checked, printed, plan, codes, refusal: textOf(checked.__refusal) };
}

/** With `olds`, it updates only if the diff says so. `between` comes after the check. */
export async function up(provider, inputs: object, olds?: object, between?: () => unknown) {
  const { result, printed } = await printedBy(async () => {
    const checked = await provider.check(olds ?? {}, { ...inputs, preview: false });
    between?.();
    if (!olds) return { changed: true, state: (await provider.create(checked)).outs };
    const { changes } = await provider.diff(olds, checked);
    return { changed: changes, state: changes ? await provider.update("id", checked) : olds };
  });
  return { ...result, printed };
}

/** Call it inside `describe`: each test's variables are put back. */
export function useVariables() {
  let before: NodeJS.ProcessEnv;
  beforeEach(() => void (before = { ...process.env }));
  afterEach(() =>
    setVariables(
      Object.fromEntries(Object.keys({ ...process.env, ...before }).map((name) => [name, before[name]])),
    ),
  );
}
