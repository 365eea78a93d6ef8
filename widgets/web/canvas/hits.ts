// What is under the pointer. See core/scene/hits.py.
import type { RouteData } from "../link/state";
import { around, type Box, centre, clamp, controls, holds, isSolid, linesOf, type Point, type Scene } from "./scene";

const FRAME_HEADER = 28;
export const TOGGLE = 26;

/** A box, or the number of a net. */
export type Target = Box | number | undefined;
export const isBox = (target: Target): target is Box => typeof target === "object";

export function hit(scene: Scene, point: Point, reach: number, finest: number): Target {
  let found: Target;
  for (const { panel, boxes, edges } of scene.visible(around(point, reach), finest)) {
    let best = reach;
    for (const edge of edges) {
      const away = distance(panel.data.routes[edge], [point[0] - panel.x, point[1] - panel.y], reach, scene.horizontal);
      if (away <= best) [best, found] = [away, panel.data.nets[edge]];
    }
    for (const box of boxes) {
      if (holds(box.area, around(point, 0)) && (isSolid(box, finest) || point[1] - box.area[1] < FRAME_HEADER)) found = box;
    }
  }
  return found;
}

export const onToggle = ({ card, area }: Box, [x, y]: Point) => card.toggle && x > area[2] - TOGGLE && y < area[1] + TOGGLE;

function distance(route: RouteData, to: Point, reach: number, horizontal: boolean): number {
  const along = horizontal ? 0 : 1;
  let best = Infinity;
  for (const { points } of linesOf(route)) {
    for (let k = 1; k < points.length; k++) {
      const [start, end] = [points[k - 1], points[k]];
      if (Math.abs(to[along] - (start[along] + end[along]) / 2) > Math.abs(end[along] - start[along]) / 2 + reach) continue;
      const curve = [start, ...controls(start, end, horizontal), end];
      for (let step = 0; step < 12; step++) {
        best = Math.min(best, toSegment(pointOn(curve, step / 12), pointOn(curve, (step + 1) / 12), to));
      }
    }
  }
  return best;
}

function pointOn(curve: Point[], t: number): Point {
  const weights = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t ** 3];
  return [0, 1].map((axis) => curve.reduce((sum, point, k) => sum + weights[k] * point[axis], 0)) as Point;
}

function toSegment([ax, ay]: Point, [bx, by]: Point, [x, y]: Point): number {
  const [dx, dy] = [bx - ax, by - ay];
  const share = clamp(((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy || 1), 0, 1);
  return Math.hypot(ax + dx * share - x, ay + dy * share - y);
}

/** The end of an edge that is further from a point on it. */
export function farEnd(scene: Scene, net: number, [x, y]: Point): Box {
  const away = ({ area }: Box) => Math.hypot(centre(area)[0] - x, centre(area)[1] - y);
  const [source, ...targets] = scene.ends(net);
  const target = targets.sort((a, b) => away(a) - away(b))[0] ?? source;
  return away(source) > away(target) ? source : target;
}
