// Each export is a `CheckSource`, and its name is a key of a check in the config.
export { prometheus } from "./prometheus";
export { alerts } from "./alerts";
export { cloudwatch } from "./cloudwatch";
export { command } from "./command";
