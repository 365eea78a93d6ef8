// The box that an expression is typed in, with its completions and its mistake underlined.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { FieldProps } from "./fields";
import { useLatest, useUi } from "./parts";

export function ExpressionBox({ field, desk }: FieldProps) {
  const ui = useUi();
  const [element, marks] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLDivElement>(null)];
  const sent = useRef("");
  const latest = useLatest();
  // Tab or Enter after a word whose completions are still on their way. What is typed meanwhile waits too.
  const held = useRef<{ key: string; caret: number } | undefined>(undefined);
  const [row, setRow] = useState(0);
  const { value = "", assist } = field;
  // What the kernel says is about the text that it has seen, which may be older than what has been typed.
  const isCurrent = () => !latest.busy && element.current?.value === value;
  const offered = isCurrent() && ui.focus.active === element.current ? (assist?.completions ?? []) : [];
  const [start, stop] = (isCurrent() && assist?.flaw) || [0, 0];
  const alignMarks = () => void (marks.current!.scrollTop = element.current!.scrollTop);
  useLayoutEffect(() => {
    const box = element.current!;
    if (held.current && !latest.busy) release(held.current);
    else if (!latest.busy && box.value !== value) box.value = value;
    box.style.height = "0";
    box.style.height = `${box.scrollHeight + 2}px`;
    alignMarks();
  });

  async function send(again = false) {
    const { value: text, selectionEnd: caret } = element.current!;
    const entry = `${text.slice(0, caret)}\0${text.slice(caret)}`;
    if (held.current || (entry === sent.current && !again)) return;
    sent.current = entry;
    // A button waits for this, and so acts on the whole text.
    const done = (ui.entry = latest.send(() => desk.submit(field.id, entry)).then(() => true));
    setRow(0);
    ui.set({});
    await done;
    if (ui.entry === done) ui.entry = undefined;
    ui.set({});
  }

  function complete(chosen: number) {
    const box = element.current!;
    box.setSelectionRange(assist!.start, box.selectionEnd);
    document.execCommand("insertText", false, offered[chosen][1]); // unlike setRangeText, this can be undone
  }

  function release({ key, caret }: { key: string; caret: number }) {
    const [box, first] = [element.current!, assist?.completions?.[0]];
    held.current = undefined;
    if (first) {
      const end = box.selectionEnd + first[1].length - (caret - assist!.start);
      box.setRangeText(first[1], assist!.start, caret);
      box.setSelectionRange(end, end);
    }
    void send();
    if (!first && key === "Enter") box.parentElement!.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  }

  function onKeyDown(event: KeyboardEvent) {
    const { value: text, selectionEnd: caret } = element.current!;
    if (latest.busy && !held.current && ["Enter", "Tab"].includes(event.key) && !event.shiftKey && /[a-z]/i.test(text[caret - 1] ?? "")) {
      held.current = { key: event.key, caret };
      event.preventDefault();
      return event.stopPropagation();
    }
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!offered.length || !isCurrent() || event.shiftKey || event.isComposing) return;
    if (step) setRow((row + step + offered.length) % offered.length);
    else if (event.key === "Enter" || event.key === "Tab") complete(row);
    else if (event.key === "Escape") void send(true); // the same text again is offered nothing
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  const moved = () => void send();
  return (
    <div class="expression">
      <textarea ref={element} rows={1} spellcheck={false} placeholder={field.placeholder} aria-label={field.label} aria-invalid={!!field.error} data-opening={assist?.opening}
        onInput={moved} onKeyUp={moved} onClick={moved} onKeyDown={onKeyDown} onScroll={alignMarks} onBlur={() => ui.set({})} />
      <div ref={marks} class="marks" aria-hidden>{value.slice(0, start)}{stop > start && <u>{value.slice(start, stop)}</u>}{value.slice(stop)}{"\n"}</div>
      {offered.length > 0 && (
        <div class="completions popup" role="listbox" aria-label="Completions" onMouseDown={(event) => event.preventDefault()}>
          {offered.map(([label, , about], k) => <div role="option" aria-selected={k === row} onClick={() => complete(k)}><b>{label}</b><span>{about}</span></div>)}
        </div>
      )}
    </div>
  );
}
