// Where `check`, `snapshot` and `rehearse` get their cluster from.
import { captureCluster } from "../../drivers/kubernetes/capture";
import type { Capture } from "../../engine/capture/capture";
import { redacted } from "../../engine/capture/redact";
import { readSnapshot } from "../snapshot/read";

export interface SourceOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly snapshot?: string;
  readonly helm?: boolean;
}

/** A live cluster is redacted as a snapshot is, so that both give the same findings. */
export async function loadCapture(
  { kubeconfig, context, snapshot, helm }: SourceOptions,
  readiness: boolean,
): Promise<Capture> {
  if (snapshot !== undefined) return readSnapshot(snapshot);
  return redacted(await captureCluster({ kubeconfig, context }, { readiness, helm }));
}
