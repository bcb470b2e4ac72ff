import type * as groups from "@pulumi/gcp/compute/instanceGroupManager";
import type * as templates from "@pulumi/gcp/compute/instanceTemplate";
import { loadPeer } from "../../engine/ports/peer-dependencies";

/** The two modules that a pool needs. The package's index would cost every preview seconds. */
export function loadSdk(): Pick<typeof groups, "InstanceGroupManager"> &
  Pick<typeof templates, "InstanceTemplate"> {
  /* eslint-disable @typescript-eslint/no-require-imports */
  return loadPeer("GCP", ["@pulumi/gcp", "google-auth-library"], () => ({
    ...(require("@pulumi/gcp/compute/instanceGroupManager") as typeof groups),
    ...(require("@pulumi/gcp/compute/instanceTemplate") as typeof templates),
  }));
}
