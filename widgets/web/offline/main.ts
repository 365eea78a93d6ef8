// The entry point of a file that `onnxlens render -o model.html` writes.
import { unpack } from "../link/packing";
import type { Assets } from "../link/state";
import { loadFonts } from "../look";
import { mount } from "../mount";
import { OfflineLink } from "./link";
import type { Stored } from "./stored";

const read = <T>(id: string) => unpack<T>(document.getElementById(id)!.textContent!);
const [assets, stored] = await Promise.all([read<Assets>("assets"), read<Stored>("model")]);
const link = new OfflineLink(stored, assets);
await Promise.all([link.open(), loadFonts(assets)]);
const ui = mount(document.body, link, assets, { theme: "auto" }, new AbortController().signal);
requestAnimationFrame(() => ui.focusCanvas()); // once it is on the page
