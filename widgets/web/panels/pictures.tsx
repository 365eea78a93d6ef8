// A tensor as a heatmap, as maps, as a line, or by its highest entries. tensor_data.py is the other side.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { clamp } from "../canvas/scene";
import type { Bytes } from "../link/packing";
import type { Tensor } from "../link/state";
import type { Cell } from "./elements";
import { pressable, useLatest, useUi } from "./parts";

const [CAPTION, GAP] = [14, 6];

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

function Pixels({ bytes, at, ...rest }: { bytes: Bytes; at: number; class?: string; style?: string; title?: string; onClick?: (event: MouseEvent) => void }) {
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

export function Maps({ tensor }: Props) {
  const ui = useUi();
  const bytes = useAnswer<Bytes>("maps", tensor);
  const element = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState([0, 0]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setRoom([contentRect.width, contentRect.height]));
    observer.observe(element.current!);
    return () => observer.disconnect();
  }, []);
  const { count = 0, height = 1, width = 1, first = 0, noun = "" } = bytes ? readImages(bytes) : {};
  const aspect = clamp(height / width, 0.25, 4);
  const tiles = Array.from({ length: count }, (_, k) => k);
  const widthWith = (across: number) => Math.min(room[0] / across - GAP, (room[1] / Math.ceil(count / across) - CAPTION) / aspect);
  const side = Math.floor(Math.max(24, ...tiles.map((k) => widthWith(k + 1))));
  return (
    <div ref={element} class="maps scrolls">
      {tiles.map((k) => (
        <figure title="Click to see its elements" {...pressable(() => ui.ask("open_tile", { index: first + k }))}>
          <figcaption>{side >= 60 ? `${noun} ${first + k}` : first + k}</figcaption>
          <Pixels bytes={bytes!} at={k} style={`width:${side}px;height:${Math.floor(side * aspect)}px`} />
        </figure>
      ))}
    </div>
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
  const ranking = useAnswer<{ heading: string; rows: [index: number, value: string, share: number | null][] }>("top", tensor);
  if (!ranking) return null;
  const most = Math.max(...ranking.rows.map(([, , share]) => share ?? 0)) || 1;
  return (
    <div class="ranking scrolls">
      <div class="muted"><span>index</span><span>value</span><span>{ranking.heading}</span></div>
      {ranking.rows.map(([index, value, share]) => (
        <div class="clickable" {...pressable(async () => picked(await ui.ask<Cell>("along_line", { index })))}>
          <span>{index}</span>
          <span class={/nan|inf/i.test(value) ? "nonfinite" : ""}>{value}</span>
          <span>{share === null ? "–" : `${(100 * share).toFixed(2)}%`}</span>
          {share !== null && <i style={`width:max(1px,${(100 * share) / most}%)`} />}
        </div>
      ))}
    </div>
  );
}
