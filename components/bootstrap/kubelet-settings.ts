// Reads from a bootstrap what preflight holds against the kubelet's release.
import { mentionsOf } from "../../engine/domain/kubelet-mentions";
import type { KubeletSettings } from "../../engine/domain/releases";
import type { KubeletDetails } from "../../engine/domain/spec";
import { isMapping } from "../../engine/config/forms";

type Gates = KubeletSettings["gates"];

const FLAG = /(?<![\w-])--[a-z][\w-]*/g;
/** As a flag, YAML or JSON writes it. */
const GATE = /\b([A-Z][A-Za-z0-9]*)(?:\\?["'])? ?[=:] *["']?(true|false)\b/g;
const CGROUP_V1 = /systemd\.unified_cgroup_hierarchy[=:"'[ ]+(0|false|no)\b/;
const ALLOWS_CGROUP_V1 = /fail-?cgroup-?v1[\\=:"' ]+false\b/i;

/** The kubelet takes `_` for `-`. */
const flagsIn = (text: string): string[] => (text.match(FLAG) ?? []).map((it) => it.replaceAll("_", "-"));

function gatesIn(text: string): Gates {
  return [...text.matchAll(GATE)].map(([, name = "", value]) => ({ name, enabled: value === "true" }));
}

function detailsOf(settings: KubeletSettings, text: string, certain: boolean): KubeletDetails | undefined {
  const mentions = mentionsOf(settings);
  const details = {
    ...(mentions.length > 0 && { mentions, certain }),
    ...(CGROUP_V1.test(text) && { bootsCgroupV1: true }),
    ...(ALLOWS_CGROUP_V1.test(text) && { allowsCgroupV1: true }),
  };
  return Object.keys(details).length > 0 ? details : undefined;
}

/** A guess: the text may name a flag for another program, or only to remove it. */
export function kubeletInText(script: string): KubeletDetails | undefined {
  const text = script.replace(/^[ \t]*#.*/gm, "");
  return detailsOf({ flags: flagsIn(text), gates: gatesIn(text) }, text, false);
}

/** nodeadm hands `kubelet.flags` and `kubelet.config` to the kubelet as they are. */
export function kubeletInNodeConfig({
  kubelet,
}: Readonly<Record<string, unknown>>): KubeletDetails | undefined {
  if (!isMapping(kubelet)) return undefined;
  const words = [kubelet.flags ?? []].flat().join(" ").split(/\s+/);
  const flags = words.flatMap((word) => (word.startsWith("--") ? flagsIn(word).slice(0, 1) : []));
  const ofFlags = words.filter(
    (word, at) => /^--feature.gates(=|$)/.test(word) || words[at - 1] === "--feature-gates",
  );
  const ofConfig = JSON.stringify((isMapping(kubelet.config) && kubelet.config.featureGates) || {});
  // A flag overrules the config.
  const gates = new Map([ofConfig, ...ofFlags].flatMap(gatesIn).map((gate) => [gate.name, gate]));
  return detailsOf({ flags, gates: [...gates.values()] }, JSON.stringify(kubelet), true);
}
