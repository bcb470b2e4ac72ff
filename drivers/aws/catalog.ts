import type { Catalog, StackSettings } from "../catalog";
import { keysIn } from "../settings";
import { lineOfAmi } from "./lines";
import { providerRef } from "./provider-ref";
import { Session } from "./session";

export function openCatalog(stack: StackSettings): Catalog {
  const session = new Session(providerRef(stack));
  return async (question) => {
    if (!question.version.image) return "it names no version.image";
    const { type } = keysIn(question.keys.bootstrap ?? keysIn(stack.config.aws).bootstrap);
    const line = await lineOfAmi(session, question);
    return typeof line === "string" ? line : { ...line, installs: /^kubeadm$/i.test(String(type)) };
  };
}
