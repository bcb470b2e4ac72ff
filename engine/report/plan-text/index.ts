export { nodeLines, shortPlan } from "./lines";
export { previewLines } from "./stack";
