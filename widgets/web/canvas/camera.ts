// Which part of a scene is shown. It moves as core/scene/camera.py does, but never waits for the kernel.
import { type Area, around, type Box, centre, clamp, grown, height, meets, type Point, type Scene, width } from "./scene";

const READABLE = 0.72;
const MOST = 4;
const MARGIN = 28;

export class Camera {
  width = 0; // of the view, in pixels
  height = 0;
  x = 0; // the point of the scene in the view's top left corner
  y = 0;
  zoom = 1;

  get area(): Area {
    return [this.x, this.y, this.x + this.width / this.zoom, this.y + this.height / this.zoom];
  }

  get middle(): Point {
    return [this.width / 2, this.height / 2];
  }

  toScene([x, y]: Point): Point {
    return [this.x + x / this.zoom, this.y + y / this.zoom];
  }

  toView([x, y]: Point): Point {
    return [(x - this.x) * this.zoom, (y - this.y) * this.zoom];
  }

  put(point: Point, pixel: Point = this.middle): void {
    [this.x, this.y] = [point[0] - pixel[0] / this.zoom, point[1] - pixel[1] / this.zoom];
  }

  /** By so many pixels, but never so far that the scene is out of sight. */
  pan(dx: number, dy: number, { area }: Scene): void {
    const view = this.area;
    const keep = Math.min(80 / this.zoom, width(view) / 2, height(view) / 2);
    this.x = clamp(this.x - dx / this.zoom, area[0] + keep - width(view), area[2] - keep);
    this.y = clamp(this.y - dy / this.zoom, area[1] + keep - height(view), area[3] - keep);
  }

  zoomAt(pixel: Point, zoom: number, scene: Scene): void {
    const point = this.toScene(pixel);
    this.zoom = clamp(zoom, Math.min(0.25, this.fitting(scene.area) * 0.8), MOST);
    this.put(point, pixel);
  }

  private fitting(area: Area): number {
    const room = (size: number) => Math.max(20, size - 2 * MARGIN);
    return Math.min(room(this.width) / Math.max(1, width(area)), room(this.height) / Math.max(1, height(area)));
  }

  fit(area: Area): void {
    this.zoom = Math.min(1, this.fitting(area));
    this.put(centre(area));
  }

  /** All of the scene if that can be read, and otherwise its beginning. */
  openOn(scene: Scene): void {
    if (this.fitting(scene.area) >= READABLE || !scene.root.boxes.length) return this.fit(scene.area);
    const [along, across] = scene.horizontal ? [0, 1] : [1, 0];
    const [length, breadth] = scene.horizontal ? [this.width, this.height] : [this.height, this.width];
    const areas = scene.root.boxes.map((box) => box.area).sort((a, b) => a[along] - b[along]);
    const early = areas.filter((area, k) => !k || area[along] < scene.area[along] + length);
    const low = Math.min(...early.map((area) => area[across]));
    const high = Math.max(...early.map((area) => area[across + 2]));
    const fitting = (breadth - 2 * MARGIN) / Math.max(1, high - low);
    const nearlyFits = fitting >= READABLE * 0.8;
    this.zoom = nearlyFits ? clamp(fitting, READABLE, 1) : 1;
    const middle = nearlyFits ? (low + high) / 2 : centre(early[0])[across];
    const start = scene.area[along] + (length / 2 - MARGIN) / this.zoom;
    this.put(scene.horizontal ? [start, middle] : [middle, start]);
  }

  /** Bring an area into view, or the top of one that is too large. */
  show(whole: Area, centred: boolean): void {
    if (centred && this.zoom < READABLE * 0.7) this.zoom = 1;
    const view = grown(this.area, -Math.min(MARGIN * 2, this.width / 4, this.height / 4) / this.zoom);
    const area: Area = [whole[0], whole[1], whole[2], Math.min(whole[3], whole[1] + height(view))];
    if (centred || !meets(this.area, area) || width(area) > width(view)) return this.put(centre(area));
    this.x += Math.min(0, area[0] - view[0]) + Math.max(0, area[2] - view[2]);
    this.y += Math.min(0, area[1] - view[1]) + Math.max(0, area[3] - view[3]);
  }

  /** The open blocks around the middle of the view whose titles are out of sight, outermost first. */
  framesOverhead(scene: Scene): Box[] {
    const panels = scene.visible(around(centre(this.area), 1));
    return panels.flatMap(({ panel: { frame } }) => (frame && frame.area[1] < this.y ? [frame] : []));
  }

  /** Keep one box where it was: the anchor, or else the nearest to `pixel` or the middle that both scenes have. */
  follow(old: Scene, now: Scene, pixel?: Point): void {
    if (old.horizontal !== now.horizontal) return this.openOn(now);
    const { anchor } = now.data;
    const anchored = old.boxes.has(anchor) && now.boxes.has(anchor);
    const key = anchored ? anchor : this.nearestShared(old, now, this.toScene(pixel ?? this.middle));
    if (key) {
      const [before, after] = [old.boxes.get(key)!.area, now.boxes.get(key)!.area];
      const top = (area: Area): Point =>
        now.horizontal && !anchored ? [area[0], centre(area)[1]] : [centre(area)[0], area[1]];
      this.put(top(after), this.toView(top(before)));
      if (!meets(this.area, after)) this.put(centre(after), pixel);
    }
    const lost = !key || !now.visible(this.area).some(({ boxes }) => boxes.length);
    if (lost || (!anchored && this.fitting(now.area) >= 1 && this.fitting(old.area) < 1)) this.openOn(now);
  }

  private nearestShared(old: Scene, now: Scene, [x, y]: Point): string | undefined {
    const distance = ({ area, inside }: Box) =>
      Math.hypot(Math.max(area[0] - x, 0, x - area[2]), Math.max(area[1] - y, 0, y - area[3])) + (inside ? 1e9 : 0);
    const shown = old.visible(this.area, width(this.area) / 100).flatMap(({ boxes }) => boxes);
    return shown.filter(({ key }) => now.boxes.has(key)).sort((a, b) => distance(a) - distance(b))[0]?.key;
  }
}
