import type { Command } from "commander";

export function addFleetCommand(program: Command): void {
  void program;
}
