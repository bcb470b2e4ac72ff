// Every value of `rollout.strategy`. A new strategy is a file in this folder, and one line here.
export { surge } from "./surge";
export { blueGreen as "blue-green" } from "./blue-green";
export { inPlace as "in-place" } from "./in-place";
