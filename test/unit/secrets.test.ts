import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { stringify } from "yaml";
import { NodePool, NodeRollout } from "../../components";
import { awsGroups, awsMachines } from "../../components/aws";
import { gcpGroups, gcpMachines } from "../../components/gcp";
import { Addons, InCluster } from "../../components/kubernetes";
import { UserError } from "../../engine/domain/errors";
import { buildStack } from "../../stacks";
import { AMI, REGION, SUBNETS } from "../support/aws";
import { AWS_FUNCTIONS } from "../support/aws/plugin";
import { PROJECT, SERVICE_ACCOUNT, ZONES } from "../support/gcp";
import { asPulumiPasses } from "./config/written";

type Path = (string | number)[];

const kubeadm = { endpoint: "10.9.8.7:6443", caCertHash: `sha256:${"a".repeat(64)}` };
const cluster = { kubeconfig: "/etc/hush/kubeconfig", context: "hush-context" };
const rollout = {
  soak: "17m",
  hooks: { afterJoin: { command: "KEY=hush true" }, beforeDrain: { url: "https://hush.test/a" } },
};
const nodes = { labels: { tier: "hush-tier" }, taints: ["hush=taint:NoSchedule"] };
const AWS = {
  clusterName: "hush-cluster",
  subnets: { "eu-west-1a": SUBNETS["eu-west-1a"] },
  instanceProfile: "hush-profile",
  securityGroups: ["sg-00000001"],
  bootstrap: { type: "kubeadm", ...kubeadm, joinSecret: "/hush/token" },
  tags: { team: "hush-team" },
};
const GCP = {
  machineType: "n2-standard-4",
  serviceAccount: SERVICE_ACCOUNT,
  bootstrap: { kubeadm: { ...kubeadm, tokenSecret: "hush-token" } },
  metadata: { licence: "hush-licence" },
  resourceLabels: { team: "hush-team" },
};
const VERSIONS = {
  aws: { kubelet: "1.34.3", image: AMI.new },
  gcp: { kubelet: "1.34.3", image: "hush-image" },
};
const PROVIDERS = { "aws:region": REGION, "gcp:project": PROJECT };

function textPaths(value: unknown, path: Path = []): Path[] {
  if (typeof value !== "object") return typeof value === "string" ? [path] : [];
  return Object.entries(value!).flatMap(([key, entry]) =>
    textPaths(entry, [...path, Array.isArray(value) ? Number(key) : key]),
  );
}

const valueAt = (value, path: Path) => path.reduce((entry, key) => entry[key], value);

function replacedAt(value, [key, ...rest]: Path, replace: (entry: unknown) => unknown) {
  if (key === undefined) return replace(value);
  return Object.assign(Array.isArray(value) ? [...value] : { ...value }, {
    [key]: replacedAt(value[key], rest, replace),
  });
}

const isSecret = (value) => pulumi.runtime.isRpcSecret(value);

describe("a Pulumi secret", () => {
  const home = process.cwd();
  let folder: string;
  let resources: { kind: string; inputs: pulumi.runtime.MockResourceArgs["inputs"] }[];
  let onRollout: () => void;
  before(() => process.chdir((folder = mkdtempSync(join(tmpdir(), "noderoll-secrets-")))));
  after(() => {
    process.chdir(home);
    rmSync(folder, { recursive: true });
    pulumi.runtime.setAllConfig({});
  });

  /** Runs a program until so many pools have a rollout, or until it is refused. */
  async function run(program: () => unknown, pools = 1) {
    resources = [];
    await pulumi.runtime.setMocks(
      {
        call: ({ token }) => AWS_FUNCTIONS[token](),
        newResource({ type, name, inputs }) {
          const kind = type.split(":").at(-1)!;
          resources.push({ kind, inputs });
          if (kind === "Rollout") onRollout();
          const state = {
            decision: { owner: "us" },
            summary: {},
            latestVersion: 1,
            selfLink: "projects/p/t",
          };
          return { id: name, state };
        },
      },
      "infra",
      "test",
    );
    // A failed Output reaches Pulumi as an unhandled rejection, which mocha would take for its own.
    const listeners = process.listeners("unhandledRejection");
    process.removeAllListeners("unhandledRejection");
    const errors: Error[] = [];
    await new Promise<void>((resolve) => {
      const fail = (error: Error) => (errors.push(error), resolve());
      onRollout = () => --pools === 0 && resolve();
      process.on("unhandledRejection", fail);
      Promise.resolve().then(program).catch(fail);
    });
    for (let turns = 0; turns < 20; turns++) await new Promise(setImmediate);
    process.removeAllListeners("unhandledRejection");
    for (const listener of listeners) process.on("unhandledRejection", listener);

    for (const error of errors) assert.ok(error instanceof UserError, error.stack);
    const inputs = resources.map((it) => it.inputs);
    return {
      refusal: errors.map(({ message }) => message).join("\n"),
      revisions: resources.filter(({ kind }) => kind === "Rollout").map((it) => it.inputs.spec.revision),
      secretInputs: resources.flatMap(({ kind, inputs }) =>
        Object.keys(inputs)
          .filter(
            (key) =>
              isSecret(inputs[key]) ||
              textPaths(inputs[key] ?? 0).some((path) => path.includes(pulumi.runtime.specialSigKey)),
          )
          .map((key) => `${kind}.${key}`),
      ),
      plainState: JSON.stringify(inputs, (key, value) =>
        isSecret(value) ? "[secret]" : key === "userData" ? atob(value) : value,
      ),
    };
  }

  function runStack(config: object, secret?: Path, { inFile = true } = {}) {
    const typed = secret ? replacedAt(config, secret, () => ({ secure: "v1:ciphertext" })) : config;
    const prefixed = Object.entries(typed).map(([key, value]) => [
      key.includes(":") ? key : `noderoll:${key}`,
      value,
    ]);
    writeFileSync("Pulumi.test.yaml", stringify({ config: inFile ? Object.fromEntries(prefixed) : {} }));
    const passed = asPulumiPasses({ ...PROVIDERS, ...config });
    return run(() => {
      pulumi.runtime.setAllConfig(passed, secret ? Object.keys(asPulumiPasses({ [secret[0]!]: "" })) : []);
      buildStack(passed);
    }, config.pools.length);
  }

  /** Makes each text a secret in turn. Returns the keys that were accepted. */
  async function keptOrRefused(
    given: object,
    secretInput: string,
    attempt: (path?: Path) => ReturnType<typeof run>,
  ) {
    const plain = await attempt();
    assert.deepEqual([plain.refusal, plain.secretInputs], ["", []]);
    const kept = [];
    for (const path of textPaths(given)) {
      const [key, value] = [path.join("."), valueAt(given, path)];
      const { refusal, revisions, secretInputs, plainState } = await attempt(path);
      if (refusal) {
        assert.match(refusal, /(is a Pulumi secret|must be a plain value).*; \w+/, key);
        // A short value, such as `aws`, is also a word of the message or a name in the state.
        if (value.length > 9) assert.ok(!refusal.includes(value), `${key} is in ${refusal}`);
      } else {
        kept.push(key);
        assert.deepEqual(revisions.sort(), plain.revisions.sort(), key);
        assert.deepEqual([...new Set(secretInputs)], [secretInput], key);
      }
      if (value.length > 9) assert.ok(!plainState.includes(value), `${key} is in the state`);
    }
    return kept;
  }

  const stack = { cluster, rollout };
  const awsStack = {
    ...stack,
    cloud: "aws",
    version: VERSIONS.aws,
    aws: AWS,
    pools: [
      { name: "one", ...nodes },
      { name: "two", bootstrap: { type: "script", script: "join --key hush" } },
      { name: "three", bootstrap: { type: "bottlerocket", settings: { motd: "hush-setting" } } },
    ].map((pool) => ({ ...pool, size: 1, zones: ["eu-west-1a"], instanceTypes: ["m7i.large"] })),
  };

  it("in any key of an AWS stack stays in the user data, with the same revision, or is refused", async () => {
    assert.deepEqual(
      await keptOrRefused(awsStack, "LaunchTemplate.userData", (path) => runStack(awsStack, path)),
      [
        ...["endpoint", "caCertHash", "joinSecret"].map((key) => `aws.bootstrap.${key}`),
        "pools.1.bootstrap.script",
        "pools.2.bootstrap.settings.motd",
      ],
    );
  });

  it("in any key of a GCP stack stays in the metadata, with the same revision, or is refused", async () => {
    const pools = [
      { name: "one", ...nodes },
      { name: "two", bootstrap: { script: "join --key hush", secret: "hush-secret-name" } },
    ].map((pool) => ({ ...pool, size: 1, zones: [ZONES[0]] }));
    const config = { ...stack, cloud: "gcp", version: VERSIONS.gcp, gcp: GCP, pools };
    assert.deepEqual(
      await keptOrRefused(config, "InstanceTemplate.metadata", (path) => runStack(config, path)),
      [
        ...["endpoint", "caCertHash", "tokenSecret"].map((key) => `gcp.bootstrap.kubeadm.${key}`),
        "gcp.metadata.licence",
        "pools.1.bootstrap.script",
        "pools.1.bootstrap.secret",
      ],
    );
  });

  it("in a hook is refused with its key, and the way to pass it", async () => {
    const { refusal } = await runStack(awsStack, ["rollout", "hooks", "afterJoin", "command"]);
    assert.match(refusal, /noderoll:rollout\.hooks\.afterJoin\.command: .* an environment variable/);
  });

  it("is refused where the stack's file does not show it", async () => {
    const { refusal } = await runStack(awsStack, ["aws", "bootstrap", "endpoint"], { inFile: false });
    assert.match(
      refusal,
      /noderoll:aws: holds a Pulumi secret, and the stack's own file does not show where/,
    );
  });

  it("is not quoted when it is invalid", async () => {
    for (const key of ["endpoint", "caCertHash", "joinSecret"]) {
      const path = ["aws", "bootstrap", key];
      const { refusal } = await runStack(
        replacedAt(awsStack, path, () => "hush hush!"),
        path,
      );
      assert.match(refusal, new RegExp(`bootstrap.${key}: must be`));
      assert.doesNotMatch(refusal, /hush/);
    }
  });

  it("in a provider's setting that a pool's record holds is refused", async () => {
    const roles = JSON.stringify([{ roleArn: "arn:aws:iam::1:role/a", externalId: "hush-id" }]);
    const gcpStack = {
      ...stack,
      cloud: "gcp",
      version: VERSIONS.gcp,
      gcp: GCP,
      pools: [{ name: "one", size: 1, zones: [ZONES[0]] }],
    };
    for (const [config, key, value] of [
      [awsStack, "aws:assumeRoles", roles],
      [awsStack, "aws:profile", "hush-id"],
      [gcpStack, "gcp:impersonateServiceAccount", "hush-id"],
    ] as const) {
      const { refusal, plainState } = await runStack({ ...config, [key]: value }, [key]);
      assert.match(refusal, new RegExp(`${key.slice(4)}: is a Pulumi secret`));
      assert.doesNotMatch(refusal + plainState, /hush-id/);
    }
  });

  describe("in any argument of the library", () => {
    const inArguments = (args: object, secretInput: string, program: (args) => unknown) =>
      keptOrRefused(args, secretInput, (path) =>
        run(() => {
          pulumi.runtime.setAllConfig(PROVIDERS);
          program(path ? replacedAt(args, path, pulumi.secret) : args);
        }),
      );
    const pool = { cluster, rollout, ...nodes, size: 1, controlPlaneVersion: "1.34.1-hush" };

    it("stays one or is refused, on AWS", async () => {
      const args = { ...pool, version: VERSIONS.aws, machines: { ...AWS, instanceTypes: ["m7i.2xlarge"] } };
      const kept = await inArguments(
        args,
        "LaunchTemplate.userData",
        (it) => new NodePool("a", { ...it, machines: awsMachines(it.machines) }),
      );
      assert.deepEqual(
        kept,
        ["endpoint", "caCertHash", "joinSecret"].map((key) => `machines.bootstrap.${key}`),
      );
    });

    it("stays one or is refused, on GCP", async () => {
      const args = { ...pool, version: VERSIONS.gcp, machines: { ...GCP, zones: [ZONES[0]] } };
      const kept = await inArguments(
        args,
        "InstanceTemplate.metadata",
        (it) => new NodePool("a", { ...it, machines: gcpMachines(it.machines) }),
      );
      assert.deepEqual(kept, [
        ...["endpoint", "caCertHash", "tokenSecret"].map((key) => `machines.bootstrap.kubeadm.${key}`),
        "machines.metadata.licence",
      ]);
    });

    it("is refused for adopted groups", async () => {
      for (const [adopt, groups] of [
        [awsGroups, "hush-group"],
        [gcpGroups, { name: "hush-group", zone: ZONES[0], template: "hush-template" }],
      ] as const) {
        const kept = await inArguments(
          { cluster, groups },
          "",
          (it) => new NodeRollout("a", { ...it, groups: adopt(it.groups) }),
        );
        assert.deepEqual(kept, []);
      }
    });

    it("is refused by the Kubernetes components", async () => {
      const secret = pulumi.secret("hush-value");
      for (const program of [
        () => new InCluster("a", { cluster, serviceAccountAnnotations: { role: secret } }),
        () => new InCluster("a", { cluster: { kubeconfig: secret } }),
        () => new Addons("a", { cluster, addons: [{ name: "coredns", image: secret }] }),
      ]) {
        const { refusal, plainState } = await run(program);
        assert.match(refusal, /is a Pulumi secret|must be a plain value/);
        assert.doesNotMatch(refusal + plainState, /hush-value/);
      }
    });
  });
});
