// The scene as a tree of panels, one for each open block, which is also its spatial index. See core/scene/scene.py.
import type { Card, PanelData, RouteData, SceneData } from "../link/state";

export type Point = [x: number, y: number];
export type Area = [left: number, top: number, right: number, bottom: number];

export const meets = (a: Area, b: Area) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
export const holds = (a: Area, b: Area) => a[0] <= b[0] && b[2] <= a[2] && a[1] <= b[1] && b[3] <= a[3];
export const grown = (a: Area, by: number): Area => [a[0] - by, a[1] - by, a[2] + by, a[3] + by];
export const around = ([x, y]: Point, by: number): Area => [x - by, y - by, x + by, y + by];
export const centre = (a: Area): Point => [(a[0] + a[2]) / 2, (a[1] + a[3]) / 2];
export const width = (a: Area) => a[2] - a[0];
export const height = (a: Area) => a[3] - a[1];
export const clamp = (value: number, low: number, high: number) => Math.min(Math.max(value, low), high);

export interface Box {
  key: string;
  card: Card;
  area: Area;
  panel: Panel;
  inside?: Panel;
  handle?: Point; // where a wire starts
}

export interface Panel {
  key: string;
  frame?: Box;
  x: number;
  y: number;
  data: PanelData;
  boxes: Box[];
}

export interface Visible {
  panel: Panel;
  boxes: Box[];
  edges: number[]; // positions in the panel's data
}

export const isSolid = (box: Box, finest: number) => !box.inside || Math.min(box.card.width, box.card.height) < finest;

const summed = (steps: number[], stride: number) => {
  const sums = [...steps];
  for (let k = stride; k < sums.length; k++) sums[k] += sums[k - stride];
  return sums;
};

const decodedPanels = new WeakMap<PanelData, PanelData>();

/** With all lengths from the panel's own corner, and not as the steps that they travel as. */
function decoded(data: PanelData): PanelData {
  if (!decodedPanels.has(data)) {
    const corners = summed(data.corners, 2);
    const routes = data.routes.map(([size, label, ...lines], k): RouteData => {
      const [x, y] = [corners[2 * k], corners[2 * k + 1]];
      const moved = lines.map((line) => line.map((each, at) => (at ? each + (at % 2 ? x : y) : each)));
      return [[x, y, x + size[0], y + size[1]], label.length ? [x + label[0], y + label[1], label[2]] : label, ...moved];
    });
    decodedPanels.set(data, { ...data, routes, places: summed(data.places, 2), nets: summed(data.nets, 1) });
  }
  return decodedPanels.get(data)!;
}

export class Scene {
  readonly area: Area;
  readonly horizontal: boolean;
  readonly boxes = new Map<string, Box>();
  readonly root: Panel;

  constructor(readonly data: SceneData) {
    this.area = data.area.map((each) => each / 10) as Area;
    this.horizontal = data.horizontal;
    this.root = this.read("", 0, 0);
  }

  private read(key: string, x: number, y: number, frame?: Box): Panel {
    const data = decoded(this.data.panels[key]);
    const panel: Panel = { key, frame, x, y, data, boxes: [] };
    data.keys.forEach((key, k) => {
      const card = this.data.cards[data.cards[k]];
      const [left, top] = [x + data.places[2 * k] / 10, y + data.places[2 * k + 1] / 10];
      const box: Box = { key, card, panel, area: [left, top, left + card.width, top + card.height] };
      if (data.handles[2 * k]) box.handle = [left + data.handles[2 * k] / 10, top + data.handles[2 * k + 1] / 10];
      if (Object.hasOwn(this.data.panels, key)) box.inside = this.read(key, left, top, box);
      panel.boxes.push(box);
      this.boxes.set(key, box);
    });
    return panel;
  }

  /** What to paint, outer panels first. Open blocks that are narrower or lower than `finest` are not entered. */
  visible(area: Area, finest = 0): Visible[] {
    const found: Visible[] = [];
    const enter = (panel: Panel) => {
      const [left, top, right, bottom] = area.map((each, k) => (each - (k % 2 ? panel.y : panel.x)) * 10);
      const boxes = panel.boxes.filter((box) => meets(box.area, area));
      const edges: number[] = [];
      panel.data.routes.forEach(([a], k) => {
        if (a[1] < bottom && a[3] > top && a[0] < right && a[2] > left) edges.push(k);
      });
      found.push({ panel, boxes, edges });
      for (const box of boxes) if (!isSolid(box, finest)) enter(box.inside!);
    };
    enter(this.root);
    return found;
  }

  /** The nets that start or end at a box. */
  netsAt(box: Box): number[] {
    return box.panel.data.nets.filter((net) => this.data.nets[net].includes(box.key, 2));
  }

  /** A net and the others that carry the same value. */
  netsLike(net: number): number[] {
    const first = net - this.data.nets[net][0];
    return this.data.nets.flatMap(([back], k) => (k - back === first ? [k] : []));
  }

  ends(net: number): Box[] {
    return (this.data.nets[net].slice(2) as string[]).flatMap((key) => this.boxes.get(key) ?? []);
  }
}

export function linesOf(route: RouteData): { arrow: boolean; points: Point[] }[] {
  return route.slice(2).map((line) => ({
    arrow: !!line[0],
    points: Array.from({ length: line.length >> 1 }, (_, k): Point => [line[2 * k + 1] / 10, line[2 * k + 2] / 10]),
  }));
}

/** The control points of the cubic curve that joins two successive points of an edge. */
export function controls(start: Point, end: Point, horizontal: boolean): [Point, Point] {
  const [x, y] = [(start[0] + end[0]) / 2, (start[1] + end[1]) / 2];
  return horizontal ? [[x, start[1]], [x, end[1]]] : [[start[0], y], [end[0], y]];
}
