// What `pulumi up` prints, for a log that many stacks share.

const DIAGNOSTICS = "Diagnostics:";
/** What Pulumi puts before each message of a program or its providers. */
const STACK_ROW = /^[\s+~-]*pulumi:pulumi:Stack \S+ (?:running|[a-z]+ing \(\S+\))? ?/;
const UNCHANGED_RESOURCE = /^ {4}\S+:\S+:\S+ \S+ *$/;
const ERROR = /(^|\s)error: /;

export class Transcript {
  private readonly lines: string[] = [];
  private readonly said = new Set<string>();
  private partial = "";
  private isClosing = false;

  /** It is not told of unchanged resources, nor a second time of what the closing diagnostics repeat. */
  constructor(private readonly onLine: (line: string) => void) {}

  write(text: string): void {
    const lines = (this.partial + text).split(/\r?\n/);
    this.partial = lines.pop() ?? "";
    for (const line of lines) this.add(line);
  }

  /** Pulumi's first error, with the lines that continue it. */
  cause(): string | undefined {
    // The closing diagnostics have each error whole, and the lines before them only its start.
    const last = this.lines.slice(Math.max(0, this.lines.lastIndexOf(DIAGNOSTICS)));
    const start = last.findIndex((line) => ERROR.test(line) && !line.endsWith("error: update failed"));
    if (start < 0) return undefined;
    const end = last.findIndex((line, at) => at > start && (!line.trim() || ERROR.test(line)));
    const [first = "", ...rest] = last.slice(start, end < 0 ? undefined : end).map((line) => line.trim());
    return [first.replace(/^.*?error: /, ""), ...rest].join("\n");
  }

  private add(line: string): void {
    this.lines.push(line);
    this.isClosing ||= line === DIAGNOSTICS;
    const message = line.replace(STACK_ROW, "");
    const gist = message.trim();
    const isHeading = line === DIAGNOSTICS || gist.startsWith("pulumi:pulumi:Stack (");
    const isTally =
      message !== line && /^([a-z]+ed \(\S+\))? ?(\d+ (message|warning|error)s?(; )?)*$/.test(gist);
    if (!gist || isHeading || isTally || UNCHANGED_RESOURCE.test(line)) return;
    if (!this.isClosing || !this.said.has(gist)) this.onLine(message.trimEnd());
    if (!this.isClosing) this.said.add(gist);
  }
}
