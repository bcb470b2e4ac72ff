// Who a stack's default GCP provider is, by its config. `components/gcp/account` asks the provider itself.
import { z } from "zod";
import { UserError } from "../../engine/domain/errors";
import type { StackSettings } from "../catalog";
import { providerSetting } from "../settings";
import { PROJECT_VARIABLES } from "./names";
import type { GcpRef } from "./ref";

export function providerRef(stack: StackSettings): GcpRef {
  const project =
    providerSetting(stack, "gcp:project", z.string()) ??
    PROJECT_VARIABLES.map((name) => process.env[name]?.trim()).find(Boolean);
  if (!project)
    throw new UserError("the GCP project is not set: run `pulumi config set gcp:project PROJECT`");
  // A rollout takes a key or a token in the config only if the environment has it too.
  const credentials = stack.provider("gcp:accessToken") ? undefined : stack.provider("gcp:credentials");
  return {
    project,
    keyFile: typeof credentials === "string" && !/[{\n]/.test(credentials) ? credentials.trim() : undefined,
    impersonate: providerSetting(stack, "gcp:impersonateServiceAccount", z.string()),
    delegates: providerSetting(stack, "gcp:impersonateServiceAccountDelegates", z.array(z.string())),
  };
}
