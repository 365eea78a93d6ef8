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

/** With `several`, other files may go with the one that has a suffix: a model's data files, which can have any name. */
export function upload(ui: Ui, suffixes: string[], several = false): void {
  const chooser = Object.assign(document.createElement("input"), { type: "file", accept: several ? "" : suffixes.join(), multiple: several });
  chooser.onchange = async () => {
    const isWanted = (file: File) => +suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));
    const files = [...chooser.files!].sort((a, b) => isWanted(a) - isWanted(b));
    if (files.length > 1 && files.filter(isWanted).length !== 1) {
      return ui.set({ notice: { text: `Choose one ${suffixes[0]} file, and any data files that go with it.`, error: true } });
    }
    await send(ui, files);
  };
  chooser.click();
}

/** A trace or numbers, dropped on the view. The kernel says why if it takes no such file. */
export async function takeDrop(ui: Ui, file: File): Promise<void> {
  if (await ui.ask<boolean>("expect_drop", { name: file.name })) await send(ui, [file]);
}

async function send(ui: Ui, files: File[]): Promise<void> {
  for (const file of files) {
    for (let start = 0, ends = false; !ends; start += PIECE) {
      ends = start + PIECE >= file.size;
      report(ui, "Uploading", file.name, ends ? file.size : start, file.size);
      const piece = new Uint8Array(await file.slice(start, start + PIECE).arrayBuffer());
      if (!(await ui.ask<boolean>("upload", { name: file.name, start, last: ends && file === files.at(-1) }, piece))) return;
    }
  }
}
