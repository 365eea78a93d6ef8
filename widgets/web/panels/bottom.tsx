// Problems, the run, the tensor view and reports, under the canvas.
import { BOTTOM_PARTS, type Part } from "../ui";
import { ActionButton, Desk, FormView } from "./forms";
import { CommandButton, IconButton, useUi } from "./parts";
import { TensorPanel } from "./tensor";

const TITLES = { problems: "Problems", run: "Run", tensor: "Tensor", sheet: "Report" };

export function BottomPanel({ part }: { part: Part }) {
  const ui = useUi();
  const form = ui.state[part === "tensor" ? "run" : part];
  const about = [part === "problems" && form?.title, form?.subtitle, part === "run" && form?.title].filter(Boolean).join("  ·  ");
  return (
    <>
      <div class="tabs" role="tablist">
        {BOTTOM_PARTS.filter((each) => each === part || ui.hasContent(each)).map((each) => (
          <button key={each} role="tab" aria-selected={each === part} onClick={() => ui.show(each)}>
            {(each === "sheet" && ui.state.sheet?.title) || TITLES[each]}
          </button>
        ))}
        <div class="tools">{ui.state.run && (part === "run" || part === "tensor") && ui.assets.runToolbar.map((name) => <CommandButton name={name} />)}</div>
        <span class="about" title={about}>{about}</span>
        {part !== "tensor" && form?.actions?.map((action) => <ActionButton action={action} desk={new Desk(ui, part, form)} />)}
        <IconButton icon="x" title="Hide the panel" onClick={() => ui.set({ bottom: undefined })} />
      </div>
      {part === "tensor" ? ui.state.tensor && <TensorPanel key={ui.state.tensor.name} tensor={ui.state.tensor} /> : <FormView slot={part} />}
    </>
  );
}
