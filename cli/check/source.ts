// Where `check`, `snapshot` and `rehearse` get their cluster from.
import { captureCluster } from "../../drivers/kubernetes/capture";
import type { Capture } from "../../engine/capture/capture";

export interface SourceOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly snapshot?: string;
  readonly helm?: boolean;
}

export function loadCapture(
  { kubeconfig, context, helm }: SourceOptions,
  readiness: boolean,
): Promise<Capture> {
  return captureCluster({ kubeconfig, context }, { readiness, helm });
}
