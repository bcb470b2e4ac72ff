// Who is behind this process. It is what they say of themselves, so it is for people to read and proves nothing.
import { hostname, userInfo } from "node:os";

/** Of GitHub Actions, GitLab, Azure Pipelines, Buildkite, CircleCI, Jenkins and sudo. */
const ACTOR_VARIABLES = [
  "GITHUB_TRIGGERING_ACTOR",
  "GITHUB_ACTOR",
  "GITLAB_USER_LOGIN",
  "BUILD_REQUESTEDFOR",
  "BUILDKITE_BUILD_CREATOR",
  "CIRCLE_USERNAME",
  "BUILD_USER_ID",
  "SUDO_USER",
];

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user often has no entry in /etc/passwd.
    return `uid-${process.getuid?.()}`;
  }
}

/** `user@host`, or `kim via runner@host` where somebody has had it started. */
export function localUser(env = process.env): string {
  const actor = ACTOR_VARIABLES.map((name) => env[name]?.trim()).find(Boolean);
  return `${actor ? `${actor} via ` : ""}${userName()}@${hostname()}`;
}
