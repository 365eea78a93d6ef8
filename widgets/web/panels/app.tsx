// How the panels stand around the canvas.
import { clamp } from "../canvas/scene";
import type { Local } from "../ui";
import { BottomPanel } from "./bottom";
import { Dialog, FormView } from "./forms";
import { Header, StatusBar } from "./header";
import { Menu, Palette } from "./menus";
import { Messages, Stage } from "./overlays";
import { classes, Guarded, Splitter, useUi } from "./parts";
import { Sidebar } from "./sidebar";

const BORDERS = 2;

export function App() {
  const ui = useUi();
  const { local, state, host } = ui;
  const { sizes } = local;
  const resize = (name: keyof Local["sizes"], least: number, most: number) => (size: number) =>
    ui.set({ sizes: { ...ui.local.sizes, [name]: clamp(size, least, most) } });
  const keepHeight = () => {
    host.height = ui.local.sizes.whole ?? host.height;
    ui.set({ sizes: { ...ui.local.sizes, whole: undefined } });
  };
  return (
    <div class={classes("app", ui.narrow && "narrow", ui.link.readOnly && "read-only", ui.focus.byKeys && "by-keys")}>
      <Guarded><Header /></Guarded>
      <div class={classes("body", local.bottom && "with-bottom")}>
        {ui.showsOutline && (
          <div class="left side" style={`width:${sizes.left ?? (ui.narrow ? 180 : 216)}px`}>
            <Guarded><Sidebar key={state.tabs?.findIndex((tab) => tab.current) ?? 0} /></Guarded>
            <Splitter side="right" moved={resize("left", 130, local.width * 0.4)} />
          </div>
        )}
        <Stage />
        <Messages />
        {local.bottom && (
          <div class="bottom" style={sizes.bottom ? `height:${sizes.bottom}px` : ""} data-part={local.bottom}>
            <Guarded><BottomPanel part={local.bottom} /></Guarded>
            <Splitter side="top" moved={resize("bottom", 80, 2000)} />
          </div>
        )}
        {ui.showsInspector && (
          <div class="right side" style={`width:${sizes.right ?? (ui.narrow ? 264 : 310)}px`} role="region" aria-label="Inspector">
            <Guarded><FormView slot="inspector" titled /></Guarded>
            <Splitter side="left" moved={resize("right", 220, local.width * 0.55)} />
          </div>
        )}
      </div>
      <Guarded><StatusBar /></Guarded>
      {host.height && !local.maximised && <Splitter side="bottom" moved={(size) => resize("whole", 200, 4000)(size + BORDERS)} done={keepHeight} />}
      {state.dialog && <Dialog key={state.dialog.id} form={state.dialog} />}
      {local.palette && <Palette />}
      {local.menu && <Menu key={local.menu.title} {...local.menu} />}
    </div>
  );
}
