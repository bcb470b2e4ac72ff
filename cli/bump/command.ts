import type { Command } from "commander";

export function addBumpCommand(program: Command): void {
  void program;
}
