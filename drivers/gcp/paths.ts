import { UserError } from "../../engine/domain/errors";
import { pathOf } from "./names";

const GROUP = /^(projects\/([^/]+)\/(zones|regions)\/([a-z0-9-]+))\/instanceGroupManagers\/([a-z0-9-]+)$/;

export interface GroupPath {
  readonly project: string;
  /** Where its operations are: `projects/P/zones/Z` or `projects/P/regions/R`. */
  readonly scope: string;
  readonly regional: boolean;
  /** Its zone or region. */
  readonly location: string;
  readonly name: string;
}

export function lastPart(url: string): string {
  return pathOf(url).replace(/.*\//, "");
}

export function parseGroup(id: string): GroupPath {
  const [, scope = "", project = "", kind, location = "", name] = GROUP.exec(id) ?? [];
  if (!name) {
    throw new UserError(
      `"${id}" is no managed instance group: write projects/PROJECT/zones/ZONE/instanceGroupManagers/NAME, ` +
        `or regions/REGION for a regional one`,
    );
  }
  return { project, scope, regional: kind === "regions", location, name };
}

/** How gcloud's `instance-groups managed` commands name the group. */
export function gcloudArguments(id: string): string {
  const { project, regional, location, name } = parseGroup(id);
  return `${name} --project ${project} --${regional ? "region" : "zone"} ${location}`;
}

/** The `Instance.id`, `ZONE/NAME`, in a providerID of this project. */
export function instanceIdIn(providerId: string, project: string): string | undefined {
  const [, owner, id] = /^gce:\/\/([^/]+)\/([a-z0-9-]+\/[a-z0-9-]+)$/.exec(providerId) ?? [];
  return owner === project ? id : undefined;
}

export function instancePath(instanceId: string): string {
  return `zones/${instanceId.replace("/", "/instances/")}`;
}
