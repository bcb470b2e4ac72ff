// What a capture could not read, as a finding.
import type { Finding } from "../domain/findings";
import type { Gap } from "../domain/recreation";
import { ifAny } from "../preflight/phrases";

/** One for all gaps, with each permission in its message, since a short plan shows few findings and no fixes. */
export function unreadFindings(gaps: readonly Gap[]): Finding[] {
  const named = gaps.map(({ what, needs }) => (needs ? `${what} (needs \`${needs}\`)` : what));
  return ifAny(named, () => ({
    code: "access-unchecked",
    severity: "warning",
    message: `the plan leaves out ${named.join(", ")}`,
    fix: gaps.some(({ needs }) => needs)
      ? "use credentials with those permissions; `noderoll check --print-role` prints the role"
      : "look at those yourself",
    objects: [],
  }));
}
