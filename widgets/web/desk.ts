// The clipboard and the files of the computer that the browser is on.
import type { Bytes } from "./link/packing";
import type { Ui } from "./ui";

const PIECE = 4 << 20;
let lastCopied = ""; // for pages that may not read the clipboard

let copiesUnderWay = 0;

/** Until this is done, the clipboard holds something older than what a paste is after. */
export async function copying(work: Promise<unknown>): Promise<void> {
  copiesUnderWay++;
  try {
    await work;
  } finally {
    copiesUnderWay--;
  }
}

export function notePaste(ui: Ui, text = ""): void {
  ui.pasted = copiesUnderWay ? () => lastCopied : () => text;
}

export async function copyText(ui: Ui, text: string): Promise<void> {
  lastCopied = text;
  try {
    await copying(navigator.clipboard.writeText(text));
  } catch {
    // A page without HTTPS has only the old way.
    const give = (event: ClipboardEvent) => (event.clipboardData?.setData("text/plain", text), event.preventDefault());
    addEventListener("copy", give, true);
    if (!document.execCommand("copy")) ui.set({ notice: { text: "The browser refused the clipboard.", error: true } });
    removeEventListener("copy", give, true);
  }
}

export async function pastedText(ui: Ui): Promise<string> {
  const { pasted } = ui;
  ui.pasted = undefined;
  try {
    return pasted?.() ?? (await navigator.clipboard.readText());
  } catch {
    return lastCopied;
  }
}

export function saveBlob(blob: Blob, name: string): void {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function report(ui: Ui, verb: string, name: string, done: number, size: number): void {
  if (size > PIECE) ui.set({ notice: done < size ? { text: `${verb} ${name}: ${Math.floor((100 * done) / size)}%` } : undefined });
}

export async function download(ui: Ui, ticket: string, name: string, size: number): Promise<void> {
  const pieces: Blob[] = [];
  for (let start = 0; start < size; ) {
    const piece = await ui.ask<Bytes>("download", { ticket, start });
    if (!piece?.length) return; // the kernel has said why
    pieces.push(new Blob([piece]));
    report(ui, "Downloading", name, (start += piece.length), size);
  }
  saveBlob(new Blob(pieces), name);
}

export function upload(ui: Ui, suffixes: string[]): void {
  const chooser = Object.assign(document.createElement("input"), { type: "file", accept: suffixes.join() });
  chooser.onchange = async () => {
    const file = chooser.files![0];
    for (let start = 0, last = !file; !last; start += PIECE) {
      last = start + PIECE >= file.size;
      report(ui, "Uploading", file.name, last ? file.size : start, file.size);
      const piece = new Uint8Array(await file.slice(start, start + PIECE).arrayBuffer());
      if (!(await ui.ask<boolean>("upload", { name: file.name, start, last }, piece))) return;
    }
  };
  chooser.click();
}
