import type { Reading } from "./readings";

/** What preflight learns from trying a check once. */
export type Probe =
  | { readonly kind: "read"; readonly reading: Reading }
  /** The source says that the check itself is wrong, whoever asks: a syntax error, an alarm that does not exist. */
  | { readonly kind: "rejected"; readonly cause: string }
  /** This process lacks its program or its token. */
  | { readonly kind: "cannot-run"; readonly cause: string }
  /** Only a rollout runs a command. */
  | { readonly kind: "not-run" };
