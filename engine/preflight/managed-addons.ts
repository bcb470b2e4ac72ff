// What stands against the versions to which a managed service's add-ons are pinned.
import type { Finding } from "../domain/findings";
import { describeUnfinished } from "../domain/progress";
import { minorsAhead, minorText, parseMinor, type Version } from "../domain/versions";
import type { ManagedAddon, PartStatus } from "../ports/managed-control-plane";
import { type ManagedChecks, offerFindings } from "./managed-control-plane";
import { allowedLag } from "./skew";

export interface PinnedAddon {
  readonly name: string;
  readonly version: string;
  readonly addon: ManagedAddon;
  /** Absent: it is not installed. */
  readonly status?: PartStatus;
}

export interface AddonsTurn {
  /** What the control plane runs by then. Absent where a preview does not know. */
  readonly server?: Version;
  /** That is not the minor version that it runs now. */
  readonly serverMoves: boolean;
  /** The pools are still to roll, and may cure an add-on. */
  readonly preview: boolean;
  /** The pool that keeps them back. */
  readonly unfinished?: { readonly pool: string; readonly outcome: string };
}

export function needsUpdate({ version, status }: Pick<PinnedAddon, "version" | "status">): boolean {
  return status?.version !== version || Boolean(status.update ?? status.failed);
}

function about(
  { name }: PinnedAddon,
  code: string,
  severity: Finding["severity"],
  message: string,
  fix: string,
): Finding {
  return { code, severity, message, fix, objects: [`Addon/${name}`] };
}

/** Within reach of the API server, it is within reach of every kubelet that is. */
function kubeProxyFindings(pin: PinnedAddon, server: Version): Finding[] {
  const proxy = pin.name === "kube-proxy" ? parseMinor(pin.version) : undefined;
  const lag = proxy ? minorsAhead(server, proxy) : 0;
  if (!proxy || (lag >= 0 && lag <= allowedLag(proxy))) return [];
  const problem = lag < 0 ? "newer" : `more than ${allowedLag(proxy)} minor versions older`;
  const message = `kube-proxy ${pin.version} is ${problem} than API server ${minorText(server)}, which the version-skew policy forbids`;
  return [about(pin, "version-skew", "blocker", message, `pin it to a v${minorText(server)} release`)];
}

async function versionFindings(pin: PinnedAddon, server: Version): Promise<Finding[]> {
  const { name, version, addon } = pin;
  const minor = minorText(server);
  const found = offerFindings(
    `add-on ${name} on Kubernetes ${minor}`,
    version,
    await addon.versionsFor(minor),
    `addons.${name}`,
  );
  return [...found.map((it) => ({ ...it, objects: [`Addon/${name}`] })), ...kubeProxyFindings(pin, server)];
}

/** Reads only. */
export async function checkAddons(pins: readonly PinnedAddon[], turn: AddonsTurn): Promise<ManagedChecks> {
  const { server, serverMoves, preview, unfinished } = turn;
  const changing = pins.filter((pin) => pin.status && needsUpdate(pin));
  const findings: Finding[] = [];
  for (const pin of pins) {
    const { addon, status } = pin;
    if (!status) {
      const fix = "install it as a managed add-on, or remove it from addons";
      findings.push(about(pin, "addon-missing", "blocker", `${addon.title} is not installed`, fix));
    } else if (unfinished && changing.includes(pin)) {
      const message = `${addon.title} stays on ${status.version} while ${describeUnfinished(unfinished)}`;
      findings.push(about(pin, "addon-waits", "warning", message, "finish that upgrade"));
    } else if (server && !status.update && (serverMoves || changing.includes(pin))) {
      findings.push(...(await versionFindings(pin, server)));
    }
    if (status?.problem !== undefined && !changing.includes(pin)) {
      // Else a second run would go on past the add-on that failed the first.
      const severity = preview || unfinished || changing.length === 0 ? "warning" : "blocker";
      const message = `${addon.title} is not healthy on ${status.version}: ${status.problem}`;
      findings.push(about(pin, "addon-degraded", severity, message, "mend it, or pin another version"));
    }
  }
  const changes = (unfinished ? [] : changing).map(({ name, version, status }) => ({
    addon: name,
    from: status?.version,
    to: version,
    ...(status?.update && { underway: true as const }),
  }));
  return { changes, findings };
}
