// A tensor as a heatmap, as maps, as a line, or by its highest entries. tensor_data.py is the other side.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { clamp } from "../canvas/scene";
import type { Bytes } from "../link/packing";
import type { Tensor } from "../link/state";
import type { Cell } from "./elements";
import { classes, pressable, useLatest, useUi } from "./parts";

const [CAPTION, GAP] = [14, 6];
const [WORD, LETTER, LINE] = [72, 6, 10]; // pixels: the most for a word on an axis, a letter, and the fewest between words

interface Props {
  tensor: Tensor;
  /** Shows a cell in the table. */
  picked: (cell?: Cell) => void;
}

/** Asked for again whenever the tensor or the theme changes. The last answer stays until then. */
function useAnswer<T>(type: string, { version }: Tensor): T | undefined {
  const ui = useUi();
  const latest = useLatest();
  const [answer, setAnswer] = useState<T>();
  const { dark } = ui.look;
  useEffect(() => void latest.send(async () => setAnswer(await ui.ask<T>("picture", { kind: type, dark }))), [version, dark]);
  return answer;
}

function readImages(bytes: Bytes) {
  const header = new DataView(bytes.buffer, bytes.byteOffset);
  const [count, height, width, first] = [0, 4, 8, 12].map((offset) => header.getUint32(offset, true));
  const start = (image: number) => 16 + image * height * width * 4;
  const image = (k: number) => new ImageData(new Uint8ClampedArray(bytes.subarray(start(k), start(k + 1))), width);
  return { count, height, width, first, image, noun: new TextDecoder().decode(bytes.subarray(start(count))) };
}

function Pixels({ bytes, at, ...rest }: { bytes: Bytes; at: number; class?: string; style?: string; title?: string; onClick?: (event: MouseEvent) => void; onMouseMove?: (event: MouseEvent) => void }) {
  const element = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const image = readImages(bytes).image(at);
    Object.assign(element.current!, { width: image.width, height: image.height }).getContext("2d")!.putImageData(image, 0, 0);
  }, [bytes, at]);
  return <canvas ref={element} {...rest} />;
}

export function Heatmap({ tensor, picked }: Props) {
  const bytes = useAnswer<Bytes>("heatmap", tensor);
  const onClick = ({ offsetX, offsetY, currentTarget }: MouseEvent) => {
    const { clientWidth, clientHeight } = currentTarget as Element;
    picked([Math.floor((offsetY / clientHeight) * tensor.rows), Math.floor((offsetX / clientWidth) * tensor.columns)]);
  };
  const title = `This slice${tensor.sampled ? ", sampled" : ""}. Click to go to a cell.`;
  return bytes ? <Pixels bytes={bytes} at={0} class="heatmap" title={title} onClick={onClick} /> : <div class="heatmap" />;
}

interface Scale {
  ends: [low: string, high: string];
  colours: string[];
}

function useRoom() {
  const element = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState([0, 0]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setRoom([contentRect.width, contentRect.height]));
    observer.observe(element.current!);
    return () => observer.disconnect();
  }, []);
  return { element, room };
}

function sharesOf({ clientX, clientY, currentTarget }: MouseEvent) {
  const { left, top, width, height } = (currentTarget as Element).getBoundingClientRect();
  return { down: (clientY - top) / height, across: (clientX - left) / width };
}

/** What is under the pointer. An answer that comes after the pointer has left is dropped. */
function useReadout() {
  const ui = useUi();
  const latest = useLatest();
  const isInside = useRef(false);
  const [readout, setReadout] = useState("");
  function point(event: MouseEvent, tile?: number) {
    const place = { ...sharesOf(event), tile };
    isInside.current = true;
    void latest.send(async () => {
      const text = await ui.ask<string>("pointed", place);
      if (isInside.current) setReadout(text ?? "");
    });
  }
  return { readout, point, leave: () => ((isInside.current = false), setReadout("")) };
}

function Legend({ scale, readout, note }: { scale?: Scale; readout: string; note?: string }) {
  return (
    <div class="scale">
      {scale && <span>{scale.ends[0]}<i style={`background:linear-gradient(90deg,${scale.colours.join()})`} />{scale.ends[1]}</span>}
      {readout ? <output>{readout}</output> : note}
    </div>
  );
}

interface PlateData {
  image: string;
  size: [rows: number, columns: number];
  scale?: Scale;
  words: [rows: string[], columns: string[]];
  note: string;
  photo: boolean;
}

export function Plate({ tensor, picked }: Props) {
  const ui = useUi();
  const plate = useAnswer<PlateData>("plate", tensor);
  const { element, room } = useRoom();
  const { readout, point, leave } = useReadout();
  const { size: [rows, columns] = [1, 1], words = [[], []], photo } = plate ?? {};
  const [left, widest] = words.map((each) => each.length && Math.min(WORD, GAP + LETTER * Math.max(...each.map((word) => word.length))));
  const isUpright = widest * columns <= room[0] - left;
  const below = isUpright && widest ? CAPTION : widest;
  const high = Math.max(1, photo ? Math.min(room[1], (room[0] * rows) / columns) : room[1] - below) / rows;
  const wide = Math.max(1, Math.min(room[0] - left, columns * (photo ? high : Math.max(high, isUpright ? widest : CAPTION)))) / columns;
  const onClick = async (event: MouseEvent) => picked(await ui.ask<Cell>("in_plate", sharesOf(event)));
  const place = `left:${left}px;width:${wide * columns}px;height:${high * rows}px`;
  const under = (k: number) => `left:${left + (k + 0.5) * wide}px;top:${high * rows + 2}px;${isUpright ? "" : `height:${widest - 2}px`}`;
  return (
    <>
      <Legend scale={plate?.scale} readout={readout} note={plate?.note} />
      <div ref={element} class="plate">
        {plate && <img src={`data:image/png;base64,${plate.image}`} alt="Picture of the tensor" class={photo ? "" : "cells"} style={place} onMouseMove={point} onMouseLeave={leave} onClick={onClick} />}
        {words[0].map((word, k) => k % Math.ceil(LINE / high) === 0 && <span class="of-row" style={`top:${(k + 0.5) * high}px;width:${left - 4}px`}>{word}</span>)}
        {words[1].map((word, k) => k % Math.ceil(LINE / wide) === 0 && <span class={isUpright ? "of-column" : "of-column turned"} style={under(k)}>{word}</span>)}
      </div>
    </>
  );
}

export function Maps({ tensor }: Props) {
  const ui = useUi();
  const bytes = useAnswer<Bytes>("maps", tensor);
  const scale = useAnswer<Scale>("scale", tensor);
  const { element, room } = useRoom();
  const { readout, point, leave } = useReadout();
  const { count = 0, height = 1, width = 1, first = 0, noun = "" } = bytes ? readImages(bytes) : {};
  const aspect = clamp(height / width, 0.25, 4);
  const tiles = Array.from({ length: count }, (_, k) => k);
  const widthWith = (across: number) => Math.min(room[0] / across - GAP, (room[1] / Math.ceil(count / across) - CAPTION) / aspect);
  const side = Math.floor(Math.max(24, ...tiles.map((k) => widthWith(k + 1))));
  return (
    <>
      <Legend scale={scale} readout={readout} />
      <div ref={element} class="maps scrolls">
        {tiles.map((k) => (
          <figure onMouseLeave={leave} {...pressable(() => ui.ask("open_tile", { index: first + k }))}>
            <figcaption>{side >= 60 ? `${noun} ${first + k}` : first + k}</figcaption>
            <Pixels bytes={bytes!} at={k} style={`width:${side}px;height:${Math.floor(side * aspect)}px`} onMouseMove={(event) => point(event, first + k)} />
          </figure>
        ))}
      </div>
    </>
  );
}

interface LineData {
  lows: (number | null)[];
  highs: (number | null)[];
  ticks: [height: number, text: string][];
  nonfinite: number[];
  stride: number;
  length: number;
}

export function Line({ tensor, picked }: Props) {
  const ui = useUi();
  const line = useAnswer<LineData>("line", tensor);
  if (!line) return null;
  const { lows, highs, ticks, stride, length } = line;
  const last = Math.max(1, lows.length - 1);
  const path = lows.map((low, k) => (low === null ? "" : `${k && lows[k - 1] !== null ? "L" : "M"}${k} ${1 - low}V${1 - highs[k]!}`));
  const onClick = async ({ clientX, currentTarget }: MouseEvent) => {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    const index = clamp(Math.round(((clientX - left) / width) * last) * stride, 0, length - 1);
    picked(await ui.ask<Cell>("along_line", { index }));
  };
  return (
    <div class="plot" title="Click to see the elements there" onClick={onClick}>
      {ticks.map(([height, text], k) => (k < 2 || Math.abs(height - 0.5) < 0.38) && <span style={`bottom:${100 * height}%`}>{text}</span>)}
      <svg viewBox={`0 0 ${last} 1`} preserveAspectRatio="none">
        <path style="stroke:var(--line)" d={ticks.map(([height]) => `M0 ${1 - height}H${last}`).join("")} />
        <path style="stroke:var(--nonfinite);stroke-width:2" d={line.nonfinite.map((point) => `M${point} 0V1`).join("")} />
        <path style="stroke:var(--accent)" d={path.join("")} />
      </svg>
      <footer><i>0</i><i>{(length - 1).toLocaleString("en")}</i></footer>
    </div>
  );
}

export function Top({ tensor, picked }: Props) {
  const ui = useUi();
  const ranking = useAnswer<{ heading: string; labels: string[]; rows: [index: number, value: string, share: number | null][] }>("top", tensor);
  if (!ranking) return null;
  const most = Math.max(...ranking.rows.map(([, , share]) => share ?? 0)) || 1;
  return (
    <div class={classes("ranking scrolls", ranking.labels.length > 0 && "labelled")}>
      <div class="muted"><span>index</span><span>value</span><span>{ranking.heading}</span></div>
      {ranking.rows.map(([index, value, share], k) => (
        <div class="clickable" {...pressable(async () => picked(await ui.ask<Cell>("along_line", { index })))}>
          <span>{index}</span>
          <span class={/nan|inf/i.test(value) ? "nonfinite" : ""}>{value}</span>
          <span>{share === null ? "–" : `${(100 * share).toFixed(2)}%`}</span>
          {ranking.labels.length > 0 && <span class="word" title={ranking.labels[k]}>{ranking.labels[k]}</span>}
          {share !== null && <i style={`width:max(1px,${(100 * share) / most}%)`} />}
        </div>
      ))}
    </div>
  );
}
