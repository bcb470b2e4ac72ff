import { UserError } from "../../../engine/domain/errors";
import { DO_NOT_DISRUPT } from "../../../engine/domain/marks";
import { selectorOf } from "../../../engine/domain/matching";
import type { Pod } from "../../../engine/domain/objects";
import { HOUR, MINUTE } from "../../../engine/domain/settings";
import { diffOf, NOW, table, type AppCase, type Case } from "./support";

const app = (given: AppCase, more: Case = {}): Case => ({ apps: [given], ...more });
const marked = (value: string, pod: Partial<Pod> = {}): Case =>
  app({ pod: { annotations: { [DO_NOT_DISRUPT]: value }, ...pod } });
const step = (more: AppCase = {}): AppCase => ({
  kind: "Workflow.argoproj.io",
  on: ["n1"],
  budgets: [],
  ...more,
  pod: { runsOnce: true, ...more.pod },
});

/** The case, after a change that `AppCase` cannot describe. */
function altered(given: Case, change: (state: ReturnType<typeof diffOf>["state"]) => void): Case {
  const { state } = diffOf(given);
  change(state);
  return { ...given, diff: { state } };
}

describe("preflight: waits", () => {
  const BLOCKS = ["blocker do-not-disrupt"];
  const WARNS = ["warning do-not-disrupt"];
  const slow = (preStopSeconds: number): Case => app({ pod: { gracePeriodSeconds: 7200, preStopSeconds } });
  const terminating = (pod: Partial<Pod>, more: AppCase = {}): Case =>
    altered(app({ on: ["n1", "n2", "n3"], budgets: [{ maxUnavailable: 2 }], ...more }), ({ pods }) =>
      pods.set({ ...pods.get("web-0")!, ready: false, deletionAt: NOW - HOUR, ...pod }),
    );
  const finalized = { kind: "StatefulSet", pod: { finalizers: ["example.com/keep"] } };

  table([
    ["blocks on a mark that outlasts the drain", marked("3h"), BLOCKS, /another 2h/, /drainTimeout above 2h/],
    [
      "blocks on Karpenter's older mark",
      app({ pod: { annotations: { "karpenter.sh/do-not-evict": "true" } } }),
      BLOCKS,
      /do-not-evict/,
    ],
    ["waits for one that runs out", marked("80m"), WARNS, /for 20m at most/],
    ["waits for one that runs out before a late node's drain does", marked("92m"), WARNS],
    ["waits for a marked run-once pod", marked("true", { runsOnce: true }), WARNS, /\(30m\) at most/],
    [
      "waits for a marked pod's deadline",
      marked("true", { activeDeadlineSeconds: 3900 }),
      WARNS,
      /for 5m at most/,
    ],
    [
      "blocks on a marked run-once pod that cannot start",
      marked("true", { runsOnce: true, phase: "Pending", ready: false, problem: "ImagePullBackOff" }),
      BLOCKS,
    ],
    [
      "says that nothing may restart a step",
      app(step()),
      ["warning running-jobs"],
      /10m at most.*nothing may restart/,
    ],
    ["waits for a bare run-once pod", app(step({ kind: "Pod" })), ["warning unmanaged-pods"], /at most/],
    [
      "blocks on one that has run for days",
      app(step({ kind: "Pod", pod: { startedAt: NOW - 72 * HOUR } })),
      ["blocker unmanaged-pods"],
    ],
    [
      "blocks on a preStop hook that outlasts the drain",
      slow(3600),
      ["blocker long-grace-period"],
      /above 1h/,
    ],
    ["only warns of a shorter one", slow(60), ["warning long-grace-period"]],
    [
      "blocks on a pod that its kubelet does not end",
      terminating({ containersRunning: true }),
      ["blocker stuck-terminating"],
    ],
    ["gives a kubelet time", terminating({ containersRunning: true, deletionAt: NOW - MINUTE }), []],
    [
      "passes a Deployment's pod that only a finalizer keeps",
      terminating({ finalizers: ["example.com/keep"] }),
      [],
    ],
    ["cannot tell of a StatefulSet's finalizer", app(finalized), ["warning finalizers-unchecked"]],
    [
      "blocks on one that is seen to be stuck",
      terminating({}, finalized),
      ["blocker stuck-terminating"],
      /example.com\/keep/,
    ],
    [
      "blocks on nodeName in a template",
      altered(app({ on: ["n1", "n1"] }), ({ workloads }) =>
        workloads.set({ ...workloads.get("Deployment/shop/web")!, nodeName: "n1" }),
      ),
      ["blocker pods-bound-to-node"],
      /Deployment shop\/web sets nodeName/,
    ],
  ]);
});

describe("preflight: signs of an operator", () => {
  const [NEVER, OPERATOR, UNASKED] = [
    "blocker budget-never-met",
    "warning operator-budget",
    "warning evictions-unchecked",
  ];
  const LONE = "warning single-replica";
  const shut = [{ minAvailable: 2 }];
  const owner = "Kafka.kafka.strimzi.io/shop/kafka";
  const hooked = (namespace?: string): Case => ({
    cluster: {
      evictionWebhooks: async () => [
        {
          name: "drain",
          namespaces: selectorOf(namespace ? { "kubernetes.io/metadata.name": namespace } : {}),
        },
      ],
    },
  });
  const oneOfTwo = (label: string): Case =>
    altered(
      app({ kind: "StatefulSet", budgets: [{ minAvailable: 1, selector: selectorOf({ [label]: "x" }) }] }),
      ({ pods }) => pods.set({ ...pods.get("web-0")!, labels: { app: "web", [label]: "x" } }),
    );
  const guest = (more: AppCase = {}): AppCase =>
    step({ kind: "VirtualMachineInstance.kubevirt.io", budgets: [{ minAvailable: 1 }], ...more });

  table([
    ["takes a budget on a role for one", oneOfTwo("role"), [OPERATOR, "warning no-budget"], /guards a role/],
    [
      "does not take a pod's name for a role",
      oneOfTwo("statefulset.kubernetes.io/pod-name"),
      [NEVER, "warning no-budget"],
    ],
    ["takes a custom controller for one", app({ kind: "PodSet.example.com", budgets: shut }), [OPERATOR]],
    [
      "takes a custom owner for one",
      app({ budgets: [{ minAvailable: 2, owner }] }),
      [OPERATOR],
      /Kafka.* owns it/,
    ],
    ["but not on a lone replica", app({ on: ["n1"], budgets: [{ minAvailable: 1, owner }] }), [NEVER, LONE]],
    [
      "takes a webhook on a StatefulSet for one",
      app({ kind: "StatefulSet", budgets: shut }, hooked()),
      [OPERATOR, UNASKED],
    ],
    [
      "but not where a virtual machine explains it",
      {
        ...hooked(),
        apps: [
          { kind: "StatefulSet", budgets: shut },
          { name: "guest", kind: "Machine.example.com", pod: { runsOnce: true }, budgets: shut },
        ],
      },
      [NEVER, OPERATOR, UNASKED, "warning running-jobs"],
    ],
    ["nor one for another namespace", app({ kind: "StatefulSet", budgets: shut }, hooked("kafka")), [NEVER]],
    [
      "blocks on a plain Deployment beside a webhook for all",
      app({ budgets: shut }, hooked()),
      [NEVER, UNASKED],
    ],
    ["but not beside one for its namespace", app({ budgets: shut }, hooked("shop")), [OPERATOR, UNASKED]],
    ["expects no outage of a virtual machine with a budget", app(guest()), [OPERATOR]],
    ["expects one where it has none", app(guest({ budgets: [] })), [LONE], /LiveMigrate/],
    ["blocks on one whose disk cannot follow", app(guest({ volume: "zonal" })), [NEVER], /ReadWriteMany/],
    [
      "does without webhooks that it may not list",
      app(guest(), { cluster: { evictionWebhooks: () => Promise.reject(new UserError("forbidden")) } }),
      [OPERATOR],
    ],
  ]);
});

describe("preflight: fixes", () => {
  const lone = (name: string, kind: string): AppCase => ({
    name,
    kind,
    on: ["n1"],
    budgets: [{ minAvailable: 1 }],
  });

  table([
    [
      "offers no replica where one more would not do",
      app({ budgets: [{ maxUnavailable: 0 }] }),
      ["blocker budget-never-met"],
      /; loosen the budget until it lets one pod go, or set rollout.podMoves to handover; /,
    ],
    [
      "offers scale-up only for what it covers",
      { apps: [lone("db", "StatefulSet"), lone("web", "Deployment")] },
      ["blocker budget-never-met", "warning single-replica"],
      /scale-up for Deployment shop\/web;/,
      /scale-up, either of which covers Deployment shop\/web;/,
    ],
  ]);
});

describe("preflight: emptyDir volumes", () => {
  const keeping = (name: string, volume: string, more: Partial<Pod> = {}, kind = "Deployment"): AppCase => ({
    name,
    kind,
    pod: { emptyDirs: [volume], ...more },
  });
  const apps = [
    ...["a", "b", "c", "d"].map((name) => keeping(name, "uploads")),
    keeping("mesh", "istio-data", {}, "StatefulSet"),
    keeping("ram", "work", { emptyDirMounts: [{ inMemory: true }] }),
    keeping("temp", "files", { emptyDirMounts: [{ path: "/tmp" }] }),
    keeping("v", "vol", { image: "docker.io/library/postgres:17" }),
    ...["w", "x", "y", "z"].map((name) => keeping(name, "pgdata", {}, "StatefulSet")),
  ];
  const GRAVEST =
    /of StatefulSet shop\/w \(pgdata\), .*shop\/z \(pgdata\), Deployment shop\/v \(vol\) and \d more/;

  table([
    [
      "names every database first, and scratch space apart",
      { apps },
      ["warning empty-dir", "warning scratch-volumes"],
      GRAVEST,
      /again: StatefulSet shop\/mesh \(istio-data\), Deployment shop\/ram \(work\), Deployment shop\/temp \(files\);/,
    ],
    [
      "blocks on them all if told to",
      { apps, settings: { emptyDir: "block" } },
      ["blocker empty-dir"],
      GRAVEST,
      /7 more/,
    ],
  ]);
});
