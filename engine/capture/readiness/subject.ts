import type { ClusterState } from "../../domain/cluster-state";
import type { Node } from "../../domain/objects";
import type { Version } from "../../domain/versions";
import type { FoundPool } from "../pools";
import type { KubeletReading, Readiness } from "./facts";

/** The nodes of a pool that have one setup, and what is known of their kubelets. */
export interface Setup {
  readonly nodes: readonly Node[];
  /** It may be of a node in another pool. */
  readonly reading?: KubeletReading;
}

/** A pool, and the release for which it should be ready. */
export interface Subject {
  readonly pool: FoundPool;
  readonly setups: readonly Setup[];
  readonly kubelet: Version;
  readonly state: ClusterState;
  readonly readiness: Readiness;
}
