import { z } from "zod";
import { expected, form, Refusal } from "../../engine/config/forms";
import type { LabelledValue } from "../../engine/domain/readings";
import { ask, labelSet, labelsText, onServer, serverSection, withoutToken } from "./prometheus-api";
import { expand, nodeListsIn, placeholderProblems } from "./promql";
import { checkSource, Rejection } from "./source";

const query = form<string, string>({ form: "PromQL", type: "string" }, (value) => {
  // YAML takes a query that begins with a brace for a mapping.
  if (typeof value === "object") return expected("PromQL, in quotes if it begins with { or [", value);
  if (value === "") return expected("PromQL", value);
  const problems = placeholderProblems(String(value));
  return problems.length > 0 ? new Refusal(problems.join(", and ")) : String(value);
});

const point = z.tuple([z.number(), z.string()]);
/** A native histogram has no value. */
const series = z.object({ metric: labelSet, value: point.optional(), values: z.array(point).optional() });

const answer = z.discriminatedUnion("resultType", [
  z.object({ resultType: z.literal(["scalar", "string"]), result: point }),
  z.object({ resultType: z.literal(["vector", "matrix"]), result: z.array(series).nullable() }),
]);

function numberOf([, text]: z.output<typeof point>): number {
  return text === "" ? NaN : Number(text.replace(/Inf$/, "Infinity"));
}

/** Every point of a range must be within the limits, and its extremes tell whether that is so. */
function extremesOf(numbers: readonly number[]): number[] {
  const known = numbers.filter((it) => !Number.isNaN(it)).sort((a, b) => a - b);
  return [...new Set([...known.slice(0, 1), ...known.slice(-1), ...numbers.filter(Number.isNaN)])];
}

export const prometheus = checkSource({
  description: "An instant query. Each value that it gives must be within `min` and `max`.",
  schema: serverSection({
    query: query.describe("It may name `{{oldNodes}}`, `{{newNodes}}` and `{{pool}}` inside a string."),
  }),
  ...onServer,
  givesValues: true,
  needs: (config) => nodeListsIn(config.query),

  async read(config, context) {
    const data = await ask(config, "query", { query: expand(config.query, context) }, answer, context);
    switch (data.resultType) {
      case "string":
        throw new Rejection("the query gives a string, and a check needs numbers");
      case "scalar":
        return { kind: "values", values: [{ value: numberOf(data.result) }] };
      default: {
        const values = (data.result ?? []).flatMap(({ metric, value, values }): LabelledValue[] => {
          const points = value ? [value] : values;
          if (!points) throw new Rejection("the query gives a histogram; pass it to histogram_quantile");
          const { __name__: name = "", ...labels } = metric;
          const label = withoutToken(config, name + labelsText(labels));
          return extremesOf(points.map(numberOf)).map((value) => ({ value, ...(label && { label }) }));
        });
        return { kind: "values", values };
      }
    }
  },
});
