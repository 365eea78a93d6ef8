// Turns the pointer and the wheel on the canvas into moves of the camera and messages to the kernel.
import type { Ui } from "../ui";
import { farEnd, isBox, onToggle, type Target } from "./hits";
import { TITLES } from "./painter";
import type { Box, Point } from "./scene";
import { HANDLE_RADIUS, type Viewport } from "./viewport";

const TOOLTIP_DELAY = 600;
const apart = (a: Point, b: Point) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const extending = (event: MouseEvent) => event.shiftKey || event.ctrlKey || event.metaKey;

export class Gestures {
  private press?: { at: Point; target: Target; handle?: Box };
  private gesture?: "pan" | "band" | "drag" | "wire";
  private touches = new Map<number, Point>();
  private dragged: Point = [0, 0]; // not yet sent
  private dragging = false;
  private clicked?: string;
  private tooltipTimer = 0;

  constructor(private ui: Ui, private view: Viewport) {
    const { canvas } = view;
    canvas.addEventListener("pointerdown", (event) => this.down(event));
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => this.up(event));
    canvas.addEventListener("pointercancel", () => this.end());
    canvas.addEventListener("pointerleave", () => this.leave());
    canvas.addEventListener("dblclick", (event) => this.doubleClick(event));
    canvas.addEventListener("contextmenu", (event) => void this.menu(event));
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  private pixel(event: MouseEvent): Point {
    const { left, top } = this.view.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  private named(target: Target): string | number[] | null {
    return target === undefined ? null : isBox(target) ? target.key : [this.view.scene!.data.version, target];
  }

  private handleAt(pixel: Point): Box | undefined {
    return this.view.wireable.find((box) => apart(this.view.camera.toView(box.handle!), pixel) <= 2 * HANDLE_RADIUS);
  }

  private down(event: PointerEvent): void {
    const { view } = this;
    const at = (view.pointer = this.pixel(event));
    this.hideTooltip();
    view.canvas.focus({ preventScroll: true });
    if (event.button > 1) return;
    view.moved();
    view.canvas.setPointerCapture(event.pointerId);
    this.touches.set(event.pointerId, at);
    this.press = event.button ? { at, target: undefined } : { at, target: view.under(at), handle: this.handleAt(at) };
    this.gesture = this.touches.size > 1 ? "pan" : undefined;
  }

  private move(event: PointerEvent): void {
    const { view, press } = this;
    const at = this.pixel(event);
    if (!press) return this.hover(at);
    if (!this.gesture && apart(at, press.at) < 4) return;
    this.gesture ??= this.begin(event);
    const before = this.touches.get(event.pointerId) ?? at;
    const other = [...this.touches].find(([id]) => id !== event.pointerId)?.[1];
    this.touches.set(event.pointerId, (view.pointer = at));
    if (other) view.zoomTo((view.camera.zoom * apart(at, other)) / (apart(before, other) || 1), other);
    else if (this.gesture === "pan") view.pan(at[0] - before[0], at[1] - before[1]);
    else if (this.gesture === "drag") void this.drag(press.target as Box, at[0] - before[0], at[1] - before[1]);
    else if (this.gesture === "wire") view.hover([view.under(at)].find(isBox));
    view.repaint();
  }

  private begin(event: PointerEvent): Gestures["gesture"] {
    const { view, ui } = this;
    const { at, target, handle } = this.press!;
    const live = !ui.link.readOnly && !ui.link.waiting && event.pointerType !== "touch";
    if (live && handle) view.stretch = { kind: "wire", from: view.camera.toView(handle.handle!) };
    else if (live && extending(event)) view.stretch = { kind: "band", from: at };
    view.canvas.style.cursor = view.stretch ? "crosshair" : "grabbing";
    return view.stretch?.kind ?? (live && isBox(target) && view.camera.zoom >= TITLES ? "drag" : "pan");
  }

  /** One message at a time, with all the way since the last. */
  private async drag(box: Box, dx: number, dy: number): Promise<void> {
    const { zoom } = this.view.camera;
    this.dragged = [this.dragged[0] + dx / zoom, this.dragged[1] + dy / zoom];
    if (this.dragging) return;
    for (this.dragging = true; this.dragged.some(Boolean); ) {
      const [dx, dy] = this.dragged;
      this.dragged = [0, 0];
      await this.ui.ask("drag", { key: box.key, dx, dy });
    }
    this.dragging = false;
  }

  private up(event: PointerEvent): void {
    const { press, gesture, view, ui } = this;
    const at = this.pixel(event);
    this.end();
    if (gesture === "band" && press) {
      const [[x, y], [toX, toY]] = [view.camera.toScene(press.at), view.camera.toScene(at)];
      void ui.ask("band", { area: [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)] });
    } else if (gesture === "wire" && press) {
      const inSight = at[0] > 0 && at[1] > 0 && at[0] < view.camera.width && at[1] < view.camera.height;
      if (inSight) void ui.ask("wire", { source: press.handle!.key, target: this.named([view.under(at)].find(isBox)) });
    } else if (press && !gesture && !event.button) {
      void this.click(press.target, view.camera.toScene(press.at), extending(event));
    }
  }

  private end(): void {
    this.press = this.gesture = this.view.stretch = undefined;
    this.touches.clear();
    this.view.canvas.style.cursor = "";
    this.view.repaint();
  }

  private async click(target: Target, point: Point, extend: boolean): Promise<void> {
    const { view, ui } = this;
    if (isBox(target) && onToggle(target, point) && !extend) {
      this.clicked = undefined;
      return ui.ask("toggle", { key: target.key });
    }
    const picked = (view.picked = isBox(target) && !extend ? target : undefined);
    this.clicked = picked?.key;
    await ui.ask("click", { target: this.named(target), extend });
    if (view.picked === picked) view.picked = undefined;
    view.repaint();
  }

  private doubleClick(event: MouseEvent): void {
    const { view } = this;
    const target = view.under(this.pixel(event));
    if (typeof target === "number") view.focusOn(farEnd(view.scene!, target, view.camera.toScene(this.pixel(event))).key);
    else if (target && target.key === this.clicked) void this.ui.ask("activate", { key: target.key, y: view.camera.toScene(this.pixel(event))[1] });
  }

  private async menu(event: MouseEvent): Promise<void> {
    event.preventDefault();
    const { ui } = this;
    const target = ui.focus.byKeys ? undefined : this.view.under(this.pixel(event)); // the menu key means the selection
    const isSelected = isBox(target) && ui.state.selection?.boxes.includes(target.key);
    if (target !== undefined && !isSelected) await ui.ask("click", { target: this.named(target) });
    ui.set({ menu: { at: [event.clientX, event.clientY], names: ui.assets.canvasMenu, onlyEnabled: true } });
  }

  private hover(at: Point): void {
    const { view, ui } = this;
    const handle = this.handleAt(at);
    view.pointer = at;
    view.hover(handle ?? view.under(at));
    view.canvas.style.cursor = handle ? "crosshair" : view.hovered === undefined ? "" : "pointer";
    this.hideTooltip();
    if (view.hovered === undefined || ui.link.waiting) return;
    const timer = (this.tooltipTimer = setTimeout(async () => {
      const text = await ui.ask<string>("hover", { target: this.named(view.hovered) });
      if (text && timer === this.tooltipTimer) ui.set({ tooltip: { at, text } });
    }, TOOLTIP_DELAY));
  }

  private hideTooltip(): void {
    clearTimeout(this.tooltipTimer);
    this.tooltipTimer = 0;
    if (this.ui.local.tooltip) this.ui.set({ tooltip: undefined });
  }

  private leave(): void {
    this.hideTooltip();
    if (this.press) return;
    this.view.pointer = undefined;
    this.view.hover(undefined);
  }

  /** Until the view has the focus, the wheel belongs to the page. */
  private wheel(event: WheelEvent): void {
    const { view, ui } = this;
    const pinch = event.ctrlKey || event.metaKey;
    if (!pinch && !ui.ownsWheel) return;
    event.preventDefault();
    this.hideTooltip();
    const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => -delta * (event.deltaMode ? 32 : 1));
    const gain = Math.abs(dy) < 30 && pinch ? 1.01 : 1.0018; // a pinch comes as many small turns
    if (pinch !== (ui.local.wheelZooms && ui.ownsWheel)) view.zoomTo(view.camera.zoom * gain ** dy, this.pixel(event));
    else if (event.shiftKey && !dx) view.pan(dy, 0);
    else view.pan(dx, dy);
  }
}
