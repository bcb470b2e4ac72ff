import { UserError } from "../../engine/domain/errors";
import { loadPeer } from "../../engine/ports/peer-dependencies";
import type { Cloud } from "../../engine/ports/cloud";
import type { Cluster } from "../../engine/ports/cluster";
import type { CloudRef } from "../../engine/domain/spec";
import type * as driver from "./cloud";
import { gcpRef } from "./ref";

export function openCloud(ref: CloudRef, cluster: Cluster): Cloud {
  const { data } = gcpRef.safeParse(ref);
  if (!data) throw new UserError("the GCP project is not known: run `pulumi config set gcp:project PROJECT`");
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { GcpCloud } = loadPeer<typeof driver>("GCP", ["google-auth-library"], () => require("./cloud"));
  return new GcpCloud(data, cluster, process.env);
}
