import assert from "node:assert/strict";
import { checkPermissions } from "../../../drivers/checks";
import { DEFAULT_SETTINGS } from "../../../engine/domain/settings";
import { problemsOf, settingsOf } from "./written";

const URL = "http://127.0.0.1:9090";
const query = (more: object = {}, text = "up") => ({
  name: "a",
  prometheus: { url: URL, query: text, ...more },
  max: 1,
});
const problemsWith = (...checks: unknown[]) => problemsOf({ rollout: { checks } });

describe("rollout.checks", () => {
  it("fills in the defaults, and says which nodes a query needs", () => {
    const text = 'sum(errors{node=~"{{newNodes}}"}) # not {{oldNodes}}';
    assert.deepEqual(
      settingsOf({ checks: [{ ...query({ url: `${URL}/` }, text), min: "-1e-3", max: " 0.01" }] }).checks,
      [
        {
          name: "a",
          source: { kind: "prometheus", config: { url: URL, query: text } },
          ...{
            min: -0.001,
            max: 0.01,
            intervalMs: 30_000,
            failures: 3,
            timeoutMs: 30_000,
            needs: ["newNodes"],
          },
        },
      ],
    );
  });

  it("takes a limit of 0, a lone check, and blank keys", () => {
    const [check] = settingsOf({
      checks: { ...query(), max: 0, min: null, command: null, failures: "1" },
    }).checks!;
    assert.deepEqual([check!.max, check!.min, check!.failures], [0, undefined, 1]);
  });

  it("lets a pool replace the stack's list, and stores no empty one", () => {
    const stack = { rollout: { checks: [query()] } };
    const namesFor = (rollout: object) => settingsOf(rollout, stack).checks?.map(({ name }) => name);
    assert.deepEqual([namesFor({}), namesFor({ checks: [{ name: "b", command: "true" }] })], [["a"], ["b"]]);
    assert.deepEqual(settingsOf({ checks: [] }, stack), DEFAULT_SETTINGS);
  });

  it("asks for the proxy of the one Service", () => {
    const { checks } = settingsOf({
      checks: [query(), { name: "b", alerts: { service: "https://watch/prom:web/x" } }],
    });
    const permission = { group: "", resource: "services/proxy", namespace: "watch", name: "https:prom:web" };
    assert.deepEqual(checkPermissions(checks), [
      { verb: "get", ...permission },
      { verb: "create", ...permission },
    ]);
  });

  const alerts = (more: object) => ({ name: "a", alerts: { url: URL, ...more } });
  const mistakes: [check: unknown, problem: RegExp][] = [
    ["error-rate", /checks\[0\]: must be a mapping/],
    [{ name: "a" }, /checks\[0\]: needs a source: one of .*prometheus/],
    [{ ...query(), command: "true" }, /has (command and prometheus|prometheus and command)/],
    [{ ...query(), name: undefined }, /name: is required/],
    [{ ...query(), name: "x".repeat(64) }, /name: must be at most 63/],
    [{ ...query(), max: undefined }, /needs min, max or both/],
    [{ ...query(), min: "2" }, /min: is above max, 1/],
    [{ ...query(), max: "0.7 %" }, /max: is a percentage; write 0.007 if .* ratio, or 0.7 if/],
    [{ ...query(), max: "0,5" }, /max: must be a number/],
    [{ ...query(), max: "1e999" }, /max: must be a number/],
    [{ ...query(), interval: 30 }, /interval: needs a unit/],
    [{ ...query(), failures: 0 }, /failures: must be a whole number from 1/],
    [{ name: "a", command: "true", max: 1 }, /max: does not go with command/],
    [{ name: "a", command: [] }, /command: needs at least 1/],
    [{ name: "a", command: ["x".repeat(70_000)] }, /checks: is larger than 64 kB/],
    [query({ url: undefined }), /prometheus: needs either a url or a service/],
    [query({ service: "a/b:1" }), /prometheus: needs either a url or a service/],
    [query({ url: "prometheus:9090" }), /url: must be an http/],
    [
      query({ url: undefined, service: "prometheus.monitoring:9090" }),
      /service: must be namespace\/name:port/,
    ],
    [query({ url: undefined, service: "a/b:1", tokenEnv: "T" }), /tokenEnv: does not go with service/],
    [query({}, "x".repeat(5000)), /query: is longer than 4096/],
    [query({ query: { job: "x" } }), /query: must be PromQL, in quotes/],
    [query({}, 'up{node=~"{{newNode}}"}'), /"{{newNode}}", which is no placeholder; did you mean newNodes/],
    [query({}, 'up{node=~"${newNodes}"}'), /a placeholder is written {{oldNodes}}/],
    [query({}, 'up{node=~"$new_nodes"}'), /a placeholder is written {{oldNodes}}/],
    [query({}, "up{node=~{{newNodes}}}"), /outside quotes/],
    [query({}, 'up{node = "{{newNodes}}"}'), /use =~ or !~/],
    [alerts({ ignore: ["Kube*"] }), /ignore\[0\]: must be a regex, with \.\*/],
    [alerts({ match: "severity=critical" }), /match\[0\]: must be a mapping/],
    [alerts({ match: { severity: "a)|(b" } }), /severity\[0\]: must be a valid regex/],
    [alerts({ match: { severity: "warning,critical" } }), /severity\[0\]: has a comma; write a list/],
    [alerts({ ignore: "A, B" }), /ignore\[0\]: has a comma/],
    [alerts({ match: "!Watchdog" }), /match\[0\]: cannot be negated/],
    [alerts({ ignore: [{}] }), /needs at least one label/],
    [
      { name: "a", cloudwatch: { alarms: "arn:aws:cloudwatch:eu-west-1:1:alarm:5xx" } },
      /write the name, "5xx", and eu-west-1/,
    ],
    [{ name: "a", cloudwatch: { alarms: Array.from({ length: 101 }, String) } }, /the limit is 100/],
  ];
  for (const [check, problem] of mistakes) {
    it(`refuses a check: ${problem.source}`, () => {
      const problems = problemsWith(check);
      assert.equal(problems.length, 1, problems.join("\n"));
      assert.match(problems[0]!, problem);
    });
  }

  it("leaves a query's own dollars and braces alone", () => {
    const text = 'label_replace(up{a=~"x{2}"}, "b", "$1 ${name}", "a", "(?P<name>.*)")';
    assert.equal(settingsOf({ checks: [query({}, text)] }).checks!.length, 1);
  });

  it("refuses a credential without repeating it", () => {
    const typed = [
      { url: "https://me:hunter2@127.0.0.1" },
      { url: `${URL}/?token=hunter2` },
      { tokenEnv: "Bearer hunter2" },
      { token: "hunter2" },
      { url: undefined, service: "https://me:hunter2@a/b:1" },
    ];
    for (const keys of typed) assert.doesNotMatch(problemsWith(query(keys)).join(), /hunter2/);
  });

  it("tells of all problems together", () => {
    const first = { ...query({ url: undefined }, "{{x}}"), max: undefined, interval: "soon" };
    const keys = problemsWith(first, query()).map((line) => /checks(\S*):/.exec(line)?.[1]);
    assert.deepEqual(keys.sort(), [
      "[0]",
      "[0].interval",
      "[0].prometheus",
      "[0].prometheus.query",
      "[1].name",
    ]);
    assert.match(
      problemsWith(...Array.from({ length: 21 }, (_, name) => ({ ...query(), name }))).join(),
      /the limit is 20/,
    );
  });
});
