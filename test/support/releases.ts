import { installableKubernetes } from "../../sandbox/toolchain";
import { parseVersion } from "../../engine/domain/versions";

/** The control plane that the sandbox tests run against. Absent: the sandbox's own choice. */
export const KUBERNETES = process.env.NODEROLL_TEST_KUBERNETES || undefined;

const newest = installableKubernetes(KUBERNETES ?? "1.34");

/** The upgrade that the tests make: from the minor version before the control plane's, up to its own. */
export const OLD = { kubelet: `1.${parseVersion(newest)!.minor - 1}.4`, image: "node-old" };
export const NEW = { kubelet: newest, image: "node-new" };
