// Search, and under it the outline or what was found.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { classes, Icon, IconButton, Rows, Sign, stepped, useLatest, useUi } from "./parts";

export function Sidebar() {
  const ui = useUi();
  const found = ui.state.search;
  const [query, setQuery] = useState(found?.query ?? "");
  const [current, setCurrent] = useState(-1);
  const box = useRef<HTMLInputElement>(null);
  const latest = useLatest();
  const [eager, setEager] = useState(false); // Enter came before the results
  const hits = found?.hits ?? [];
  useLayoutEffect(() => {
    if (!ui.local.finding) return;
    box.current!.focus({ preventScroll: true });
    box.current!.select();
    ui.local.finding = 0;
  });

  const search = (query: string) => (setQuery(query), setCurrent(-1), latest.send(() => ui.ask("search", { query })));
  const end = () => (search(""), ui.set({ searching: false }));
  const go = (position: number) => (setCurrent(position), ui.ask("hit", { position }));
  useLayoutEffect(() => {
    if (eager && found?.query === query) setEager(false), void go(0);
  });
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Escape") end();
    if (event.key === "Enter" && found?.query !== query) return setEager(true);
    const next = event.key === "Enter" ? Math.max(0, current + (event.shiftKey ? -1 : 1)) % (hits.length || 1) : stepped(event, current, hits.length);
    if (next !== undefined) void go(next);
  };
  const hit = (k: number) => (
    <div class={classes("row two-lines", k === current && "current")} role="option" onClick={() => go(k)}>
      <Sign tint={hits[k][2]} />
      <span class="name">{hits[k][0]}</span>
      <span class="detail" title={hits[k][1]}><bdi>{hits[k][1]}</bdi></span>
    </div>
  );
  return (
    <>
      <label class="search" title={ui.assets.searchHint}>
        <Icon name="search" role="faint" />
        <input ref={box} placeholder="Search" spellcheck={false} value={query} onFocus={() => ui.ask("prepare_search")} onInput={(event) => search(event.currentTarget.value)} onKeyDown={onKeyDown} />
        {query && <IconButton icon="x" title="Clear" size={12} onClick={end} />}
      </label>
      {query.trim() ? (
        <>
          <p class={classes("summary", found?.failed && "failed")}>{found?.query.trim() ? found.summary : "Searching…"}</p>
          <Rows key="found" label="Found" count={hits.length} rowHeight={38} current={current} row={hit} onKeyDown={onKeyDown} />
        </>
      ) : (
        <Outline />
      )}
    </>
  );
}

function Outline() {
  const ui = useUi();
  const { rows = [], current: currentKey } = ui.state.outline ?? {};
  const [walked, setWalked] = useState<{ from?: string; to: string }>();
  const key = walked && walked.from === currentKey ? walked.to : currentKey;
  const current = rows.findIndex((row) => row[0] === key);
  const onKeyDown = (event: KeyboardEvent) => {
    const next = stepped(event, current, rows.length);
    if (next !== undefined) setWalked({ from: currentKey, to: rows[next][0] });
    else if (current < 0) return;
    else if (event.key === "Enter") void ui.ask("outline", { key });
    else if (event.key === (rows[current][7] ? "ArrowLeft" : "ArrowRight")) void ui.ask("outline", { key, switch: true });
    else if (event.key === "ArrowLeft") {
      const parent = rows.findLast((row, k) => k < current && row[6] < rows[current][6]);
      if (parent) setWalked({ from: currentKey, to: parent[0] });
    }
  };
  const row = (k: number) => {
    const [key, title, detail, icon, tint, hasChildren, depth, open] = rows[k];
    const onSwitch = (event: Event) => (event.stopPropagation(), ui.ask("outline", { key, switch: true }));
    return (
      <div class={classes("row", k === current && "current")} role="option" style={`padding-left:${4 + 12 * depth}px`} onClick={() => (setWalked(undefined), ui.ask("outline", { key }))}>
        <span class="branch" onClick={hasChildren ? onSwitch : undefined}>
          {hasChildren && <Icon name={open ? "chevron-down" : "chevron-right"} size={12} role="faint" />}
        </span>
        <Sign icon={icon} tint={tint} />
        <span class="name">{title}</span>
        <span class="detail">{detail}</span>
      </div>
    );
  };
  return <Rows label="Outline" count={rows.length} rowHeight={24} current={current} row={row} onKeyDown={onKeyDown} />;
}
