// An exception in this script is shown as the kernel's are. The model is not here, so no fault of ours can lose it.
import type { Local, Ui } from "./ui";

export function noticeOf(error: unknown): NonNullable<Local["notice"]> {
  const { name = "Error", stack = "" } = (error ?? {}) as Partial<Error>;
  const details = [stack.startsWith(`${error}`) ? "" : `${error}`, stack, navigator.userAgent].filter(Boolean).join("\n");
  return { text: `Something went wrong in onnxlens's script (${name}). Your edits are still here.`, error: true, details };
}

/** Those that nothing caught: in handlers, timers and promises. The page has other scripts, so the stack must name ours. */
export function showFaults(ui: Ui): void {
  function show(error?: Error) {
    if (!error?.stack?.includes(import.meta.url)) return;
    // Showing it paints again, which may fail again.
    if (!ui.local.notice?.details?.includes(`${error}`)) ui.set({ notice: noticeOf(error) });
  }
  addEventListener("error", (event) => show(event.error), { signal: ui.signal });
  addEventListener("unhandledrejection", (event) => show(event.reason), { signal: ui.signal });
}
