// Applies what patches.py makes. Whatever did not change stays the same object, so caches can go by identity.

export type Patch =
  | 0
  | ["=", unknown]
  | ["{", Record<string, Patch>, string[]]
  | ["[", Patch[]]
  | ["+", number[]]
  | ["~", number, number, unknown[]];

export function patched<T>(old: T, patch: Patch): T {
  return apply(old, patch) as T;
}

function apply(old: unknown, patch: Patch): unknown {
  if (patch === 0) return old;
  const list = old as unknown[];
  switch (patch[0]) {
    case "=":
      return patch[1];
    case "[":
      return patch[1].map((each, k) => apply(list[k], each));
    case "+":
      return patch[1].map((added, k) => (list[k] as number) + added);
    case "~":
      return list.slice(0, patch[1]).concat(patch[3], list.slice(patch[2]));
    case "{": {
      const record = { ...(old as Record<string, unknown>) };
      for (const [key, each] of Object.entries(patch[1])) record[key] = apply(record[key], each);
      for (const key of patch[2]) delete record[key];
      return record;
    }
  }
}
