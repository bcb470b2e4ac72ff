// Which of a line's images one pool may take, and the version that it would then have.
import type { Line, Offer, Question } from "../../drivers/catalog";
import { formatDay } from "../../engine/domain/time";
import {
  compareBuilds,
  compareVersions,
  parseRuntime,
  parseVersion,
  sameRuntime,
  sameVersion,
} from "../../engine/domain/versions";
import { isHeld, type Held } from "./holds";
import type { Members } from "./project";

export interface Rules {
  readonly now: number;
  readonly minAgeMs: number;
  readonly minor?: string;
  /** For crossing to `minor` with an image that does not say which kubelet it holds. */
  readonly kubelet?: string;
}

export interface Choice {
  readonly offer: Offer;
  /** Only the members that change. */
  readonly changes: Members;
  readonly warnings: readonly string[];
}

export interface Choices {
  /** Both with the newest first. */
  readonly open: readonly Choice[];
  readonly closed: readonly { readonly offer: Offer; readonly why: string }[];
}

/** `1.34.3` of `ubuntu-2404-v1-34-3-1770640807`, or only `1.34`. */
function versionIn(name: string): string | undefined {
  return /(?<!\d)1[.-]\d\d(?:[.-]\d\d?)?(?!\d)/.exec(name)?.[0].replaceAll("-", ".");
}

/** An image's name counts only where the pool's own image is named for the pool's kubelet. */
function namedVersion({ name }: Offer, line: Line, { version }: Question): string | undefined {
  const own = line.installs || line.byMinor ? undefined : versionIn(line.current.name);
  return own && isOf(own, version.kubelet) ? versionIn(name) : undefined;
}

function isOf(minor: string, version: string): boolean {
  return `${version}.`.startsWith(`${minor}.`);
}

function kubeletOf(
  offer: Offer,
  line: Line,
  { version, crosses }: Question,
  rules: Rules,
): string | undefined {
  const told = line.installs ? undefined : offer.kubelet;
  if (!told) return crosses ? rules.kubelet : version.kubelet;
  // A vendor's suffix that the user wrote stays for as long as the version does.
  return offer.image !== undefined && sameVersion(told, version.kubelet) ? version.kubelet : told;
}

function choiceOf(offer: Offer, kubelet: string, line: Line, { version, crosses }: Question): Choice {
  const warnings: string[] = [];
  const changes: Members = {};
  const unknown = (member: string, value: string): unknown =>
    warnings.push(
      `${offer.name} does not say which ${member} it holds, so version.${member} is ${value} unconfirmed: ` +
        "see its release notes, since a wrong one stops the rollout at its first node",
    );
  if (offer.image !== undefined && offer.image !== version.image) changes.image = offer.image;
  if (kubelet !== version.kubelet) changes.kubelet = kubelet;
  if (!line.installs && !offer.kubelet) unknown("kubelet", kubelet);

  const { kubeProxy, runtime } = version;
  if (kubeProxy && changes.kubelet) {
    const follows =
      sameVersion(kubeProxy, version.kubelet) || (crosses && compareVersions(kubeProxy, kubelet) < 0);
    if (follows) changes.kubeProxy = kubelet;
    else warnings.push(`version.kubeProxy stays ${kubeProxy}, since it was set apart from the kubelet`);
  }
  if (runtime && !line.installs) {
    if (!offer.runtime) unknown("runtime", runtime);
    else if (!sameRuntime(offer.runtime, runtime)) changes.runtime = offer.runtime;
  }
  return { offer, changes, warnings: [...warnings, ...(offer.caveat ? [offer.caveat] : [])] };
}

function downgradeIn({ kubelet, runtime }: Members, { version }: Question): string | undefined {
  if (kubelet && compareVersions(kubelet, version.kubelet) < 0) return `holds an older kubelet, ${kubelet}`;
  const [next, now] = [runtime, version.runtime].map((it) => parseRuntime(it ?? "").version);
  return next && now && compareVersions(next, now) < 0 ? `holds an older runtime, ${runtime}` : undefined;
}

/** The choice, or what completes a sentence about the offer that says why it is none. */
function judge(
  listed: Offer,
  line: Line,
  question: Question,
  rules: Rules,
  holds: readonly Held[],
): Choice | string {
  const named = listed.kubelet ? undefined : namedVersion(listed, line, question);
  if (named && !isOf(question.minor, named)) return `is named for ${named}, not for ${question.minor}`;
  const offer = named && parseVersion(named) ? { ...listed, kubelet: named } : listed;
  const { createdAt = -Infinity } = offer;
  if (createdAt + rules.minAgeMs > rules.now)
    return `is too young until ${formatDay(createdAt + rules.minAgeMs)}`;
  const kubelet = kubeletOf(offer, line, question, rules);
  if (!kubelet)
    return `does not say which kubelet goes with it: name that, as in --minor ${question.minor}.PATCH`;
  if (!isOf(question.minor, kubelet)) return `holds kubelet ${kubelet}, which is not of ${question.minor}`;
  const held = holds.find((it) => isHeld(it, offer, kubelet));
  if (held) return `is held in ${held.where}${held.reason ? `: ${held.reason}` : ""}`;
  const choice = choiceOf(offer, kubelet, line, question);
  return downgradeIn(choice.changes, question) ?? choice;
}

export function choicesOf(line: Line, question: Question, rules: Rules, holds: readonly Held[]): Choices {
  const isAhead = ({ order, image }: Offer): boolean => {
    const ahead = compareBuilds(order, line.current.order);
    // The next minor version may have the same build: another image of one release, or the same under a new kubelet.
    const differs = line.installs || line.byMinor || image !== question.version.image;
    return ahead > 0 || (ahead === 0 && question.crosses && differs);
  };
  const judged = line.offers
    .filter(isAhead)
    .sort((a, b) => compareBuilds(b.order, a.order))
    .map((offer) => ({ offer, verdict: judge(offer, line, question, rules, holds) }));
  return {
    open: judged.flatMap(({ verdict }) => (typeof verdict === "string" ? [] : verdict)),
    closed: judged.flatMap(({ offer, verdict }) =>
      typeof verdict === "string" ? { offer, why: verdict } : [],
    ),
  };
}
