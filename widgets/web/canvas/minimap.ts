// A small map of the scene. Each axis has its own scale: a deep model is hundreds of times longer than it is wide.
import type { Ui } from "../ui";
import { cardOf } from "./painter";
import { type Area, clamp, grown, height, holds, type Panel, type Scene, width } from "./scene";

const [LONG, SHORT, PADDING] = [170, 66, 6];

export function makeMinimap(ui: Ui): HTMLElement {
  const { view } = ui;
  const map = Object.assign(document.createElement("div"), { className: "minimap floating", hidden: true });
  const picture = map.appendChild(document.createElement("canvas"));
  const sight = map.appendChild(document.createElement("div"));
  let size = [SHORT, LONG];
  let drawn: unknown[] = [];

  function mapped(area: Area, { area: whole }: Scene) {
    const across = (size[0] - 2 * PADDING) / Math.max(1, width(whole));
    const down = (size[1] - 2 * PADDING) / Math.max(1, height(whole));
    return [PADDING + (area[0] - whole[0]) * across, PADDING + (area[1] - whole[1]) * down, width(area) * across, height(area) * down];
  }

  function draw(scene: Scene) {
    size = width(scene.area) > height(scene.area) ? [LONG, SHORT] : [SHORT, LONG];
    [picture.width, picture.height] = size.map((each) => each * devicePixelRatio);
    map.style.cssText = `width:${size[0]}px;height:${size[1]}px`;
    const pen = picture.getContext("2d")!;
    pen.scale(devicePixelRatio, devicePixelRatio);
    (function enter(panel: Panel) {
      for (const box of panel.boxes) {
        const [x, y, w, h] = mapped(box.area, scene);
        const entered = box.inside && Math.min(w, h) > 9;
        pen.fillStyle = ui.look.colours[box.inside ? "faint" : cardOf(box, ui.state).tint];
        pen.globalAlpha = entered ? 0.13 : box.inside ? 0.45 : 0.85;
        pen.fillRect(x, y, w, Math.max(0.5, h));
        if (entered) enter(box.inside!);
      }
    })(scene.root);
  }

  view.followers.add(() => {
    const { scene, camera } = view;
    map.hidden = !scene || !ui.local.minimap || holds(grown(camera.area, 2), scene.area) || camera.height < LONG + 80 || camera.width < 480;
    if (!scene || map.hidden) return;
    const now = [scene, ui.look, ui.state.tints, devicePixelRatio];
    if (now.some((each, k) => each !== drawn[k])) draw(scene);
    drawn = now;
    const [x, y, w, h] = mapped(camera.area, scene);
    const [left, top] = [clamp(x, 1, size[0] - 7), clamp(y, 1, size[1] - 7)];
    const [right, bottom] = [clamp(x + w, left + 4, size[0] - 3), clamp(y + h, top + 4, size[1] - 3)];
    sight.style.cssText = `left:${left}px;top:${top}px;width:${right - left}px;height:${bottom - top}px`;
  });

  map.onpointerdown = map.onpointermove = (event) => {
    if (event.type === "pointerdown") map.setPointerCapture(event.pointerId);
    if (!view.scene || !map.hasPointerCapture(event.pointerId)) return;
    const [{ left, top }, { area }] = [map.getBoundingClientRect(), view.scene];
    const [across, down] = [event.clientX - left, event.clientY - top].map((at, k) => clamp((at - PADDING) / (size[k] - 2 * PADDING), 0, 1));
    view.camera.put([area[0] + across * width(area), area[1] + down * height(area)]);
    view.moved();
  };
  return map;
}
