// Cuts package.json down to what the container image runs: the command, with every cloud's SDK and no Pulumi.
"use strict";
const fs = require("node:fs");

const CLOUD_SDK = /^@aws-sdk\/|^google-auth-library$/;

const {
  name,
  version,
  engines,
  type,
  exports: entries,
  dependencies,
  devDependencies,
} = JSON.parse(fs.readFileSync("package.json", "utf8"));
for (const [dependency, range] of Object.entries(devDependencies)) {
  if (CLOUD_SDK.test(dependency)) dependencies[dependency] = range;
}
fs.writeFileSync(
  "package.json",
  JSON.stringify({ name, version, engines, type, exports: entries, dependencies }, null, 2),
);
