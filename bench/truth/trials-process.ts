// Tries a share of the seeds, and sends the results to its parent.
import { trySeeds } from "./trials";
import type { Trials } from "./trials";

const trials = JSON.parse(process.argv[2] ?? "") as Trials;

void trySeeds(trials).then((results) => process.send?.(results, () => process.disconnect()));
