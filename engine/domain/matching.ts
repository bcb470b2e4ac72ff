import type { Labels, Node, NodeTerms, Requirement, Selector, Taint, Toleration } from "./objects";

function integerOf(text = ""): number {
  return /^[+-]?\d+$/.test(text) ? Number(text) : NaN;
}

function holds({ operator, values = [] }: Requirement, actual: string | undefined): boolean {
  switch (operator) {
    case "In":
      return actual !== undefined && values.includes(actual);
    case "NotIn":
      return actual === undefined || !values.includes(actual);
    case "Exists":
      return actual !== undefined;
    case "DoesNotExist":
      return actual === undefined;
    case "Gt":
      return integerOf(actual) > integerOf(values[0]);
    case "Lt":
      return integerOf(actual) < integerOf(values[0]);
  }
}

export function labelOf(labels: Labels, key: string): string | undefined {
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}

export function matches(selector: Selector, labels: Labels): boolean {
  return selector.every((requirement) => holds(requirement, labelOf(labels, requirement.key)));
}

export function selectorOf(labels: Labels): Selector {
  return Object.entries(labels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
}

type Labelled = Pick<Node, "name" | "labels">;

function holdsOn(node: Labelled, requirement: Requirement): boolean {
  const { key } = requirement;
  return holds(requirement, key === "metadata.name" ? node.name : labelOf(node.labels, key));
}

export function matchesNode(terms: NodeTerms | undefined, node: Labelled): boolean {
  return !terms || terms.some((term) => term.every((requirement) => holdsOn(node, requirement)));
}

/** The label that best explains why none of the nodes matches: one that rules out all of them, if there is one. */
export function unmetLabel(terms: NodeTerms, nodes: readonly Labelled[]): string | undefined {
  const unmet = terms.flat().filter((it) => nodes[0] && !holdsOn(nodes[0], it));
  return (unmet.find((it) => !nodes.some((node) => holdsOn(node, it))) ?? unmet[0])?.key;
}

export function tolerates(tolerations: readonly Toleration[], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value, effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === "Exists" || (value ?? "") === (taint.value ?? "")),
  );
}

/** The first taint that keeps a pod with these tolerations off a node. */
export function repellingTaint(
  tolerations: readonly Toleration[],
  taints: readonly Taint[],
): Taint | undefined {
  return taints.find((taint) => taint.effect !== "PreferNoSchedule" && !tolerates(tolerations, taint));
}
