import { ADMISSION_CODES } from "./admission";
import { AWS_CODES } from "./aws";
import { BUDGETS_CODES } from "./budgets";
import { CHECKS_CODES } from "./checks";
import { CLUSTER_CODES } from "./cluster";
import { CONFIG_CODES } from "./config";
import { CONTROL_PLANE_CODES } from "./control-plane";
import type { CodeEntries, CodeEntry, Harm } from "./entry";
import { EKS_CODES } from "./eks";
import { FORECAST_CODES } from "./forecast";
import { GCP_CODES } from "./gcp";
import { GKE_CODES } from "./gke";
import { HANDOVER_CODES } from "./handover";
import { IN_PLACE_CODES } from "./in-place";
import { KUBEADM_CODES } from "./kubeadm";
import { LAUNCH_CODES } from "./launch";
import { MANAGED_CONTROL_PLANE_CODES } from "./managed-control-plane";
import { MANAGED_POOLS_CODES } from "./managed-pools";
import { PODS_CODES } from "./pods";
import { POLICY_CODES } from "./policy";
import { READINESS_CODES } from "./readiness";
import { RINGS_CODES } from "./rings";
import { SCHEDULING_CODES } from "./scheduling";
import { VERSIONS_CODES } from "./versions";

/** By the heading that they have in the manual. */
export const CODE_SECTIONS: Readonly<Record<string, CodeEntries>> = {
  Versions: VERSIONS_CODES,
  "Readiness, in `noderoll check`": READINESS_CODES,
  Budgets: BUDGETS_CODES,
  Pods: PODS_CODES,
  Handover: HANDOVER_CODES,
  Scheduling: SCHEDULING_CODES,
  Admission: ADMISSION_CODES,
  "The config": CONFIG_CODES,
  Checks: CHECKS_CODES,
  "Entries of ignore and blockOn": POLICY_CODES,
  Rings: RINGS_CODES,
  "The dry run": FORECAST_CODES,
  "In-place upgrades": IN_PLACE_CODES,
  "Control planes": CONTROL_PLANE_CODES,
  "kubeadm and kube-proxy": KUBEADM_CODES,
  "Images on any cloud": LAUNCH_CODES,
  AWS: AWS_CODES,
  GCP: GCP_CODES,
  "EKS and GKE": MANAGED_POOLS_CODES,
  EKS: EKS_CODES,
  GKE: GKE_CODES,
  "Managed control planes": MANAGED_CONTROL_PLANE_CODES,
  "Other findings": CLUSTER_CODES,
};

export const FINDING_CODES: CodeEntries = Object.assign({}, ...Object.values(CODE_SECTIONS));

export function entryOf(code: string): CodeEntry | undefined {
  return Object.hasOwn(FINDING_CODES, code) ? FINDING_CODES[code] : undefined;
}

/** The code of a plan that a later noderoll saved is taken to be grave, so that it is not folded away. */
export function harmOf(code: string): Harm {
  return entryOf(code)?.harm ?? "outage";
}

/** The drain refuses these losses by itself, whatever preflight was told to ignore. */
const REFUSED_LOSSES = ["unmanaged-pods", "local-volumes", "empty-dir"];

/** Whether a rollout that goes past this blocker stops later. A pod that is not created again never recovers. */
export function stopsRollout(code: string): boolean {
  return harmOf(code) === "stall" || Object.hasOwn(ADMISSION_CODES, code) || REFUSED_LOSSES.includes(code);
}

/** What is true of every finding with this code, written as a finding's message is. */
export function generalMessage(code: string): string {
  const [sentence = code] = entryOf(code)?.meaning.split(/\.(?: |$)/) ?? [];
  return sentence
    .replace(/\[(.*?)\]\(.*?\)/g, "$1")
    .replace(/^[A-Z](?=[a-z]*\b)/, (letter) => letter.toLowerCase());
}
