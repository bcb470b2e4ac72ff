/** The end of some output as one line that is safe to print. */
export function excerpt(output: string, bytes = 400): string {
  const line = Buffer.from(output.replace(/[\s\p{Cc}]+/gu, " ").trim());
  if (line.length <= bytes) return line.toString();
  // The cut may fall inside a character.
  return `...${line
    .subarray(-bytes)
    .toString()
    .replace(/^\uFFFD+/, "")}`;
}
