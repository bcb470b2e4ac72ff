export { keyOf, type Declaration, type ProgramMocks } from "./program";
export { actionsOf, TerraformStack, type Change, type Changes } from "./stack";
export { Tofu, type TofuOptions } from "./tofu";
