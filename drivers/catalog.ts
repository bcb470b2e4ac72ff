// What a cloud offers in place of a pool's image. It is read from a stack's config alone, with no cluster or state.
import type { VersionTuple } from "../engine/domain/spec";

type Written = Readonly<Record<string, unknown>>;

/** A stack's config as it was typed: every scalar is text. */
export interface StackSettings {
  /** noderoll's keys, without their prefix. */
  readonly config: Written;
  /** A provider's key, such as `aws:region`. */
  provider(key: string): unknown;
}

export interface Question {
  /** The pool's own keys. */
  readonly keys: Written;
  readonly version: Partial<VersionTuple> & { readonly kubelet: string };
  /** The pool's own minor version, or the next. */
  readonly minor: string;
  readonly crosses: boolean;
}

export interface Build {
  /** The same in every region and account, although it may name an architecture. */
  readonly id: string;
  /** Sorts a line's builds by `compareBuilds`, the oldest first. */
  readonly order: string;
  /** As `ImageFacts.name`, or on GKE the version. */
  readonly name: string;
}

export interface Offer extends Build {
  /** For `version.image`. Absent where the kubelet's version fixes the image. */
  readonly image?: string;
  /** These two only where the publisher says so. */
  readonly kubelet?: string;
  readonly runtime?: string;
  readonly createdAt?: number;
  /** What whoever takes it should know. */
  readonly caveat?: string;
}

/** The images that one publisher releases one after the other, for one purpose. */
export interface Line {
  /** Pools whose lines have one id should run the same build. It may name an architecture. */
  readonly id: string;
  readonly current: Build;
  /** In any order, and perhaps with older builds among them. */
  readonly offers: readonly Offer[];
  /** The pool's bootstrap installs the tuple's kubelet and runtime, whatever the image holds. */
  readonly installs?: boolean;
  /** The minor version that was asked for picks the image, so one `version.image` may serve several. */
  readonly byMinor?: boolean;
  /** The control plane's minor version, as the stack sets it or else as it is. */
  readonly controlPlane?: string;
  readonly notes?: readonly string[];
}

/** Resolves to a line, or to why the pool has none. */
export type Catalog = (question: Question) => Promise<Line | string>;
