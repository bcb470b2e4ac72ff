// Tells from its first bytes whether a file is a snapshot, so that no other is read to its end.
import { UserError } from "../../domain/errors";

export const KIND = "NoderollSnapshot";
export const FORMAT = 1;
export const HEAD_BYTES = 1024;

const LOOKALIKES: readonly (readonly [RegExp, string])[] = [
  [/^(\xff\xfe|\xfe\xff)/, "it is UTF-16, as PowerShell's > writes, and must be UTF-8"],
  // eslint-disable-next-line no-control-regex
  [/^(\x1f\x8b|PK\x03\x04|\x28\xb5\x2f\xfd)/, "it is compressed, so unpack it first"],
  [/\0/, "it is binary"],
  [/^\s*\{\s*"kind"\s*:\s*"Noderoll/, "its kind and format are cut short or broken"],
  [/^\s*\{\s*"(apiVersion|kind)"|^(---\s+)?apiVersion:/, "it holds Kubernetes objects or a kubeconfig"],
  [/^\s*[{[]/, `its JSON does not begin with the kind ${KIND}`],
];

export function checkHead(bytes: Buffer): void {
  const head = bytes.toString("latin1", 0, HEAD_BYTES).replace(/^\xef\xbb\xbf/, "");
  if (bytes.length <= HEAD_BYTES && head.trim() === "") throw new UserError("is empty");
  // In either order, since `jq --sort-keys` swaps them.
  const keys =
    /^\s*\{(\s*"(kind|format)"\s*:\s*("\w*"|\d+)\s*[,}]){2}/.exec(head)?.[0].replace(/\s/g, "") ?? "";
  const format = Number(/"format":(\d+)/.exec(keys)?.[1]);
  if (keys.includes(`"kind":"${KIND}"`) && format >= FORMAT) {
    if (format === FORMAT) return;
    throw new UserError(`has format ${format}, and this noderoll reads ${FORMAT}; upgrade noderoll`);
  }
  const cause = LOOKALIKES.find(([sign]) => sign.test(head))?.[1] ?? "it is not JSON";
  throw new UserError(`is not a snapshot: ${cause}; \`noderoll snapshot --output FILE\` writes one`);
}
