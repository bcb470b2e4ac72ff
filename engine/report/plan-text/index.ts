export { longPlan, nodeLines, shortPlan } from "./lines";
export { columns, counted, firstFew, formatDuration, formatEstimate } from "../../domain/words";
