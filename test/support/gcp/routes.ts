import type { compute_v1 as v1 } from "@googleapis/compute";
import { merged, storedGroup, storedProperties } from "./api-defaults";
import { byProjectId, image, machineType, PROJECT } from "./catalog";
import { check, notFound, type FakeCompute } from "./compute";
import { toCreateTemplate, toLaunchFrom } from "./dependent-permissions";

export interface Request {
  readonly path: string;
  /** The first group of the route's pattern. */
  readonly subject: string;
  readonly query: URLSearchParams;
  readonly body: object;
}

export interface Route {
  readonly name: string;
  readonly method: string;
  readonly pattern: RegExp;
  readonly permission: string;
  /** A write answers with an operation. */
  readonly writes: boolean;
  /** The other permissions that this request needs. */
  alsoNeeds?(request: Request): string[];
  /** A write may return the id of what it made. */
  handle(request: Request): unknown;
}

export const permissionsFor = (route: Route, request: Request): string[] => [
  route.permission,
  ...(route.alsoNeeds?.(request) ?? []),
];

export function routesOf(compute: FakeCompute, pageSize: () => number): Route[] {
  const project = `projects/${PROJECT}`;
  const group = `(${project}/(?:zones|regions)/[^/]+/instanceGroupManagers/[^/]+)`;
  const template = `(${project}/(?:global|regions/[^/]+)/instanceTemplates/[^/]+)`;
  const route =
    (writes: boolean) =>
    (
      name: string,
      call: string,
      permission: string,
      handle: Route["handle"],
      alsoNeeds?: Route["alsoNeeds"],
    ): Route => {
      const [method, path] = call.split(" ");
      return {
        name,
        method,
        pattern: new RegExp(`^${path}$`),
        permission: `compute.${permission}`,
        writes,
        alsoNeeds,
        handle,
      };
    };
  const [read, write] = [route(false), route(true)];
  const found = <Resource>(path: string, resource: Resource | undefined) => {
    if (!resource) throw notFound(path);
    return resource;
  };
  // As in the API, an empty list has no key at all.
  const page = <Item>({ query }: Request, all: Item[]) => {
    const start = Number(query.get("pageToken") ?? 0);
    check(Number.isInteger(start), "pageToken");
    const end = start + pageSize();
    return {
      items: all.length ? all.slice(start, end) : undefined,
      nextPageToken: end < all.length ? String(end) : undefined,
    };
  };
  const other = ({ path }: Request) => found(path, compute.others.get(path));
  /** A template's id serves in place of its name. */
  const templatePath = (link: string): string => {
    const path = byProjectId(link.slice(link.indexOf("projects/")).split("?")[0]);
    return [...compute.templates].find(([, { id }]) => path.endsWith(`/${id}`))?.[0] ?? path;
  };
  const groupIn = ({ body }: Request): v1.Schema$InstanceGroupManager => {
    const sent: v1.Schema$InstanceGroupManager = body;
    const versions = sent.versions?.map((it) => ({
      ...it,
      name: it.name || undefined,
      // An answer always has it, and the provider relies on that.
      targetSize: it.targetSize ?? {},
      instanceTemplate: templatePath(it.instanceTemplate ?? ""),
    }));
    return { ...sent, ...(versions && { versions }) };
  };
  const toGiveTemplates = (request: Request): string[] =>
    (groupIn(request).versions ?? []).flatMap(({ instanceTemplate }) =>
      toLaunchFrom(compute.templates.get(instanceTemplate!)?.properties ?? {}),
    );
  const templateIn = ({ body }: Request): v1.Schema$InstanceTemplate => body;

  return [
    write(
      "insertGroup",
      `POST ${project}/((?:zones|regions)/[^/]+)/instanceGroupManagers`,
      "instanceGroupManagers.create",
      (request) => void compute.insertGroup(request.subject, storedGroup(request.subject, groupIn(request))),
      (request) => ["compute.instanceGroups.create", ...toGiveTemplates(request)],
    ),
    write(
      "deleteGroup",
      `DELETE ${group}`,
      "instanceGroupManagers.delete",
      ({ path }) => compute.deleteGroup(path),
      () => ["compute.instanceGroups.delete"],
    ),
    read("getGroup", `GET ${group}`, "instanceGroupManagers.get", ({ path }) => compute.group(path)),
    read(
      "listManagedInstances",
      `POST ${group}/listManagedInstances`,
      "instanceGroupManagers.get",
      (request) => {
        const { items, nextPageToken } = page(request, compute.managedInstances(request.subject));
        return {
          managedInstances: items,
          nextPageToken,
        } satisfies v1.Schema$InstanceGroupManagersListManagedInstancesResponse;
      },
    ),
    read(
      "listGroups",
      `GET ${project}/aggregated/instanceGroupManagers`,
      "instanceGroupManagers.list",
      (request) => {
        const { items = [], nextPageToken } = page(request, [...compute.groups]);
        const scopes: Record<string, v1.Schema$InstanceGroupManagersScopedList> = {
          "zones/us-east1-b": { warning: { code: "NO_RESULTS_ON_PAGE" } },
        };
        for (const [path, manager] of items) {
          const scope = path.split("/").slice(2, 4).join("/");
          (scopes[scope] ??= { instanceGroupManagers: [] }).instanceGroupManagers!.push(manager);
        }
        return { items: scopes, nextPageToken } satisfies v1.Schema$InstanceGroupManagerAggregatedList;
      },
    ),
    read(
      "listZonalGroups",
      `GET ${project}/zones/[^/]+/instanceGroupManagers`,
      "instanceGroupManagers.list",
      (request) => {
        const inZone = [...compute.groups].filter(([path]) => path.startsWith(`${request.path}/`));
        return page(
          request,
          inZone.map(([, manager]) => manager),
        ) satisfies v1.Schema$InstanceGroupManagerList;
      },
    ),
    write(
      "patchGroup",
      `PATCH ${group}`,
      "instanceGroupManagers.update",
      (request) => {
        const patch = groupIn(request);
        const patched = Object.entries(merged(compute.group(request.path), patch));
        compute.patchGroup(request.path, Object.fromEntries(patched.filter(([field]) => field in patch)));
      },
      toGiveTemplates,
    ),
    write("resize", `POST ${group}/resize`, "instanceGroupManagers.update", ({ subject, query }) =>
      compute.resize(subject, Number(query.get("size"))),
    ),
    write(
      "createInstances",
      `POST ${group}/createInstances`,
      "instanceGroupManagers.update",
      ({ subject, body }) => compute.createInstances(subject, body),
    ),
    write(
      "deleteInstances",
      `POST ${group}/deleteInstances`,
      "instanceGroupManagers.update",
      ({ subject, body }) => compute.deleteInstances(subject, body),
    ),
    read("listTemplates", `GET ${project}/global/instanceTemplates`, "instanceTemplates.list", (request) => {
      const global = [...compute.templates.values()].filter(({ selfLink }) => selfLink!.includes("/global/"));
      return page(request, global) satisfies v1.Schema$InstanceTemplateList;
    }),
    write(
      "insertTemplate",
      `POST ${project}/global/instanceTemplates`,
      "instanceTemplates.create",
      (request) => {
        const { name, properties = {} } = templateIn(request);
        return compute.templates.get(compute.insertTemplate(name ?? "", storedProperties(properties)))!.id;
      },
      (request) => toCreateTemplate(templateIn(request).properties ?? {}),
    ),
    read("getTemplate", `GET ${template}`, "instanceTemplates.get", ({ path }) =>
      found(path, compute.templates.get(templatePath(path))),
    ),
    write("deleteTemplate", `DELETE ${template}`, "instanceTemplates.delete", ({ path }) =>
      compute.deleteTemplate(path),
    ),
    read("listInstances", `GET ${project}/zones/([^/]+)/instances`, "instances.list", (request) => {
      const machines = compute.vms
        .filter(({ id, zone }) => id && zone === request.subject)
        .map((vm) => compute.instance(vm));
      return page(request, machines) satisfies v1.Schema$InstanceList;
    }),
    read(
      "getInstance",
      `GET ${project}/zones/[^/]+/instances/([^/]+)`,
      "instances.get",
      ({ path, subject }) => {
        const vm = compute.vms.find(
          ({ name, zone, id }) => id && name === subject && path.includes(`/${zone}/`),
        );
        return compute.instance(found(path, vm));
      },
    ),
    read(
      "getMachineType",
      `GET ${project}/zones/([^/]+)/machineTypes/[^/]+`,
      "machineTypes.get",
      ({ path, subject }) => found(path, machineType(subject, path.split("/").at(-1)!)),
    ),
    read(
      "getImageFromFamily",
      "GET projects/[^/]+/global/images/family/[^/]+",
      "images.getFromFamily",
      ({ path }) => found(path, image(path)),
    ),
    read("getImage", "GET projects/[^/]+/global/images/[^/]+", "images.get", ({ path }) =>
      found(path, compute.images.get(path) ?? image(path)),
    ),
    read("listImages", "GET projects/[^/]+/global/images", "images.list", (request) => {
      const filter = request.query.get("filter");
      const [, family] = /^family ?= ?"?([\w-]+)"?$/.exec(filter ?? "") ?? [];
      check(!filter || family !== undefined, "filter");
      // Unlike gcloud, the API lists deprecated images too.
      const all = [...compute.images].filter(
        ([path, it]) => path.startsWith(`${request.path}/`) && (!family || it.family === family),
      );
      return page(
        request,
        all.map(([, it]) => it),
      ) satisfies v1.Schema$ImageList;
    }),
    read("getRegion", `GET ${project}/regions/[^/]+`, "regions.get", () => {
      const usage = compute.groups.size;
      const quotas = [
        { metric: "INSTANCE_GROUPS", limit: 2 * compute.groupQuota, usage },
        { metric: "INSTANCE_GROUP_MANAGERS", limit: compute.groupQuota, usage },
      ];
      return { quotas } satisfies v1.Schema$Region;
    }),
    read("getReservation", `GET ${project}/zones/[^/]+/reservations/[^/]+`, "reservations.get", other),
    read("getAutoscaler", `GET ${project}/[^/]+/[^/]+/autoscalers/[^/]+`, "autoscalers.get", other),
  ];
}
