// Asks the API server whether it would admit a pod, and reads its answer.
import type { V1SelfSubjectReview } from "@kubernetes/client-node";
import type { ClusterState } from "../../../engine/domain/cluster-state";
import type { Pod } from "../../../engine/domain/objects";
import type { Refusal, RefusalCode } from "../../../engine/domain/recreation";
import { MINUTE } from "../../../engine/domain/settings";
import { excerpt } from "../../excerpt";
import { bodyOf, hasCause, statusOf, succeeded } from "../connection/answers";
import type { Answer } from "../connection/answers";
import { checkQuotas } from "./admission";
import { KINDS } from "./kinds";
import { Unchecked } from "./lookup";
import type { Lookup } from "./lookup";
import { EXCEEDED_QUOTA, lastingExcess } from "./quotas";
import type { Check } from "./references";
import { runningSpec } from "./replacement";
import type { Replacement } from "./replacement";
import { backendRefusal, webhooksOf } from "./webhooks";

const WHAT = "admission webhooks and policies";
const LONGEST_MESSAGE = 300;

// Admission gives most refusals the same status and reason, so only the words tell them apart.
const WEBHOOK_DENIAL = /admission webhook "([^"]+)" denied the request/;
const POLICY_DENIAL = /ValidatingAdmissionPolicy '([^']+)'.* denied request/;
const WEBHOOK_FAILURE = /failed calling webhook "([^"]+)"/;
const LASTING_FAILURE = /service "[^"]+" not found|no such host|x509:/;
// What each matches holds nothing of the pod but the name of an object.
const PLUGINS: readonly [RegExp, RefusalCode][] = [
  [/violates PodSecurity( "[\w.:]+")?/, "pod-security"],
  [
    /serviceaccount "[^"]+" not found|no PriorityClass with name( \S+ was found)?|RuntimeClass "[^"]+" not found/,
    "missing-reference",
  ],
  [
    /failed quota(: [\w.-]+(: must specify [\w.,]+)?)?|insufficient quota|(\w+imum \S+ usage|ratio) per (Container|Pod) is( [\w.]+)?|must be less than or equal to \S+ limit/,
    "quota-refuses",
  ],
];
const NOT_ABOUT_THE_POD =
  /cannot create resource|does not support dry run|status unknown for quota|not yet ready to handle request|security context constraint/;
const READS_THE_CALLER = /\b(userInfo|authorizer)\b/;

/** The start of the server's words, without the pod's name, so that workloads with one cause read alike. */
function wordsOf(answer: Answer): string {
  const message = excerpt(statusOf(answer).message ?? `status ${answer.status}`, Infinity)
    .replace(/^(pods?|Pod) "[^"]*" is (forbidden|invalid): |^Internal error occurred: /, "")
    // A validation error quotes the value, which can be that of an environment variable.
    .replace(/(Invalid|Duplicate|Unsupported) value: ("(\\.|[^"\\])*"|\S*\{.*\})/g, "$1 value");
  return message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE)}...` : message;
}

function callerName(lookup: Lookup): Promise<string | undefined> {
  const read = async (): Promise<string | undefined> => {
    const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
    const answer = await lookup.send({ method: "POST", path, body: {} });
    return bodyOf<V1SelfSubjectReview>(answer, "name the caller").status?.userInfo?.username;
  };
  return lookup.cached("caller", read, MINUTE).catch(() => undefined);
}

/** The controller is another user, so a denial that looks at who is asking says nothing of its requests. */
async function concernsTheCaller(lookup: Lookup, message: string): Promise<boolean> {
  const [webhook, policy] = [WEBHOOK_DENIAL.exec(message)?.[1], POLICY_DENIAL.exec(message)?.[1]];
  const rules = policy
    ? lookup.find(KINDS.policies, undefined, policy).then((it) => it?.spec)
    : webhooksOf(lookup).then((all) => all.find(({ name }) => name === webhook)?.matchConditions);
  const [text, caller] = await Promise.all([
    rules.then(
      (it) => JSON.stringify(it ?? ""),
      () => "",
    ),
    callerName(lookup),
  ]);
  const words = message.split(/[\s"'`,()[\]]+/).map((word) => word.replace(/[.:;]$/, ""));
  return READS_THE_CALLER.test(text) || (!!caller && words.includes(caller));
}

async function webhookFailure(
  lookup: Lookup,
  state: ClusterState,
  full: string,
  message: string,
): Promise<Refusal> {
  const [unquoted, name] = WEBHOOK_FAILURE.exec(full) ?? [];
  const refusal = { code: "webhook-unavailable", message, unquoted } as const;
  if (LASTING_FAILURE.test(full)) return refusal;
  const webhook = (await webhooksOf(lookup).catch(() => [])).find((it) => it.name === name);
  if (webhook?.clientConfig.url && /connection refused/.test(full)) return refusal;
  const backend = webhook && (await backendRefusal(lookup, state, webhook).catch(() => undefined));
  return backend ?? { ...refusal, mayPass: true };
}

/** Throws where the answer says nothing of what the controller would be told. */
export async function dryRun(lookup: Lookup, state: ClusterState, pod: Pod, replacement: Replacement): Check {
  const { metadata, spec } = replacement;
  await lookup.require({ verb: "create", group: "", resource: "pods" }, WHAT);
  const answer = await lookup.send({
    method: "POST",
    path: `/api/v1/namespaces/${pod.namespace}/pods`,
    query: { dryRun: "All", fieldValidation: "Ignore" },
    body: { apiVersion: "v1", kind: "Pod", metadata, spec },
  });
  if (succeeded(answer)) return [];
  const { message: full = "", reason } = statusOf(answer);
  const message = wordsOf(answer);
  const unchecked = new Unchecked({
    what: `${WHAT} (${message})`,
    unquoted: `${WHAT} (a dry run decided nothing)`,
  });
  // A webhook picks its own status code, so its denial can look like any other answer.
  const [webhook, policy] = [WEBHOOK_DENIAL.exec(full), POLICY_DENIAL.exec(full)];
  if (webhook ?? policy) {
    if (answer.status === 429 || (await concernsTheCaller(lookup, full))) throw unchecked;
    const unquoted = webhook?.[0] ?? `ValidatingAdmissionPolicy '${policy?.[1]}' denied the request`;
    return [{ code: "admission-denies", message, unquoted }];
  }
  // Storage finds that the name is taken only after admission has passed the pod.
  if (reason === "AlreadyExists") return [];
  if (hasCause(answer, "NamespaceTerminating")) return [{ code: "namespace-terminating", message }];
  if (WEBHOOK_FAILURE.test(full)) return [await webhookFailure(lookup, state, full, message)];
  if (EXCEEDED_QUOTA.test(full)) {
    // Quotas come last in admission, so all else has passed. The server names only the first that is full.
    const excess = lastingExcess(full, await runningSpec(lookup, pod));
    if (excess) return [{ code: "quota-refuses", message: excess }];
    const others = await checkQuotas(lookup, pod, replacement);
    return others.length > 0 ? others : [{ code: "quota-refuses", message, onlyExtra: true }];
  }
  for (const [words, code] of PLUGINS) {
    const [unquoted] = words.exec(full) ?? [];
    if (unquoted) return [{ code, message, unquoted }];
  }
  if (answer.status !== 403 || NOT_ABOUT_THE_POD.test(full)) throw unchecked;
  return [{ code: "admission-denies", message, unquoted: "an admission plugin denied the request" }];
}
