// The queries of core/workbench/search.py, over the columns that it made.

export type Columns = Record<string, [texts: string[], codes: number[]]>;

function testFor(column: string, word: string): (text: string) => boolean {
  let needle = word.toLowerCase();
  if (column === "shape") needle = `,${needle.split(/[,×[\]]|(?<=\d)x|x(?=\d)/).filter(Boolean).join()},`;
  const pattern = /^\/.+\/$/.test(word) ? new RegExp(word.slice(1, -1), "im") : undefined;
  return (text) => text.includes(needle) || (!!text && !!pattern?.test(text));
}

/** The positions of what has every term, exact matches first. Throws for a pattern that is not one. */
export function search(columns: Columns, query: string): number[] {
  const where = (names: string[], test: (column: string) => (text: string) => boolean) => {
    const passing = names.map((name) => columns[name][0].map(test(name)));
    return columns.op[1].map((_, entry) => names.some((name, k) => passing[k][columns[name][1][entry]]));
  };
  const masks: boolean[][] = [];
  const exact: boolean[][] = [];
  for (const [whole, prefix = "", rest] of query.matchAll(/(?:(\w+):)?("[^"]*"?|\S+)/g)) {
    const key = Object.hasOwn(columns, prefix.toLowerCase()) ? prefix.toLowerCase() : "";
    const word = (key ? rest : whole).replace(/^"+|"+$/g, "");
    if (!word || (word.endsWith(":") && Object.hasOwn(columns, word.slice(0, -1).toLowerCase()))) continue;
    const equal = () => (text: string) => text === word.toLowerCase();
    const isOperator = key === "op" && columns.op[0].some(equal()); // op:Conv does not mean ConvTranspose too
    const names = key === "name" ? ["name", "value"] : key ? [key] : Object.keys(columns);
    masks.push(where(names, isOperator ? equal : (column) => testFor(column, word)));
    if (!key) exact.push(where(["op", "name", "value"], equal));
  }
  const found = masks.length ? columns.op[1].flatMap((_, entry) => (masks.every((mask) => mask[entry]) ? [entry] : [])) : [];
  const rank = (entry: number) => +!exact.some((mask) => mask[entry]);
  return found.sort((a, b) => rank(a) - rank(b));
}
