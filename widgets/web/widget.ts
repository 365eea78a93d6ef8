// The entry point that anywidget loads. It uses only anywidget's documented calls, so that any of its hosts will do.
import type { AnyWidget } from "@anywidget/types";
import { KernelLink } from "./link/kernel";
import { unpack } from "./link/packing";
import type { Assets } from "./link/state";
import { loadFonts } from "./look";
import { mount } from "./mount";
import type { Host } from "./ui";

const widget: AnyWidget = () => {
  let link: KernelLink;
  let assets: Promise<Assets>;
  return {
    initialize({ model }) {
      link = new KernelLink(model);
      assets = unpack<Assets>(model.get("_assets")).then(async (found) => (await loadFonts(found), found));
      return () => link.close();
    },

    async render({ model, el }) {
      const store = (name: string, value: unknown) => (model.set(name, value), model.save_changes());
      const host: Host = {
        get theme() { return model.get("theme"); },
        set theme(theme) { store("theme", theme); },
        get height() { return model.get("height"); },
        set height(height) { store("height", height); },
      };
      const life = new AbortController();
      const ui = mount(el, link, await assets, host, life.signal);
      const changed = () => (ui.followTheme(), ui.set({}));
      for (const name of ["change:theme", "change:height"] as const) {
        model.on(name, changed);
        life.signal.addEventListener("abort", () => model.off(name, changed));
      }
      return () => life.abort();
    },
  };
};

export default widget;
