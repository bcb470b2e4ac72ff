import { stripVTControlCharacters } from "node:util";

const HOME = "\x1b[H";
const CLEAR_LINE_END = "\x1b[K";
const CLEAR_BELOW = "\x1b[J";
const ENTER = "\x1b[?1049h\x1b[?25l";
const LEAVE = "\x1b[?25h\x1b[?1049l";

function wrapped(line: string, width: number): string[] {
  // Lines are wrapped here, so that their rows can be counted. A title that is too long loses its colour.
  const bare = stripVTControlCharacters(line);
  if (bare.length < width) return [line];
  return [bare.slice(0, width - 1), ...wrapped(`    ${bare.slice(width - 1)}`, width)];
}

/** Redraws in place, on the terminal's alternate screen. Closing it leaves the last frame in the scrollback. */
export class Screen {
  private lines: readonly string[] = [];

  constructor(private readonly terminal: NodeJS.WriteStream) {
    terminal.write(ENTER);
  }

  draw(lines: readonly string[]): void {
    this.lines = lines;
    const height = Math.max(3, this.terminal.rows || 24) - 1;
    const rows = lines.flatMap((line) => wrapped(line, Math.max(20, this.terminal.columns || 80)));
    const shown =
      rows.length > height
        ? [...rows.slice(0, height - 1), `  (${rows.length - height + 1} more lines)`]
        : rows;
    this.terminal.write(`${HOME}${shown.map((row) => `${row}${CLEAR_LINE_END}\n`).join("")}${CLEAR_BELOW}`);
  }

  close(): void {
    this.terminal.write(`${LEAVE}${this.lines.join("\n")}\n`);
  }
}
