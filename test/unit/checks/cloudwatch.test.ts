import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { CloudWatch, type StateValue } from "@aws-sdk/client-cloudwatch";
import { awsVariables, setVariables } from "../../support/aws";
import { type Moto, MOTO_ACCOUNT, startMoto } from "../../support/aws/moto";
import { serve } from "../../support/prometheus";
import { ROOT } from "../../support/root";
import { readerOf } from "./support";

const REGION = "eu-west-1";
const CLOUD = { kind: "aws", region: REGION, account: MOTO_ACCOUNT };
const of = (...alarms: string[]) => ({ cloudwatch: { alarms } });

describe("a CloudWatch check, against moto", function () {
  this.timeout(180_000);
  let moto: Moto;
  const { judged, probe } = readerOf({ cloud: CLOUD });

  before(async function () {
    moto = await startMoto(this);
    setVariables(awsVariables(moto.url));
    const client = new CloudWatch({ region: REGION });
    const states: Record<string, StateValue> = {
      "fine, really": "OK",
      errors: "ALARM",
      idle: "INSUFFICIENT_DATA",
    };
    for (const [AlarmName, StateValue] of Object.entries(states)) {
      await client.putMetricAlarm({
        AlarmName,
        ...{ Namespace: "shop", MetricName: "errors", Statistic: "Sum", Period: 60, EvaluationPeriods: 1 },
        ...{ ComparisonOperator: "GreaterThanThreshold", Threshold: 1 },
      });
      await client.setAlarmState({ AlarmName, StateValue, StateReason: "Threshold Crossed: 7 > 1" });
    }
  });
  after(() => moto?.close());

  it("passes while every alarm is OK", async () =>
    assert.equal(await judged(of("fine, really")), "pass: 1 alarm OK"));

  it("fails on ALARM, even beside an alarm that is unknown or missing", async () => {
    const failure = "fail: in ALARM: errors (Threshold Crossed: 7 > 1)";
    assert.equal(await judged(of("fine, really", "idle", "errors")), failure);
    assert.equal(await judged(of("typo", "errors")), failure);
  });

  it("is unknown for INSUFFICIENT_DATA and for a missing alarm, which preflight rejects", async () => {
    assert.equal(await judged(of("fine, really", "idle")), "unknown: INSUFFICIENT_DATA: idle");
    assert.equal(await judged(of("fine, really", "typo")), "unknown: no such alarm in eu-west-1: typo");
    assert.deepEqual(await probe(of("typo", "errors")), {
      kind: "rejected",
      cause: "no such alarm in eu-west-1: typo",
    });
  });

  it("uses the pool's account and region, unless it names a region", async () => {
    const elsewhere = { cloudwatch: { alarms: "errors", region: "us-east-2" } };
    assert.equal(await judged(elsewhere), "unknown: no such alarm in us-east-2: errors");
    const other = readerOf({ cloud: { ...CLOUD, account: "999999999999" } });
    assert.match(await other.judged(of("errors")), /^unknown: the AWS credentials .* are of account/);
  });

  it("needs a region for a pool that is not on AWS", async () => {
    assert.match(await readerOf().judged(of("errors")), /^unknown: .*set cloudwatch.region or AWS_REGION$/);
    assert.match(await readerOf().judged({ cloudwatch: { alarms: "errors", region: REGION } }), /^fail/);
  });
});

// moto has no composite alarms, pages or permissions.
describe("a CloudWatch check, against a mock", () => {
  async function judgedWith(
    answer: (request: Record<string, unknown>) => [number, object],
    ...alarms: string[]
  ) {
    const server = await serve((request, response) => {
      void request.toArray().then((chunks) => {
        const [status, body] = answer(JSON.parse(chunks.join("")));
        response
          .writeHead(status, { "content-type": "application/x-amz-json-1.0" })
          .end(JSON.stringify(body));
      });
    });
    setVariables(awsVariables(server.url));
    const { judged, probe } = readerOf({ cloud: { kind: "aws", region: REGION } });
    try {
      return [await judged(of(...alarms)), (await probe(of(...alarms))).kind];
    } finally {
      server.close();
    }
  }

  it("asks for composite alarms, and reads every page", async () => {
    const result = await judgedWith(
      ({ AlarmTypes, NextToken }) => {
        if (!NextToken)
          return [200, { MetricAlarms: [{ AlarmName: "one", StateValue: "OK" }], NextToken: "2" }];
        const asked = (AlarmTypes as string[] | undefined)?.includes("CompositeAlarm");
        return [200, { CompositeAlarms: asked ? [{ AlarmName: "all", StateValue: "ALARM" }] : [] }];
      },
      "one",
      "all",
    );
    assert.deepEqual(result, ["fail: in ALARM: all", "read"]);
  });

  it("names the permission that it lacks, which is no mistake in the check", async () => {
    const [text, kind] = await judgedWith(
      () => [403, { __type: "AccessDenied", message: "not authorized" }],
      "one",
    );
    assert.match(text!, /^unknown: .*allow cloudwatch:DescribeAlarms$/);
    assert.equal(kind, "read");
  });

  it("loads its SDK only when it is read, and says where that is missing", function () {
    this.timeout(120_000);
    const script = `
      const loaded = (part) => Object.keys(require.cache).some((path) => path.includes(part));
      require("./components/config/checks");
      const any = loaded("@aws-sdk");
      const [Module, aws] = [require("node:module"), require("./drivers/aws")];
      const resolve = Module._resolveFilename;
      Module._resolveFilename = (name, ...rest) => resolve(name.replace("client-cloudwatch", "$&/gone"), ...rest);
      aws.openSession({ kind: "aws", region: "${REGION}" });
      console.log(any, loaded("client-ec2"), loaded("client-cloudwatch"), aws.cloudWatchSdkProblem());`;
    const output = execFileSync(process.execPath, ["--require", "tsx/cjs", "-e", script], {
      cwd: ROOT,
      encoding: "utf8",
    });
    assert.match(output, /^false true false CloudWatch needs .* npm install .*client-cloudwatch\n$/);
  });
});
