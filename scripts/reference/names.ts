// Names that users look up: the gauges that noderoll prints, and the labels that it reads.
import { GAUGES } from "../../cli/status/prometheus";
import { POOL_LABELS } from "../../engine/capture/pools";
import { section } from "./page";

export function gaugeTable(): string {
  const rows = GAUGES.map(([name, help]) => [`\`${name}\``, help]);
  return section("Prometheus gauges", rows, ["Gauge", "Meaning"]).join("\n");
}

export function poolLabelTable(): string {
  const rows = POOL_LABELS.map(([manager, label]) => [`\`${label}\``, `\`${manager}\``]);
  return section("Labels that name a pool", rows, ["Node label, the first that is set", "Manager"]).join(
    "\n",
  );
}
