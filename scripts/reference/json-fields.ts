// The fields of the commands' JSON, from their types and those types' comments.
import { join } from "node:path";
import ts from "typescript";
import { table } from "./page";

const ROOT = join(__dirname, "..", "..");

/** The heading, the file, and the interface or variable there that has the document's type. */
const DOCUMENTS = [
  ["A plan", "cli/plan/document.ts", "PlanDocument"],
  ["A check", "cli/check/document.ts", "CheckDocument"],
  ["A rehearsal", "cli/rehearse/json.ts", "document"],
  ["The status of a pool", "cli/status/view.ts", "PoolStatus"],
  ["The result of a control", "cli/results.ts", "ControlResult"],
  ["A bump", "cli/bump/report.ts", "Report"],
  ["The plan of a fleet", "cli/fleet/plan-document.ts", "FleetPlan"],
  ["The update of a fleet", "cli/fleet/results.ts", "UpDocument"],
  ["The status of a fleet", "cli/fleet/status-text.ts", "StatusDocument"],
] as const;

/** A longer list of words, such as that of the finding codes, is given as text. */
const MOST_WORDS = 20;

/** Of the packages it reads only zod, which types some records. The others would take seconds. */
function compile(): ts.Program {
  const options = { strict: true, module: ts.ModuleKind.NodeNext, lib: ["lib.es2023.d.ts"], types: [] };
  const host = ts.createCompilerHost(options);
  host.resolveModuleNameLiterals = (names, from) =>
    names.map(({ text }) =>
      /^(\.|zod$)/.test(text)
        ? ts.resolveModuleName(text, from, options, host)
        : { resolvedModule: undefined },
    );
  const files = DOCUMENTS.map(([, file]) => join(ROOT, file));
  return ts.createProgram(files, options, host);
}

function declarationIn(node: ts.Node, name: string): ts.Node | undefined {
  const isDeclaration = ts.isInterfaceDeclaration(node) || ts.isVariableDeclaration(node);
  if (isDeclaration && ts.isIdentifier(node.name) && node.name.text === name) return node;
  return ts.forEachChild(node, (child) => declarationIn(child, name));
}

/** Opens each kind of object once, at its first mention, and points there from the others. */
class Fields {
  private readonly opened = new Map<ts.Type, { title: string; path: string }>();
  private title = "";

  constructor(private readonly checker: ts.TypeChecker) {}

  section(title: string, type: ts.Type): string {
    this.title = title;
    const bases = (type.getBaseTypes() ?? []).filter((base) => this.opened.get(base)?.path === "");
    const inherited = new Set(bases.flatMap((base) => base.getProperties().map(({ name }) => name)));
    this.opened.set(type, { title, path: "" });
    const own = type.getProperties().filter(({ name }) => !inherited.has(name));
    return [
      `## ${title}`,
      ...bases.map((base) => `It is written ${this.pointerTo(base)}, with these fields besides.`),
      table(["Field", "Type", "Notes"], this.rowsOf(own, "")).join("\n"),
    ].join("\n\n");
  }

  private pointerTo(type: ts.Type): string | undefined {
    const { title, path } = this.opened.get(type) ?? {};
    if (title === undefined) return undefined;
    const link = `[${title.toLowerCase()}](#${title.toLowerCase().replaceAll(" ", "-")})`;
    if (!path) return `as ${link}`;
    return title === this.title ? `as \`${path}\`` : `as \`${path}\` in ${link}`;
  }

  private rowsOf(fields: readonly ts.Symbol[], prefix: string): string[][] {
    return fields.flatMap((field) => {
      const type = this.checker.getTypeOfSymbol(field);
      const present = this.checker.getNonNullableType(type);
      const [form, inner] = this.formOf(present, prefix + field.name);
      const notes = ts.displayPartsToString(field.getDocumentationComment(this.checker)).replace(/\s+/g, " ");
      return [[`\`${prefix}${field.name}${present === type ? "" : "?"}\``, form, notes], ...inner];
    });
  }

  /** Its form in words, and the rows of what is inside it. */
  private formOf(type: ts.Type, path: string): [form: string, rows: string[][]] {
    const { checker } = this;
    if (type.flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown)) throw new Error(`${path} has no known type`);
    if (type.flags & ts.TypeFlags.Boolean) return ["true or false", []];
    if (type.flags & ts.TypeFlags.Literal)
      return [`\`${checker.typeToString(type).replaceAll('"', "")}\``, []];
    if (type.flags & ts.TypeFlags.StringLike) return ["text", []];
    if (type.flags & ts.TypeFlags.NumberLike) return ["number", []];
    if (type.isUnion()) {
      if (type.types.length > MOST_WORDS) return ["text", []];
      const choices = type.types.map((choice) => this.formOf(choice, path));
      // The compiler orders a union by where it first met each member, which any edit can change.
      const forms = [...new Set(choices.map(([form]) => form))].sort();
      return [forms.join(", "), choices.flatMap(([, rows]) => rows)];
    }
    const item = type.getNumberIndexType();
    const value = item ?? type.getStringIndexType();
    if (value) {
      const [form, rows] = this.formOf(value, item ? `${path}[]` : `${path}.*`);
      return [`${item ? "list" : "mapping"} of: ${form}`, rows];
    }
    const pointer = this.pointerTo(type);
    if (pointer) return [`object, ${pointer}`, []];
    this.opened.set(type, { title: this.title, path });
    return ["object", this.rowsOf(type.getProperties(), `${path}.`)];
  }
}

export function jsonSections(): string {
  const program = compile();
  const checker = program.getTypeChecker();
  const fields = new Fields(checker);
  return DOCUMENTS.map(([title, file, name]) => {
    const source = program.getSourceFile(join(ROOT, file));
    const declaration = source && declarationIn(source, name);
    if (!declaration) throw new Error(`${file} no longer declares ${name}`);
    return fields.section(title, checker.getTypeAtLocation(declaration));
  }).join("\n\n");
}
