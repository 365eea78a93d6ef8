// Problems, the run, the tensor view and reports, under the canvas.
import { BOTTOM_PARTS, type Part } from "../ui";
import { ActionButton, Desk, FormView } from "./forms";
import { CommandButton, IconButton, useUi } from "./parts";
import { TensorPanel } from "./tensor";

const TITLES = { problems: "Problems", run: "Run", tensor: "Tensor" };

export function BottomPanel({ part }: { part: Part }) {
  const ui = useUi();
  const form = ui.state[part === "tensor" ? "run" : part];
  const isNamed = part === "problems" || (part === "sheet" && form?.title !== ui.state.sheets?.current);
  const about = [isNamed && form?.title, form?.subtitle, part === "run" && form?.title].filter(Boolean).join("  ·  ");
  return (
    <>
      <div class="tabs" role="tablist">
        {BOTTOM_PARTS.map((each) => each !== "sheet" && (each === part || ui.hasContent(each)) && (
          <button key={each} role="tab" aria-selected={each === part} onClick={() => ui.show(each)}>{TITLES[each]}</button>
        ))}
        {ui.state.sheets?.titles.map((title) => <SheetTab key={title} title={title} current={part === "sheet" && title === ui.state.sheets!.current} />)}
        <div class="tools">{ui.state.run && (part === "run" || part === "tensor") && ui.assets.runToolbar.map((name) => <CommandButton name={name} />)}</div>
        <span class="about" title={about}>{about}</span>
        {part !== "tensor" && form?.actions?.map((action) => <ActionButton action={action} desk={new Desk(ui, part, form)} />)}
        <IconButton icon="x" title="Hide the panel" onClick={() => ui.set({ bottom: undefined })} />
      </div>
      {part === "tensor" ? ui.state.tensor && <TensorPanel key={ui.state.tensor.name} tensor={ui.state.tensor} /> : <FormView slot={part} />}
    </>
  );
}

function SheetTab({ title, current }: { title: string; current: boolean }) {
  const ui = useUi();
  return (
    <>
      <button role="tab" aria-selected={current} onClick={() => (ui.show("sheet"), ui.ask("sheet", { title }))}>{title}</button>
      {current && <IconButton icon="x" title={`Close ${title}`} size={12} once onClick={() => ui.ask("sheet", { title, close: true })} />}
    </>
  );
}
