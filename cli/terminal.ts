import { createInterface } from "node:readline/promises";
import { styleText } from "node:util";
import { plainText } from "../engine/domain/words";

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";
export type Paint = (style: Style, text: string) => string;

export const plain: Paint = (_style, text) => text;

export function isTerminal(stream: { isTTY?: boolean } = process.stdout, env = process.env): boolean {
  return stream.isTTY === true && env.TERM !== "dumb";
}

export function painterFor(stream: { isTTY?: boolean } = process.stdout, env = process.env): Paint {
  if (!isTerminal(stream, env) || env.NO_COLOR) return plain;
  return (style, text) => styleText(style, text, { validateStream: false });
}

/** Text from a cluster must not be able to move the cursor or recolour the terminal. */
export const printable = plainText;

let isStdoutReserved = false;

/** For a command that prints JSON: from now on, `say` writes to stderr. */
export function reserveStdout(): void {
  isStdoutReserved = true;
}

export function say(line: string): void {
  (isStdoutReserved ? console.error : console.log)(printable(line));
}

/** Whether somebody can see a question and answer it. */
export function isInteractive(): boolean {
  return process.stdin.isTTY === true && process.stderr.isTTY === true;
}

/** Anything but a yes is a no, the end of the input too. */
export async function confirm(question: string): Promise<boolean> {
  process.stderr.write(`${question} [y/N] `);
  for await (const answer of createInterface({ input: process.stdin })) {
    process.stdin.destroy();
    return /^y(es)?$/i.test(answer.trim());
  }
  return false;
}
