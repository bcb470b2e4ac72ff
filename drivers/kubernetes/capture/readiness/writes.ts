// Who has written objects through a removed API, from their managedFields.
import type { ApiWrite, ReadinessGap } from "../../../../engine/capture/readiness/facts";
import { groupBy } from "../../../../engine/domain/group-by";
import { REMOVED_APIS } from "../../../../engine/domain/release-removals";
import type { RemovedApi } from "../../../../engine/domain/release-removals";
import { RELEASES } from "../../../../engine/domain/release-table";
import type { ApiObject } from "../../listing";
import { timeOf } from "../../slim/shared";
import type { Reader } from "../reader";

const METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
/** Kubernetes' own programs move to the new API with their release. */
const OWN_MANAGER =
  /^(api-priority-and-fairness-config-.*|kube-(apiserver|controller-manager|scheduler)|kubelet)$/;

const pathOf = (apiVersion: string, { resource }: RemovedApi): string => `/apis/${apiVersion}/${resource}`;
const removedByPath = groupBy(REMOVED_APIS, (api) => (api.replacement ? [pathOf(api.replacement, api)] : []));

/** `path` is that of the list in which the object came. */
export function writesIn(path: string, { metadata = {} }: ApiObject): ApiWrite[] {
  const removed = removedByPath.get(path);
  if (!removed) return [];
  const { namespace, name = "", managedFields = [] } = metadata;
  return managedFields.flatMap(({ apiVersion, manager = "", time = "" }) => {
    const api = removed.find((it) => it.apiVersion === apiVersion);
    if (!api || OWN_MANAGER.test(manager)) return [];
    // A manager that has moved on keeps its old entry for the fields that it has not changed since.
    if (managedFields.some((it) => it.manager === manager && (it.time ?? "") > time)) return [];
    const at = timeOf(time || undefined);
    const { kind } = api;
    return {
      apiVersion: api.apiVersion,
      kind,
      ...(namespace && { namespace }),
      name,
      manager,
      ...(at && { at }),
    };
  });
}

/** Of the kinds whose removed API the server still has. Each is listed by its replacement, which counts as no use. */
export async function readWrites(reader: Reader): Promise<ApiWrite[]> {
  // A version is served while any of its kinds is, so the kinds that no supported server has are not asked for.
  const recent = REMOVED_APIS.filter(({ minor }) => minor > RELEASES[0].minor);
  const writes = recent.map(async (api) => {
    const { apiVersion, resource, replacement, minor } = api;
    if (!replacement || !(await reader.isServed({ path: pathOf(apiVersion, api) }))) return [];
    const path = pathOf(replacement, api);
    const slim = (object: ApiObject): ApiWrite[] => writesIn(path, object);
    const rows = await reader.tryList({ name: resource, path, accept: METADATA_ONLY, slim });
    if (typeof rows !== "string") return rows.flat();
    const gap: ReadinessGap = { what: `who writes ${resource} through ${apiVersion} (${rows})`, from: minor };
    reader.unread.push(gap);
    return [];
  });
  return (await Promise.all(writes)).flat();
}
