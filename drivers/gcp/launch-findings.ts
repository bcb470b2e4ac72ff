// What would keep the pool's next machines from being created, or from booting.
import type { Finding } from "../../engine/domain/findings";
import type { PoolSpec } from "../../engine/domain/spec";
import type { Image, Reservation } from "./api";
import { Refused, unlessMissing, type GoogleClient } from "./client";
import { blocker, warning } from "./finding";
import { machineTypesOf, templatesOf, zonesOf, type Mig } from "./groups";
import { imagePath, isFamily } from "./images";
import { isBareMetal, LACKS_VTPM } from "./names";
import { lastPart } from "./paths";
import type { GcpRef } from "./ref";
import { gpusIn, type Templates } from "./templates";
import { canSurge } from "../../engine/strategies";

const MOST_PER_ZONE = 1000;

export interface Access {
  readonly client: GoogleClient;
  readonly templates: Templates;
  readonly ref: GcpRef;
}

export interface Launch {
  readonly image?: string;
  readonly machineTypes: readonly string[];
  readonly zones: readonly string[];
  readonly shielded: boolean;
  readonly reservation?: string;
  /** Beside any that the machine type brings. */
  readonly gpus: number;
}

export async function launchFindings(
  spec: PoolSpec,
  migs: readonly Mig[],
  access: Access,
): Promise<Finding[]> {
  const checks = (await launchesOf(spec, migs, access)).flatMap((launch) => [
    machineFindings(launch, access),
    reservationFindings(launch, spec, access),
  ]);
  const found = (await Promise.all(checks.map((check) => check.catch(unchecked)))).flat();
  return [...new Map([...found, ...sizeFindings(spec)].map((it) => [it.message, it])).values()];
}

/** An image or a reservation in another project may be usable, and yet not readable. */
function unchecked(error: unknown): Finding[] {
  if (!(error instanceof Refused && error.status === 403)) throw error;
  const message = `what the pool launches could not be checked: ${error.message}`;
  return [
    { code: "launch-unchecked", severity: "warning", message, fix: "grant that permission", objects: [] },
  ];
}

export async function launchesOf(
  spec: PoolSpec,
  migs: readonly Mig[],
  { templates, ref }: Access,
): Promise<Launch[]> {
  if (ref.launch) {
    const zones = spec.groups.flatMap(({ zone }) => zone ?? []);
    const { machineType, reservation } = ref.launch;
    const gpus = spec.details?.gpus ?? 0;
    const shielded = !LACKS_VTPM.test(machineType);
    return [{ image: spec.tuple?.image, machineTypes: [machineType], zones, shielded, reservation, gpus }];
  }
  const launches: Launch[] = [];
  for (const { id, manager } of migs) {
    const template = spec.groups.find((group) => group.id === id)?.template ?? templatesOf(manager)[0] ?? "";
    const properties = (await templates.read(template))?.properties;
    if (!properties) continue;
    const overrides = machineTypesOf(manager);
    launches.push({
      image: properties.disks?.find(({ boot }) => boot)?.initializeParams?.sourceImage ?? undefined,
      machineTypes: overrides.length > 0 ? overrides : [properties.machineType ?? ""],
      zones: zonesOf(id, manager),
      shielded: Boolean(properties.shieldedInstanceConfig?.enableVtpm),
      reservation: properties.reservationAffinity?.values?.[0],
      gpus: gpusIn(
        (properties.guestAccelerators ?? []).map((it) => [it.acceleratorType, it.acceleratorCount]),
      ),
    });
  }
  return launches;
}

async function machineFindings(launch: Launch, { client, templates, ref }: Access): Promise<Finding[]> {
  const found: Finding[] = [];
  const named = launch.image;
  const path = imagePath(named ?? "", ref.project);
  // A family is refused unread, since reading one takes a permission of its own.
  const image = named && !isFamily(path) ? await unlessMissing(client.get<Image>(path)) : undefined;
  if (named) found.push(...imageFindings(path, image, launch));

  for (const name of launch.machineTypes) {
    const types = await Promise.all(
      launch.zones.map((zone) => templates.machineType(ref.project, zone, name)),
    );
    const lacking = launch.zones.filter((_, index) => !types[index]);
    const object = `MachineType/${name}`;
    // With several types to pick from, a zone needs only one of them.
    if (lacking.length > 0 && launch.machineTypes.length === 1) {
      const message = `machine type ${name} is not offered in ${lacking.join(", ")}`;
      const fix = `pick zones from: gcloud compute machine-types list --filter name=${name}`;
      found.push(blocker("machine-type-unavailable", object, message, fix));
    }
    const wanted = types.map((type) => type?.architecture).find(isArchitecture);
    if (wanted && isArchitecture(image?.architecture) && image.architecture !== wanted) {
      const message = `image ${lastPart(path)} is for ${image.architecture}, and machine type ${name} is ${wanted}`;
      found.push(blocker("image-architecture", object, message, `give this pool an image for ${wanted}`));
    }
  }
  return found;
}

function isArchitecture(text: string | null | undefined): text is string {
  return text === "X86_64" || text === "ARM64";
}

function imageFindings(
  path: string,
  image: Image | undefined,
  { shielded, machineTypes }: Launch,
): Finding[] {
  const [name, project] = [lastPart(path), path.split("/")[1]];
  const block = (code: string, problem: string, fix: string): Finding[] => [
    blocker(code, `Image/${name}`, `image ${path} ${problem}`, fix),
  ];
  const list = `pick one from: gcloud compute images list --project ${project} --no-standard-images`;
  if (isFamily(path)) {
    const resolve = `gcloud compute images describe-from-family ${name} --project ${project} --format 'value(selfLink)'`;
    return block(
      "image-not-pinned",
      "is a family, so its nodes would differ unseen",
      `pin the result of: ${resolve}`,
    );
  }
  if (!image) return block("image-missing", "does not exist", list);
  if (["OBSOLETE", "DELETED"].includes(image.deprecated?.state ?? "")) {
    return block("image-missing", "is obsolete, and cannot be launched", list);
  }
  const lacks = (feature: string): boolean => !image.guestOsFeatures?.some(({ type }) => type === feature);
  const metal = machineTypes.find(isBareMetal);
  return [
    ...(shielded && lacks("UEFI_COMPATIBLE")
      ? block(
          "image-not-shielded",
          "cannot boot a Shielded VM",
          "build it with --guest-os-features UEFI_COMPATIBLE",
        )
      : []),
    ...(metal && lacks("IDPF")
      ? block(
          "image-lacks-idpf",
          `is not marked for IDPF, the network interface of ${metal}`,
          "build it with the idpf driver and --guest-os-features IDPF",
        )
      : []),
  ];
}

async function reservationFindings(
  { reservation, zones }: Launch,
  { settings }: PoolSpec,
  { client, ref }: Access,
): Promise<Finding[]> {
  if (!reservation) return [];
  const name = lastPart(reservation);
  const project = /^projects\/([^/]+)/.exec(reservation)?.[1] ?? ref.project;
  const surges = canSurge(settings);
  const found: Finding[] = [];
  for (const zone of zones) {
    const path = `projects/${project}/zones/${zone}/reservations/${name}`;
    const held = await unlessMissing(client.get<Reservation>(path));
    const { count, inUseCount } = held?.specificReservation ?? {};
    const object = `Reservation/${name}`;
    if (!held) {
      const fix = "reserve that name in each of the pool's zones";
      found.push(blocker("reservation-missing", object, `there is no reservation ${name} in ${zone}`, fix));
    } else if (surges && settings.onNoCapacity === "stop" && Number(inUseCount) >= Number(count)) {
      const message = `reservation ${name} in ${zone} is full, which leaves no room to surge`;
      const fix = "enlarge it, or set rollout.onNoCapacity to drain-first";
      found.push(warning("reservation-full", object, message, fix));
    }
  }
  return found;
}

function sizeFindings({ name, size, groups }: PoolSpec): Finding[] {
  const most = size.kind === "fixed" ? size.size : size.kind === "range" ? size.max : 0;
  if (most < MOST_PER_ZONE * groups.length || most === 0) return [];
  const message = `pool ${name} has up to ${most} nodes, and a zone's group holds ${MOST_PER_ZONE} with its surge`;
  return [blocker("group-too-large", `Pool/${name}`, message, "add a zone, or split the pool")];
}
