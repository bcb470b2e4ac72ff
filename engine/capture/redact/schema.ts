// The list of allowed fields, which is also what a snapshot file is checked against. Each string says what kind it is:
// `name` for an object's, `word` for a label's or the like, `text(keep.message)` for anybody else's words.
import { z } from "zod";
import { ADMISSION_CODES } from "../../domain/finding-codes/admission";
import type { Gap, Refusal, RefusalCode } from "../../domain/recreation";
import { time } from "../../domain/time";
import type { FailClosedWebhook } from "../../ports/cluster";
import type { EvictionWebhook } from "../../ports/eviction-webhook";
import type { Capture, CapturedRecreation } from "../capture";
import { fields, list, MOST_PODS, nameSchema, text, yes } from "./parts";
import type { Filters } from "./parts";
import { placementSchemas } from "./placement-schema";
import { readinessSchema } from "./readiness-schema";
import { tablesSchema } from "./table-schemas";

/** Good for one capture, since it remembers what it has parsed. */
export function captureSchema(keep: Filters): z.ZodType<Capture> {
  const name = nameSchema(keep);
  const { selector } = placementSchemas(keep);
  const gap = fields<Omit<Gap, "unquoted">>({ what: text(), needs: text().optional() });
  const refusal = fields<Omit<Refusal, "unquoted">>({
    code: z.enum(Object.keys(ADMISSION_CODES) as RefusalCode[]),
    message: text(),
    pod: name.optional(),
    mayPass: yes,
  });
  const recreation = fields<CapturedRecreation>({
    // Each ends with a label's value.
    templates: list(
      text((key) => key.replace(/(?<= ).*/s, keep.word)),
      MOST_PODS,
    ),
    refusals: list(refusal),
    gaps: list(gap),
    ofExtraPod: refusal.optional(),
  });
  return fields<Capture>({
    takenAt: time,
    clusterName: text(keep.context).optional(),
    serverVersions: list(text()),
    unread: list(gap),
    volumeLimitsUnread: text().optional(),
    hashUsersUnread: list(text()),
    devicesForbidden: z.boolean(),
    failClosedWebhooks: list(fields<FailClosedWebhook>({ name, namespace: name, backends: selector })),
    evictionWebhooks: list(fields<EvictionWebhook>({ name, namespaces: selector.optional() })),
    webhookNames: list(name).optional(),
    recreation: list(recreation, MOST_PODS).optional(),
    budgetsUnread: z.boolean().optional(),
    readiness: readinessSchema(keep).optional(),
    tables: tablesSchema(keep),
  });
}

/** The first fault, as `tables.pods[3].name: is not a Kubernetes name`. */
export function faultOf({ issues: [first] }: z.ZodError): string {
  return [z.core.toDotPath(first?.path ?? []), first?.message].filter(Boolean).join(": ");
}
