import type { AnyModel } from "@anywidget/types";
import { type Details, Link } from "./link";
import { type Bytes, unpack } from "./packing";
import { type Patch, patched } from "./patches";
import type { Event, State } from "./state";

const FORMAT_VERSION = 1;
const PATIENCE = 1500; // milliseconds without an answer before we say why
const POLL = 250;
const UNNOTICED = ["hello", "ping", "hover"]; // nobody is waiting for these
const BUSY = "Waiting for the kernel: it is running a cell, or has stopped. Pan and zoom still work.";
const GONE = "The kernel has gone. Pan and zoom still work; run the cell again for the rest.";

type Header = { type: "patch" } | { type: "answer"; id: string; number: number; raw?: boolean };
type Whole = { version: number; number: number; state: State };
type Step = { number: number; patch: Patch; events: Event[] };
type Question = { type: string; asked: number; resolve: (result: unknown) => void };

export const randomName = () => Math.random().toString(36).slice(2);

/** One for each widget, however many times it is displayed. */
export class KernelLink extends Link {
  private number = -1;
  private early = new Map<number, Step>(); // patches that wait for one before them
  private questions = new Map<string, Question>();
  private inOrder = Promise.resolve();
  private timer = 0;
  private gone = false;
  private lastPing = 0;

  constructor(private model: AnyModel) {
    super();
    model.on("msg:custom", (header: Header, buffers: DataView[]) => this.queue(() => this.receive(header, buffers?.[0])));
    model.on("change:_snapshot", () => this.readSnapshot());
    this.readSnapshot();
  }

  close(): void {
    this.gone = true;
    clearTimeout(this.timer);
  }

  greet(): void {
    this.askOnce("hello");
  }

  ask<T>(asker: string, type: string, details: Details = {}, data?: Bytes): Promise<T | undefined> {
    const id = `${asker}:${randomName()}`;
    return new Promise((resolve) => {
      this.questions.set(id, { type, asked: performance.now(), resolve: resolve as Question["resolve"] });
      try {
        this.model.send({ type, id, details }, undefined, data && [data.slice().buffer]);
      } catch {
        this.gone = true;
      }
      this.watch();
    });
  }

  private askOnce(type: string): void {
    if (![...this.questions.values()].some((each) => each.type === type)) void this.ask("", type);
  }

  private queue(task: () => Promise<void>): void {
    this.inOrder = this.inOrder.then(task).catch((error) => reportError(error));
  }

  private readSnapshot(): void {
    const text: string = this.model.get("_snapshot");
    if (text) this.queue(async () => this.take(await unpack<Whole>(text)));
  }

  private take(whole: Whole): void {
    if (whole.version !== FORMAT_VERSION || whole.number <= this.number) return;
    [this.state, this.number] = [whole.state, whole.number];
    const passed = [...this.early.values()].filter((step) => step.number <= this.number);
    for (const step of passed) this.early.delete(step.number);
    this.tell(passed.flatMap((step) => step.events));
    this.catchUp();
  }

  private catchUp(): void {
    for (let step; (step = this.early.get(this.number + 1)); ) {
      this.early.delete(step.number);
      [this.state, this.number] = [patched(this.state, step.patch), step.number];
      this.tell(step.events);
    }
    if (this.early.size) this.askOnce("hello");
    this.watch();
  }

  private async receive(header: Header, view?: DataView): Promise<void> {
    const bytes = view && (new Uint8Array(view.buffer, view.byteOffset, view.byteLength) as Bytes);
    if (header.type === "patch") {
      const step = await unpack<Step>(bytes!);
      if (step.number > this.number) this.early.set(step.number, step);
      return this.catchUp();
    }
    const question = this.questions.get(header.id);
    if (!question) return; // another window's
    const result = header.raw || !bytes ? bytes : await unpack(bytes);
    this.questions.delete(header.id);
    if (question.type === "hello") this.take(result as Whole);
    else if (header.number > this.number) this.askOnce("hello");
    question.resolve(result);
    this.watch();
  }

  /** While work goes on we keep asking: for its progress, and since some hosts drop what a thread sends by itself. */
  private watch(): void {
    const now = performance.now();
    const isMissed = ({ type }: Question) => !this.state.scene || !UNNOTICED.includes(type);
    const late = [...this.questions.values()].some((each) => isMissed(each) && now - each.asked > PATIENCE);
    const isOurJob = this.state.job?.title && now - this.lastPing < PATIENCE;
    const waiting = this.gone ? GONE : late && !isOurJob ? BUSY : "";
    if (waiting !== this.waiting) {
      this.waiting = waiting;
      this.tell();
    }
    if (this.timer || this.gone || !(this.state.job || this.questions.size)) return;
    this.timer = setTimeout(() => {
      this.timer = 0;
      if (this.state.job && ![...this.questions.values()].some((each) => each.type === "ping")) {
        void this.ask("", "ping").then(() => (this.lastPing = performance.now()));
      }
      this.watch();
    }, POLL);
  }
}
