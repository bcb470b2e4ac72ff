import type { Labels, Selector, Taint } from "./objects";
import type { RolloutSettings } from "./settings";

export type { ClusterRef } from "./settings";

export type Json =
  string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json | undefined };

export interface VersionTuple {
  readonly kubelet: string;
  readonly kubeProxy: string;
  /** As Nodes report it: `containerd://2.1.4`. */
  readonly runtime?: string;
  readonly image?: string;
}

export interface Fields {
  /** By config key. A setting that is left out has no entry. */
  readonly values: Labels;
  /** Of the machines' own settings, only those with an entry are known. */
  readonly partial?: boolean;
}

/** What a pool's nodes should be. */
export interface Target {
  readonly revision: string;
  /** Absent for an adopted group whose user named none. */
  readonly tuple?: VersionTuple;
  /** See `ImageFacts`. */
  readonly image?: { readonly name: string; readonly createdAt?: number };
  /** The revision without kubelet and kube-proxy: what an in-place upgrade cannot change. */
  readonly machine?: string;
  /** The settings that it was made from. Kept only for a revision that the config has left. */
  readonly fields?: Fields;
}

/** Why a pool may not take its version yet, by the clusters that it follows. */
export interface RingWait {
  /** Names the cluster. It holds no time that has passed, so a preview and its update agree on it. */
  readonly reason: string;
  /** When the wait ends, if nothing else changes. Absent: it ends only by what happens there. */
  readonly until?: number;
  /** The ids of the clusters that it waits for, and of those that they wait for. */
  readonly clusters?: readonly string[];
}

/** Picks a driver, which reads the other keys. It never holds a credential. */
export interface CloudRef {
  readonly kind: string;
  readonly [key: string]: Json | undefined;
}

export interface GroupSpec {
  /** Absent for an adopted group. */
  readonly zone?: string;
  /** Absent before Pulumi has made it or while it is unknown: the journal's group of that zone stands in. */
  readonly id?: string;
  /** The template to launch from. Absent likewise; an adopted group's own current one stands in. */
  readonly template?: string;
}

export type PoolSize =
  | { readonly kind: "fixed"; readonly size: number }
  /** An autoscaler owns the size, within these bounds. */
  | { readonly kind: "range"; readonly min: number; readonly max: number }
  /** The group's owner does. */
  | { readonly kind: "adopted" };

/** What a pool's bootstrap says of its kubelet. */
export interface KubeletDetails {
  /** Its flags and feature gates, as `mentionsOf` hides them. */
  readonly mentions?: readonly string[];
  /** They reach the kubelet. Otherwise they are only words in a text. */
  readonly certain?: boolean;
  readonly bootsCgroupV1?: boolean;
  /** It sets `failCgroupV1: false`. */
  readonly allowsCgroupV1?: boolean;
}

/** What the config says of a pool's machines. Only plans read it, and any part of it may be missing. */
export interface PoolDetails {
  /** Each setting of the machines, by its path in the config. Text that may be secret is `hidden`. */
  readonly fields?: Labels;
  /** The types that a new machine may have. */
  readonly machineTypes?: readonly string[];
  readonly diskGiB?: number;
  /** NVIDIA GPUs that are attached, beside any that the machine type brings. */
  readonly gpus?: number;
  /** The machines boot with a script of the user's, which may do anything to its node. */
  readonly ownBootstrap?: boolean;
  /** The kubelet's pod limit, or `eni` where the machine type's network interfaces set it. */
  readonly maxPods?: number | "eni";
  readonly kubelet?: KubeletDetails;
  /** Each new machine is made as the one that it replaces was, but for its kubelet. */
  readonly likeToday?: true;
}

/** All that the engine is told about a pool. Plain JSON: it is kept in Pulumi's state and in the journal. */
export interface PoolSpec {
  readonly name: string;
  /** Tells this stack's pool from any other of the same name; stamped on its templates. */
  readonly owner: string;
  /** The name of the stack that last ran it, for people. Absent in a plan, and where release 0.1.0 did. */
  readonly stack?: string;
  readonly role: "worker" | "control-plane";
  readonly cloud: CloudRef;
  readonly size: PoolSize;
  readonly groups: readonly GroupSpec[];
  /** For machines in no cloud group, in place of `groups`. */
  readonly nodeSelector?: Selector;
  /** Absent for an adopted group: the revision of its current template. */
  readonly revision?: string;
  readonly machine?: string;
  readonly tuple?: VersionTuple;
  /** What the template gives a new node. Absent for an adopted group. */
  readonly labels?: Labels;
  readonly taints?: readonly Taint[];
  readonly settings: RolloutSettings;
  /** It waits for clusters that it follows: it is repaired and resized, and takes no other revision. */
  readonly keepsRevision?: true;
  /** No part of the revision, and of no Pulumi diff. */
  readonly details?: PoolDetails;
  /** What the template of the next revision will mend. Only plans are told. */
  readonly templateFaults?: readonly string[];
  /** Pools that roll after this one. Pods are steered away from their outdated nodes too, so they move once. */
  readonly laterPools?: readonly { readonly name: string; readonly revision: string }[];
  /** The stack's other pools in this cluster. Pods are steered away from them, so that they stay in this one. */
  readonly otherPools?: readonly string[];
}
