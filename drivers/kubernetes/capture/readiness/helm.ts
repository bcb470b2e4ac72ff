// The removed APIs in the manifests of Helm's releases. Those are Secrets, and hold Secrets: only names leave here.
import { gunzipSync } from "node:zlib";
import type { V1Secret } from "@kubernetes/client-node";
import { z } from "zod";
import type { HelmObject } from "../../../../engine/capture/readiness/facts";
import { groupBy } from "../../../../engine/domain/group-by";
import { REMOVED_APIS, removedApi } from "../../../../engine/domain/release-removals";
import { firstFew } from "../../../../engine/domain/words";
import type { Raw } from "../../connection/answers";
import { list } from "../../listing";
import type { Reader } from "../reader";
import { documentIn } from "./documents";

const MIB = 2 ** 20;
/** Once unpacked. */
const [LARGEST_RELEASE, ALL_RELEASES] = [32 * MIB, 1024 * MIB];
/** No larger object fits in etcd. */
const LARGEST_OBJECT = 1.5 * MIB;
/** A Secret holds up to 1 MiB. */
const PAGE_SIZE = 25;

const API_VERSIONS = [...new Set(REMOVED_APIS.map(({ apiVersion }) => apiVersion.replaceAll(".", "\\.")))];
/** Parsing is slow, and nearly all documents need none. */
const NAMES_REMOVED_API = new RegExp(`apiVersion["']?: *["']?(${API_VERSIONS.join("|")})\\b`);

const objectSchema = z.object({
  apiVersion: z.unknown().optional(),
  kind: z.unknown().optional(),
  metadata: z.object({ name: z.coerce.string().max(253).optional() }).nullish(),
});
const documentSchema = objectSchema.extend({ items: z.array(objectSchema).nullish() }).nullable();

interface Revision {
  readonly release: string;
  readonly version: number;
  /** Absent: it is damaged or too large. */
  readonly objects?: readonly HelmObject[];
}

function objectsIn(manifest: string, release: string): HelmObject[] | undefined {
  const objects: HelmObject[] = [];
  for (const text of manifest.split(/^---.*$/m).filter((it) => NAMES_REMOVED_API.test(it))) {
    const document = text.length > LARGEST_OBJECT ? undefined : documentIn(text, documentSchema);
    if (document === undefined) return undefined;
    for (const { apiVersion, kind, metadata } of document ? (document.items ?? [document]) : []) {
      const api = removedApi(apiVersion, kind);
      if (api)
        objects.push({ release, apiVersion: api.apiVersion, kind: api.kind, name: metadata?.name ?? "" });
    }
  }
  return objects;
}

/** The newest deployed revision of each. A failed upgrade can leave an older one marked as deployed too. */
export async function readHelm(reader: Reader): Promise<HelmObject[]> {
  let room = ALL_RELEASES;

  /** JSON, gzipped, in Helm's base64, in the Secret's. */
  function manifestIn(stored = ""): string | undefined {
    const packed = Buffer.from(Buffer.from(stored, "base64").toString(), "base64");
    const maxOutputLength = Math.min(room, LARGEST_RELEASE);
    // A release that cannot be unpacked may have taken all of this.
    room -= maxOutputLength;
    try {
      const json = packed[0] === 0x1f ? gunzipSync(packed, { maxOutputLength }) : packed;
      room += Math.max(0, maxOutputLength - json.length);
      return z.object({ manifest: z.string().default("") }).parse(JSON.parse(json.toString())).manifest;
    } catch {
      return undefined;
    }
  }

  function slim({ metadata: { namespace, name, labels } = {}, data }: Raw<V1Secret>): Revision {
    const release = `${namespace}/${labels?.name ?? name}`;
    const manifest = manifestIn(data?.release);
    const objects = manifest === undefined ? undefined : objectsIn(manifest, release);
    return { release, version: Number(labels?.version) || 0, objects };
  }

  const query = { labelSelector: "owner=helm,status=deployed", fieldSelector: "type=helm.sh/release.v1" };
  const source = { name: "secrets", path: "/api/v1/secrets", query, pageSize: PAGE_SIZE, slim };
  const listed = await reader.ifAllowed({ what: "Helm's releases", needs: "list secrets" }, () =>
    list(reader.transport, source),
  );
  const newest = [...groupBy(listed?.rows ?? [], ({ release }) => [release]).values()].map((revisions) =>
    revisions.reduce((a, b) => (b.version > a.version ? b : a)),
  );
  const damaged = newest.filter(({ objects }) => !objects).map(({ release }) => release);
  if (damaged.length > 0) reader.unread.push({ what: `Helm's ${firstFew(damaged)} (damaged or too large)` });
  return newest.flatMap(({ objects = [] }) => objects);
}
