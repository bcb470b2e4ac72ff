// What decides whether a cluster is ready for another release, whichever that is. Nothing here is secret.
import type { Gap } from "../../domain/recreation";
import type { KubeletSettings } from "../../domain/releases";

/** What one node's kubelet says of itself. A part that it did not answer is absent. */
export interface KubeletReading {
  readonly node: string;
  readonly gates?: KubeletSettings["gates"];
  /** Of the flags that some release removes, those that are not at their default. */
  readonly flags?: readonly string[];
  readonly cgroupVersion?: number;
}

/** The kubelet config that `kubeadm join` gives every new node. */
export interface KubeadmKubelet {
  readonly gates: KubeletSettings["gates"];
  /** It sets `failCgroupV1: false`. */
  readonly allowsCgroupV1: boolean;
}

/** The deprecated APIs for which one API server has had a request since it started. */
export interface ServerRequests {
  readonly startedAt?: number;
  readonly apis: readonly {
    readonly apiVersion: string;
    readonly resource: string;
    /** The minor release that removes it, in the server's view. */
    readonly removedIn: number;
  }[];
}

/** An entry of `managedFields` that names a removed API. */
export interface ApiWrite {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
  readonly manager: string;
  readonly at?: number;
}

/** An object of a removed API in a Helm release's manifest. */
export interface HelmObject {
  /** `namespace/name` */
  readonly release: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
}

export interface ReadinessGap extends Gap {
  /** It matters only from this minor release. */
  readonly from?: number;
}

export interface Readiness {
  /** One for each sampled node. */
  readonly kubelets: readonly KubeletReading[];
  /** The credentials may not `get nodes/proxy`. */
  readonly kubeletsForbidden: boolean;
  readonly kubeadm?: KubeadmKubelet;
  readonly usesIpvs: boolean;
  /** Of the CSI drivers that the cluster's volumes of removed types need, those that some node has. Absent: unknown. */
  readonly csiDrivers?: readonly string[];
  readonly requests: readonly ServerRequests[];
  readonly writes: readonly ApiWrite[];
  /** Absent without `--helm`. */
  readonly helm?: readonly HelmObject[];
  readonly unread: readonly ReadinessGap[];
}
