/** `noderoll sandbox` as this user can type it: before `env` has run, `noderoll` may not be on their PATH. */
export function sandboxCommand(env: NodeJS.ProcessEnv = process.env): string {
  switch (env.npm_lifecycle_event) {
    case "start":
    case "sandbox":
      return "npm run -s sandbox --";
    case "npx":
      return "npx noderoll sandbox";
    default:
      return "noderoll sandbox";
  }
}
