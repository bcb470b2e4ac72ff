// IAM for the fake: whoever runs Pulumi holds the role of the manual, and nothing more.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../root";
import { ApiError } from "./compute";

export const ACCESS_TOKEN = "fake-access-token";
/** Of an account that holds only what a preview needs. */
export const PREVIEW_TOKEN = `${ACCESS_TOKEN}-preview`;
/** Of another tool than noderoll, whose account may do anything. */
export const OWNER_TOKEN = `${ACCESS_TOKEN}-owner`;

export const GCP_ROLE = "examples/iam/gcp.yaml";

export interface Role {
  readonly permissions: readonly string[];
  /** A preview holds the permissions whose last word is one of these. */
  readonly previewVerbs: readonly string[];
}

const spansIn = (text: string): string[] => [...text.matchAll(/`([^`]+)`/g)].map(([, span]) => span);

/** With `purposes`, only the paragraphs whose comment starts with one of them. */
export function documentedRole(purposes?: readonly string[], file = GCP_ROLE): Role {
  const text = readFileSync(join(ROOT, file), "utf8");
  const paragraphs = text.split(/\n\n|includedPermissions:\n/).map((it) => it.trim());
  const paragraphsFor = (purpose: string): string[] => {
    const found = paragraphs.filter((it) => it.startsWith(`# ${purpose}`));
    return found.length > 0 ? found : assert.fail(`${file} has nothing for ${purpose}`);
  };
  // An item in a comment is granted on one resource, apart from the role.
  const permissions = (purposes?.flatMap(paragraphsFor) ?? paragraphs).flatMap(
    (it) => it.match(/(?<=^[ #] - )\w+\.\w+\.\w+/gm) ?? [],
  );
  const previewVerbs = spansIn(/A preview needs only the permissions that end in .*/.exec(text)?.[0] ?? "");
  assert.ok(permissions.length > 0 && previewVerbs.length > 0, `${file} no longer reads as a role`);
  return { permissions, previewVerbs };
}

function grants({ permissions, previewVerbs }: Role, token: string, permission: string): boolean {
  const verb = permission.split(".").at(-1)!;
  return (
    permissions.includes(permission) && (!token.startsWith(PREVIEW_TOKEN) || previewVerbs.includes(verb))
  );
}

export const forbidden = (permission: string, path: string): ApiError =>
  new ApiError(403, "forbidden", `Required '${permission}' permission for '${path}'`);

export class Iam {
  private readonly documented: Role;
  /** A test may give the caller less than the manual does. */
  role: Role;
  /** The permissions that calls were refused for. */
  readonly refused = new Set<string>();

  /** `misuse` gets each call that the manual does not grant, since the caller may swallow its refusal. */
  constructor(
    private readonly misuse: string[] = [],
    private readonly file = GCP_ROLE,
  ) {
    this.role = this.documented = documentedRole(undefined, file);
  }

  authorize(token: string, permissions: readonly string[], path: string): void {
    if (token === OWNER_TOKEN) return;
    const who = token.startsWith(PREVIEW_TOKEN) ? "a preview" : "a run";
    const undocumented = permissions.filter((it) => !grants(this.documented, token, it));
    for (const it of undocumented) this.misuse.push(`${this.file} does not grant ${who} ${it}, for ${path}`);
    const missing = permissions.filter((it) => !grants(this.role, token, it));
    for (const it of missing) this.refused.add(it);
    if (missing.length > 0) throw forbidden(missing[0], path);
  }
}
