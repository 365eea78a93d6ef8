// One field of a form. All text goes in as text; only a markdown field is HTML, and that never comes from a model.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Field } from "../link/state";
import { ExpressionBox } from "./expression";
import { ActionButton, type Desk } from "./forms";
import { breakable, classes, Icon, pressable, useLatest, useUi } from "./parts";
import { Bars, SearchBox, TableView } from "./tables";

export interface FieldProps {
  field: Field;
  desk: Desk;
}

const MESSAGES: Record<string, [icon: string, role: string]> = {
  error: ["circle-alert", "error"],
  warning: ["triangle-alert", "warning"],
  note: ["info", "muted"],
};
const WIDE = ["markdown", "table", "search"];
const BOXED = ["edit", "lines", "expression", "choice"];

export function FieldRow({ field, desk, labelled }: FieldProps & { labelled: boolean }) {
  const { kind, actions = [] } = field;
  const message = MESSAGES[kind];
  const [icons, buttons] = [actions.filter((each) => each.icon), actions.filter((each) => !each.icon)];
  return (
    <div class={classes("field", `is-${kind}`, message && "message", BOXED.includes(kind) && "boxed")} data-field={field.id} title={field.help}>
      {message && <Icon name={message[0]} role={message[1]} />}
      {labelled && !message && !WIDE.includes(kind) && <Label text={field.label} oneLine={desk.slot === "run"} />}
      <div class="content">
        <Editor field={field} desk={desk} />
        {field.detail && <small>{field.detail}</small>}
        {field.error && <small class="refusal" role="alert">{field.error}</small>}
        {buttons.length > 0 && <div class="buttons">{buttons.map((action) => <ActionButton action={action} desk={desk} />)}</div>}
      </div>
      {(icons.length > 0 || BOXED.includes(kind)) && <div class="icons">{icons.map((action) => <ActionButton action={action} desk={desk} />)}</div>}
    </div>
  );
}

/** On one line it is cut in the middle: names differ at their ends. */
function Label({ text = "", oneLine }: { text?: string; oneLine: boolean }) {
  if (!oneLine) return <span class="label">{breakable(text)}</span>;
  const letters = [...text];
  return <span class="label one-line" title={text}><span>{letters.slice(0, -18).join("")}</span>{letters.slice(-18).join("")}</span>;
}

function Editor({ field, desk }: FieldProps) {
  const ui = useUi();
  const { value = "", label } = field;
  const submit = (text?: string) => desk.submit(field.id, text);
  const choose = async (text: string) => (await submit(text), ui.set({})); // a choice that changed nothing springs back
  switch (field.kind) {
    case "edit":
    case "lines":
      return <TextBox field={field} desk={desk} />;
    case "expression":
      return <ExpressionBox field={field} desk={desk} />;
    case "search":
      return <SearchBox field={field} desk={desk} />;
    case "table":
      return <TableView field={field} desk={desk} />;
    case "bars":
      return <Bars field={field} desk={desk} />;
    case "slider":
      return <Slider field={field} desk={desk} />;
    case "check":
      return <input type="checkbox" aria-label={label} checked={!!value} onChange={(event) => submit(event.currentTarget.checked ? "true" : "")} />;
    case "choice":
      return (
        <select aria-label={label} aria-invalid={!!field.error} class={classes(!value && "unset")} value={value} onChange={(event) => choose(event.currentTarget.value)}>
          {!value && !field.choices?.includes("") && <option value="" hidden>{field.placeholder}</option>}
          {[...new Set([...(field.choices ?? []), ...(value ? [value] : [])])].map((choice) => <option value={choice}>{choice}</option>)}
        </select>
      );
    case "picture":
      return (
        <div class="pictured">
          {field.image && <img src={`data:image/png;base64,${field.image}`} height={field.limit} alt={field.help} />}
          <span class="value">{breakable(value)}</span>
        </div>
      );
    case "buttons":
      return null;
    case "markdown":
      return <div class="prose" dangerouslySetInnerHTML={{ __html: value }} />;
  }
  if (!field.submit) return <span class="value">{breakable(value)}</span>;
  return <span class="value clickable" {...pressable(() => submit(), "link")}>{breakable(value)}</span>;
}

/** What is typed stays until the kernel has answered, so that no update ever interrupts it. */
function TextBox({ field, desk }: FieldProps) {
  const ui = useUi();
  const element = useRef<HTMLInputElement & HTMLTextAreaElement>(null);
  const typing = useRef<"no" | "yes" | "sent">("no");
  const value = field.value ?? "";
  useLayoutEffect(() => {
    const box = element.current!;
    if (typing.current === "no" && box.value !== value) box.value = value;
    if (field.kind === "lines") fitHeight(box);
  });
  useLayoutEffect(() => () => {
    if (typing.current !== "yes") return;
    stopTyping("no");
    const text = `What was being typed in '${field.label}' was not entered: the selection was changed from elsewhere.`;
    if (desk.slot === "inspector") ui.set({ notice: { text, error: true } });
  }, []);

  function stopTyping(next: "no" | "sent") {
    typing.current = next;
    ui.commitTyping = undefined;
  }

  async function commit() {
    if (typing.current !== "yes") return;
    stopTyping("sent");
    const entry = (ui.entry = desk.submit(field.id, element.current!.value));
    await entry;
    if (ui.entry === entry) ui.entry = undefined;
    if ((typing.current as string) === "sent") typing.current = "no";
    ui.set({});
  }

  const props = {
    ref: element,
    placeholder: field.placeholder,
    spellcheck: false,
    "aria-label": field.label,
    "aria-invalid": !!field.error,
    onBlur: commit,
    onInput() {
      [typing.current, ui.commitTyping] = ["yes", commit];
      if (field.kind === "lines") fitHeight(element.current!);
    },
    onKeyDown(event: KeyboardEvent) {
      if (event.key === "Escape") stopTyping("no"), ui.set({});
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      void commit();
    },
  };
  return field.kind === "lines" ? <textarea rows={1} {...props} /> : <input {...props} />;
}

function fitHeight(box: HTMLElement): void {
  if (!box.clientWidth) return;
  box.style.height = "0";
  box.style.height = `${Math.min(160, box.scrollHeight + 2)}px`;
}

function Slider({ field, desk }: FieldProps) {
  const [held, setHeld] = useState<string>();
  const latest = useLatest();
  async function slide(value: string) {
    setHeld(value);
    await latest.send(() => desk.submit(field.id, value));
    setHeld(undefined);
  }
  return <input type="range" aria-label={field.label} min={0} max={field.limit} value={held ?? field.value ?? 0} onInput={(event) => slide(event.currentTarget.value)} />;
}
