// Paints a scene as viewer/painter.py does: only what is in view, and with less detail from further away.
import type { Card, RouteData, Shape, State } from "../link/state";
import type { Look } from "../look";
import { TOGGLE } from "./hits";
import { type Area, type Box, clamp, controls, grown, isSolid, linesOf, meets, type Panel, type Scene } from "./scene";

const ALL_TEXT = 0.5; // the zoom from which everything is painted
export const TITLES = 0.3; // below it, boxes are plain patches of colour
const EDGES = 0.07;
const WIDEST_TITLE = 230;

/** The size below which an open block is painted as a solid one. */
export const finest = (zoom: number) => 28 / zoom;

export interface Highlights {
  marks: Record<string, string[]>;
  selected: Set<string>;
  nets: Set<number>;
  hovered?: Box;
}

export const [CAPTION_LINE, CAPTION_WIDTH] = [15, 480];

export const cardOf = (box: Box, { tints }: State): Card => tints?.cards[tints.boxes[box.key]] ?? box.card;

const pathCache = new WeakMap<RouteData, { horizontal: boolean; lines: Path2D; heads: Path2D }>();

function pathsOf(route: RouteData, horizontal: boolean) {
  const known = pathCache.get(route);
  if (known?.horizontal === horizontal) return known;
  const [lines, heads] = [new Path2D(), new Path2D()];
  for (const { arrow, points } of linesOf(route)) {
    points.forEach((end, k) => {
      if (!k) return lines.moveTo(...end);
      if (points[k - 1][+horizontal] === end[+horizontal]) return lines.lineTo(...end);
      const [first, second] = controls(points[k - 1], end, horizontal);
      lines.bezierCurveTo(...first, ...second, ...end);
    });
    if (arrow) heads.addPath(new Path2D(`M${points.at(-1)}${horizontal ? "l-6 -3v6z" : "l-3 -6h6z"}`));
  }
  const made = { horizontal, lines, heads };
  pathCache.set(route, made);
  return made;
}

/** For one picture. `area` is the part of the scene to paint, and `ratio` the device's pixels to one of ours. */
export class Painter {
  private font = "";

  constructor(
    private pen: CanvasRenderingContext2D,
    private look: Look,
    private scene: Scene,
    private state: State,
    private area: Area,
    private zoom: number,
    private ratio: number,
  ) {}

  paint(lit: Highlights): void {
    const { pen, zoom } = this;
    pen.resetTransform();
    pen.fillStyle = this.look.colours.canvas;
    pen.fillRect(0, 0, pen.canvas.width, pen.canvas.height);
    pen.fontKerning = "none"; // as the scene measured it
    const shown = this.scene.visible(grown(this.area, 12), finest(zoom));
    for (const { panel, boxes, edges } of shown) {
      this.moveTo(panel.x, panel.y);
      if (zoom >= EDGES) this.edges(panel, edges, lit.nets);
      if (panel.frame && zoom >= TITLES) this.stickyTitle(panel.frame.card, this.area[0] - panel.x);
      if (zoom >= ALL_TEXT) this.labels(panel, edges);
      if (zoom < TITLES) this.patches(panel, boxes);
      for (const box of zoom < TITLES ? [] : boxes) {
        const { shapes } = cardOf(box, this.state);
        this.moveTo(box.area[0], box.area[1]);
        this.shapes(isSolid(box, finest(zoom)) ? shapes : shapes.slice(0, 1), zoom);
      }
    }
    const visible = shown.flatMap(({ boxes }) => boxes);
    if (zoom < ALL_TEXT) this.farTitles(visible);
    for (const box of visible) this.highlight(box, lit);
  }

  /** Above an exported picture, on a band that hides any part of the graph there. */
  caption(lines: string[]): void {
    this.moveTo(this.area[0], this.area[1]);
    this.pen.fillStyle = this.look.colours.canvas;
    this.pen.fillRect(-1, -1, this.area[2] - this.area[0] + 2, CAPTION_LINE * (lines.length + 1) + 1);
    lines.forEach((line, k) => this.text(24, 24 + CAPTION_LINE * k, line, "row", "muted"));
  }

  /** On half pixels, so that at actual size a line of width 1 is sharp. */
  private moveTo(x: number, y: number, scale = this.zoom): void {
    const { ratio, zoom, area } = this;
    const at = (offset: number) => Math.round(offset * zoom * ratio) + ratio / 2;
    this.pen.setTransform(scale * ratio, 0, 0, scale * ratio, at(x - area[0]), at(y - area[1]));
  }

  private edges({ data }: Panel, edges: number[], lit: Set<number>): void {
    const { pen, zoom } = this;
    for (const bright of lit.size ? [false, true] : [false]) {
      pen.fillStyle = pen.strokeStyle = this.look.colours[bright ? "accent" : zoom >= TITLES ? "edge" : "faint"];
      for (const edge of edges) {
        const net = data.nets[edge];
        if (lit.has(net) !== bright) continue;
        const { lines, heads } = pathsOf(data.routes[edge], this.scene.horizontal);
        const plain = zoom < TITLES ? 0.6 / zoom : this.scene.data.nets[net][1] > 1 ? 2 : 1;
        pen.lineWidth = bright ? Math.max(2, 1.5 / zoom) : plain;
        pen.stroke(lines);
        if (zoom >= TITLES) pen.fill(heads);
      }
    }
  }

  private labels({ key, data }: Panel, edges: number[]): void {
    const texts = this.state.labels?.[key] ?? [];
    for (const edge of edges) {
      const [x, y, leftwards] = data.routes[edge][1];
      this.pen.textAlign = leftwards ? "right" : "left";
      if (texts[edge]) this.text(x / 10, y / 10, texts[edge], "label", "muted");
    }
    this.pen.textAlign = "left";
  }

  private stickyTitle(frame: Card, hidden: number): void {
    const slide = clamp(hidden, 0, Math.max(0, frame.width - WIDEST_TITLE - 2 * TOGGLE));
    const slid = (shape: Shape) => (shape[1] > 0 && shape[1] < 12 ? (shape.with(1, shape[1] + slide) as Shape) : shape);
    this.shapes(frame.shapes.slice(1).map(slid), this.zoom);
  }

  private useFont(font: string): void {
    if (font !== this.font) this.pen.font = this.look.fonts[(this.font = font)];
  }

  private text(x: number, y: number, text: string, font: string, colour: string): void {
    this.useFont(font);
    this.pen.fillStyle = this.look.colours[colour];
    this.pen.fillText(text, x - 0.5, y - 0.5);
  }

  private shapes(shapes: Shape[], zoom: number): void {
    const { pen, look } = this;
    for (const shape of shapes) {
      if (shape[0] === "Rect") {
        const [, x, y, w, h, radius, fill, stroke, dashed, squareBottom] = shape;
        pen.beginPath();
        pen.roundRect(x, y, w, h, squareBottom ? [radius, radius, 0, 0] : radius);
        if (fill) (pen.fillStyle = look.colours[fill]), pen.fill();
        if (dashed) pen.setLineDash([4, 2]);
        if (stroke) (pen.strokeStyle = look.colours[stroke]), (pen.lineWidth = 1), pen.stroke();
        if (dashed) pen.setLineDash([]);
      } else if (shape[0] === "Text") {
        const [, x, y, text, font, colour] = shape;
        if (zoom >= ALL_TEXT || ["title", "heading", "pill"].includes(font)) this.text(x, y, text, font, colour);
      } else if (zoom >= ALL_TEXT) {
        const [, x, y, size, name, colour] = shape;
        pen.save();
        pen.transform(size / 24, 0, 0, size / 24, x, y);
        Object.assign(pen, { strokeStyle: look.colours[colour], lineWidth: size < 12 ? 3 : 2, lineCap: "round", lineJoin: "round" });
        pen.stroke(look.iconPath(name));
        pen.restore();
      }
    }
  }

  private patches(panel: Panel, boxes: Box[]): void {
    const { pen, look, zoom } = this;
    pen.strokeStyle = look.colours.frame_line;
    pen.lineWidth = 1 / zoom;
    for (const box of boxes) {
      const card = cardOf(box, this.state);
      const place = [box.area[0] - panel.x, box.area[1] - panel.y, Math.max(1 / zoom, card.width), Math.max(1 / zoom, card.height)] as const;
      const solid = isSolid(box, finest(zoom));
      pen.fillStyle = look.colours[box.inside && solid ? "card_line" : card.tint];
      pen.fillRect(...place);
      if (!solid) pen.strokeRect(...place);
    }
  }

  /** Like names on a map: blocks keep a title that can be read, where there is room for one. */
  private farTitles(boxes: Box[]): void {
    const { zoom, area } = this;
    const taken: Area[] = [];
    for (const box of boxes) {
      if (!box.card.toggle || box.card.height * zoom <= 22 || !(box.inside || zoom < TITLES)) continue;
      const whole = this.scene.data.titles[box.key];
      const title = whole.length > 32 ? `${whole.slice(0, 15)}…${whole.slice(-16)}` : whole;
      this.useFont("key");
      const [x, y, w] = [(box.area[0] - area[0]) * zoom, (box.area[1] - area[1]) * zoom, this.pen.measureText(title).width + 10];
      const label: Area = [x, y, x + w, y + 16];
      if (y <= -16 || taken.some((other) => meets(label, other))) continue;
      taken.push(label);
      this.moveTo(box.area[0], box.area[1], 1);
      this.shapes([["Rect", 0, 0, w, 16, 4, "panel", "frame_line", false, false], ["Text", 5, 12, title, "key", "muted"]], 1);
    }
  }

  private highlight(box: Box, lit: Highlights): void {
    const [names, selected] = [lit.marks[box.key], lit.selected.has(box.key)];
    if (!names && !selected && box !== lit.hovered) return;
    const { pen, zoom, look } = this;
    const marks = (names ?? []).filter((name) => zoom >= TITLES || name !== "done").map((name) => look.assets.theme.marks[name]);
    const rings = [marks.find((mark) => mark.outline)?.colour, selected && "accent"].filter((role) => typeof role === "string");
    const outline = box.card.shapes[0];
    this.moveTo(box.area[0], box.area[1], 1);
    pen.lineWidth = 2;
    pen.globalAlpha = rings.length ? 1 : 0.35;
    (rings.length || box !== lit.hovered ? rings : ["accent"]).forEach((role, k) => {
      const [gap, radius] = [2.5 + 3 * k, outline[0] === "Rect" ? outline[5] * zoom : 0];
      pen.strokeStyle = look.colours[role];
      pen.beginPath();
      pen.roundRect(-gap, -gap, box.card.width * zoom + 2 * gap, box.card.height * zoom + 2 * gap, radius + gap);
      pen.stroke();
    });
    pen.globalAlpha = 1;
    marks.forEach(({ colour, icon }, k) => {
      const x = k * 15 - 8;
      this.shapes([["Rect", x, -9, 16, 16, 8, colour, "canvas", false, false], ["Icon", x + 3, -6, 10, icon, "on_accent"]], 1);
    });
  }
}
