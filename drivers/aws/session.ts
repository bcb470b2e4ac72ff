import { AutoScaling } from "@aws-sdk/client-auto-scaling";
import type { CloudWatch } from "@aws-sdk/client-cloudwatch";
import { EC2 } from "@aws-sdk/client-ec2";
import type { EKS } from "@aws-sdk/client-eks";
import type { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import type { SSM } from "@aws-sdk/client-ssm";
import { STS } from "@aws-sdk/client-sts";
import pRetry from "p-retry";
import { TransientError, UserError } from "../../engine/domain/errors";
import { SECOND } from "../../engine/domain/settings";
import { credentialsFor } from "./credentials";
import { Refusal, translate } from "./errors";
import { Iam } from "./iam";
import type { AwsRef } from "./ref";

/** By the prefix of their IAM actions. */
interface Clients {
  autoscaling: AutoScaling;
  readonly cloudwatch: CloudWatch;
  ec2: EC2;
  readonly eks: EKS;
  readonly elasticloadbalancing: ElasticLoadBalancingV2;
  iam: Iam;
  readonly ssm: SSM;
  sts: STS;
}

type Service = keyof Clients;
type Action<S extends Service> = `${S}:${string}`;

const REQUEST_TIMEOUT_MS = 30 * SECOND;
const RETRIES = { retries: 4, minTimeout: 100, randomize: true };

/* eslint-disable @typescript-eslint/no-require-imports -- few pools use these services, and each client slows a preview */
const requireCloudWatch = (): { CloudWatch: typeof CloudWatch } => require("@aws-sdk/client-cloudwatch");
const requireEks = (): { EKS: typeof EKS } => require("@aws-sdk/client-eks");
const requireElb = (): { ElasticLoadBalancingV2: typeof ElasticLoadBalancingV2 } =>
  require("@aws-sdk/client-elastic-load-balancing-v2");
const requireSsm = (): { SSM: typeof SSM } => require("@aws-sdk/client-ssm");
/* eslint-enable @typescript-eslint/no-require-imports */

// Every project must have these two. At a first call, their absence would read as an outage.
require.resolve("@aws-sdk/client-elastic-load-balancing-v2");
require.resolve("@aws-sdk/client-ssm");

/** AWS's clients with one set of credentials, behind a check that those are of the stack's account. */
class Login {
  private readonly clients: Clients;
  private verified?: Promise<void>;

  constructor(private readonly ref: AwsRef) {
    const config = {
      region: ref.region,
      profile: ref.profile,
      useFipsEndpoint: ref.fips,
      // The SDK would repeat a termination whose answer was lost, and so shrink the group twice.
      maxAttempts: 1,
      requestHandler: {
        connectionTimeout: REQUEST_TIMEOUT_MS,
        socketTimeout: REQUEST_TIMEOUT_MS,
        httpsAgent: { proxyEnv: process.env },
      },
    };
    const credentials = credentialsFor(ref, config);
    const sts = new STS({ ...config, credentials });
    let cloudwatch: CloudWatch | undefined;
    let eks: EKS | undefined;
    let elb: ElasticLoadBalancingV2 | undefined;
    let ssm: SSM | undefined;
    this.clients = {
      autoscaling: new AutoScaling({ ...config, credentials }),
      get cloudwatch() {
        return (cloudwatch ??= new (requireCloudWatch().CloudWatch)({ ...config, credentials }));
      },
      ec2: new EC2({ ...config, credentials }),
      get eks() {
        return (eks ??= new (requireEks().EKS)({ ...config, credentials }));
      },
      get elasticloadbalancing() {
        return (elb ??= new (requireElb().ElasticLoadBalancingV2)({ ...config, credentials }));
      },
      iam: new Iam(sts, ref),
      get ssm() {
        return (ssm ??= new (requireSsm().SSM)({ ...config, credentials }));
      },
      sts,
    };
  }

  async once<S extends Service, T>(action: Action<S>, call: (client: Clients[S]) => Promise<T>): Promise<T> {
    await this.verifyAccount();
    return this.attempt(action, call);
  }

  async call<S extends Service, T>(action: Action<S>, call: (client: Clients[S]) => Promise<T>): Promise<T> {
    await this.verifyAccount();
    return this.persist(action, call);
  }

  private async attempt<S extends Service, T>(
    action: Action<S>,
    call: (client: Clients[S]) => Promise<T>,
  ): Promise<T> {
    try {
      return await call(this.clients[action.split(":")[0] as S]);
    } catch (error) {
      throw translate(error, action);
    }
  }

  private persist<S extends Service, T>(
    action: Action<S>,
    call: (client: Clients[S]) => Promise<T>,
  ): Promise<T> {
    return pRetry(() => this.attempt(action, call), {
      ...RETRIES,
      shouldRetry: ({ error }) => error instanceof TransientError,
    });
  }

  // In another account every group would read as missing, and a missing group needs no drain.
  private verifyAccount(): Promise<void> {
    const expected = this.ref.account;
    if (expected === undefined) return Promise.resolve();
    this.verified ??= this.persist<"sts", { Account?: string }>("sts:GetCallerIdentity", (sts) =>
      sts.getCallerIdentity({}),
    )
      .then(({ Account }) => {
        if (Account === expected) return;
        throw new UserError(
          `the AWS credentials in this environment are of account ${Account}, and the stack's provider uses ` +
            `${expected}: set aws:profile or aws:assumeRoles, or export that account's credentials`,
        );
      })
      .catch((error: unknown) => {
        this.verified = undefined;
        throw error;
      });
    return this.verified;
  }
}

/** The calls to AWS in one region. */
export class Session {
  private login: Login;

  constructor(readonly ref: AwsRef) {
    this.login = new Login(ref);
  }

  /** For a write that must not happen twice or late, and a read that is not worth a wait. */
  once<S extends Service, T>(action: Action<S>, call: (client: Clients[S]) => Promise<T>): Promise<T> {
    return this.loggedIn((login) => login.once(action, call));
  }

  /** For reads, and for writes whose repetition changes nothing. */
  call<S extends Service, T>(action: Action<S>, call: (client: Clients[S]) => Promise<T>): Promise<T> {
    return this.loggedIn((login) => login.call(action, call));
  }

  /** Every page. A short or empty one may still have a successor. EKS spells the token in lower case. */
  async pages<S extends Service, T extends { NextToken?: string; nextToken?: string }>(
    action: Action<S>,
    call: (client: Clients[S], token: string | undefined) => Promise<T>,
  ): Promise<T[]> {
    const pages: T[] = [];
    const token = (): string | undefined => pages.at(-1)?.NextToken ?? pages.at(-1)?.nextToken;
    do {
      pages.push(await this.call(action, (client) => call(client, token())));
    } while (token());
    return pages;
  }

  /** The SDK keeps a file's keys for good, though a new login rewrites them. A refused call did nothing. */
  private async loggedIn<T>(work: (login: Login) => Promise<T>): Promise<T> {
    const { login } = this;
    try {
      return await work(login);
    } catch (error) {
      if (!(error instanceof Refusal && error.ofCredentials)) throw error;
      if (this.login === login) this.login = new Login(this.ref);
      return work(this.login);
    }
  }
}

export function chunks<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

export function tagOf(
  tagged: { Tags?: { Key?: string; Value?: string }[] } | undefined,
  key: string,
): string | undefined {
  return tagged?.Tags?.find(({ Key }) => Key === key)?.Value;
}

/** Remembers answers that never change. A failure or an empty answer is asked for again. */
export function remembered<T>(
  ask: (key: string) => Promise<T | undefined>,
): (key: string) => Promise<T | undefined> {
  const answers = new Map<string, Promise<T | undefined>>();
  return async (key) => {
    if (!answers.has(key)) answers.set(key, ask(key));
    let answer: T | undefined;
    try {
      return (answer = await answers.get(key));
    } finally {
      if (answer === undefined) answers.delete(key);
    }
  };
}
