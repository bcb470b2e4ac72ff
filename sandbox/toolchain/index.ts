export { installableKubernetes, nearestKubernetes } from "./catalog";
export { ensureTools, type Tools } from "./ensure";
export { findOnPath, packageRoot, toolsFolder } from "./locations";
