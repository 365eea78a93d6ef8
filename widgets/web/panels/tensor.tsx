// The tensor view: slice controls and a table, beside statistics, a histogram and a heatmap.
import { useEffect, useRef, useState } from "preact/hooks";
import { runCommand } from "../commands";
import type { Bytes } from "../link/packing";
import type { Tensor } from "../link/state";
import { type Cell, Elements } from "./elements";
import { IconButton, useUi } from "./parts";

export function TensorPanel({ tensor }: { tensor: Tensor }) {
  const ui = useUi();
  const [goal, setGoal] = useState<Cell>();
  const most = Math.sqrt(Math.max(1, ...tensor.histogram));
  const { shape, axes } = tensor;
  return (
    <div class="tensor" role="region" aria-label="Tensor">
      <header>
        <b title={tensor.name}>{tensor.name}</b>
        <span class="muted">{tensor.description}</span>
        <span class="gap" />
        {tensor.nonfinite && <button class="push small" onClick={async () => setGoal(await ui.ask<Cell>("first_nonfinite"))}>First NaN or inf</button>}
        {["npy", "csv"].map((suffix) => <button class="push small" title={`Export .${suffix}`} onClick={() => runCommand(ui, `export_${suffix}`)}>.{suffix}</button>)}
      </header>
      <div class="slice">
        {shape.length > 2 && <div class="axes">{shape.map((size, axis) => (size > 1 || axes.includes(axis)) && <Axis tensor={tensor} axis={axis} />)}</div>}
        {tensor.fault ? <p class="muted">{tensor.fault}</p> : <Elements key={tensor.name} tensor={tensor} goal={goal} />}
      </div>
      <aside>
        <dl>{tensor.summary.map(([name, text]) => <div><dt>{name}</dt><dd>{text}</dd></div>)}</dl>
        <div class="histogram" title="Finite values from min to max; heights are square roots of the counts">
          {tensor.histogram.map((count) => <i style={`height:${count && Math.max(3, (100 * Math.sqrt(count)) / most)}%`} />)}
        </div>
        <Heatmap tensor={tensor} picked={setGoal} />
      </aside>
    </div>
  );
}

function Axis({ tensor, axis }: { tensor: Tensor; axis: number }) {
  const ui = useUi();
  const role = ["rows", "columns"][tensor.axes.indexOf(axis)] ?? "at";
  const set = (role: string | number) => ui.ask("axis", { axis, role: `${role}` });
  const at = tensor.index[axis];
  return (
    <span>
      <span class="muted">axis {axis}</span>
      <select aria-label={`Role of axis ${axis}`} value={role} onChange={(event) => set(event.currentTarget.value)}>
        {["at", "rows", "columns"].slice(+(role !== "at")).map((each) => <option key={each} value={each}>{each}</option>)}
      </select>
      {role === "at" && (
        <>
          <IconButton icon="chevron-left" title="Previous" onClick={() => set(at - 1)} />
          <input key={at} aria-label={`Index on axis ${axis}`} inputMode="numeric" defaultValue={`${at}`} onChange={(event) => set(parseInt(event.currentTarget.value) || 0)} />
          <IconButton icon="chevron-right" title="Next" onClick={() => set(at + 1)} />
        </>
      )}
    </span>
  );
}

function Heatmap({ tensor, picked }: { tensor: Tensor; picked: (cell: Cell) => void }) {
  const ui = useUi();
  const element = useRef<HTMLCanvasElement>(null);
  useEffect(() => {
    let wanted = true;
    void ui.ask<Bytes>("heatmap", { dark: ui.look.dark }).then((bytes) => {
      if (!wanted) return;
      const canvas = element.current!;
      canvas.width = 0;
      if (!bytes) return;
      const sizes = new DataView(bytes.buffer, bytes.byteOffset);
      [canvas.width, canvas.height] = [sizes.getUint32(0, true), sizes.getUint32(4, true)];
      canvas.getContext("2d")!.putImageData(new ImageData(new Uint8ClampedArray(bytes.subarray(8)), canvas.width), 0, 0);
    });
    return () => void (wanted = false);
  }, [tensor.version, ui.look.dark]);
  const onClick = ({ offsetX, offsetY }: MouseEvent) => {
    const { clientWidth, clientHeight } = element.current!;
    picked([Math.floor((offsetY / clientHeight) * tensor.rows), Math.floor((offsetX / clientWidth) * tensor.columns)]);
  };
  return <canvas ref={element} class="heatmap" title={`This slice${tensor.sampled ? ", sampled" : ""}. Click to go to a cell.`} onClick={onClick} />;
}
