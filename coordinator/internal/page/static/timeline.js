// Where the time of the bring-up went.
import { byID, duration, make, setChildren, setText } from "./dom.js";

/** @typedef {{stage: string, start: string, end: string, steps?: Record<string, number>}} Span */
/** @typedef {{node: string, spans: Span[]}} BringUp */

const stages = { queue: "waiting for its turn", cloud: "the cloud makes the server", boot: "boot and cloud-init", steps: "the agent's steps" };
const shownNodes = 10;
const shownSteps = 4;

/** @type {(from: string, to: string) => number} */
const seconds = (from, to) => (new Date(to) - new Date(from)) / 1000;

/** @type {(values: number[]) => number} */
const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** @type {(stage: string, offset: number, length: number, whole: number) => HTMLElement} */
function bar(stage, offset, length, whole) {
  const element = make("div", `bar stage-${stage}`);
  element.style.left = `${(100 * offset) / whole}%`;
  element.style.width = `${(100 * length) / whole}%`;
  element.title = `${stages[stage]}: ${duration(length)}`;
  return element;
}

/** @type {(label: string, bars: HTMLElement[], length: number) => HTMLElement[]} */
const line = (label, bars, length) => [make("span", "", label), make("div", "track", ...bars), make("span", "", duration(length))];

/** @type {(spans: Span[]) => HTMLElement[]} */
function typical(spans) {
  const byStage = Map.groupBy(spans, (span) => span.stage);
  const rows = Object.keys(stages).filter((stage) => byStage.has(stage))
    .map((stage) => ({ stage, label: stages[stage], length: median(byStage.get(stage).map((s) => seconds(s.start, s.end))) }));
  const steps = Map.groupBy(spans.flatMap((span) => Object.entries(span.steps ?? {})), ([name]) => name);
  rows.push(...[...steps].map(([name, runs]) => ({ stage: "steps", label: `\u2003${name}`, length: median(runs.map(([, length]) => length)) }))
    .sort((a, b) => b.length - a.length).slice(0, shownSteps));
  const longest = Math.max(...rows.map((row) => row.length)) || 1;
  return rows.flatMap((row) => line(row.label, [bar(row.stage, 0, row.length, longest)], row.length));
}

/** Each node's bar starts at its own beginning, as nodes may be months apart.
 * @type {(nodes: BringUp[]) => HTMLElement[]} */
function slowest(nodes) {
  const total = (node) => seconds(node.spans[0].start, node.spans.at(-1).end);
  const worst = nodes.toSorted((a, b) => total(b) - total(a)).slice(0, shownNodes);
  const whole = total(worst[0]) || 1;
  return worst.flatMap((node) =>
    line(node.node, node.spans.map((s) => bar(s.stage, seconds(node.spans[0].start, s.start), seconds(s.start, s.end), whole)), total(node)));
}

/** @type {(all: BringUp[]) => void} */
export function showTimeline(all) {
  const nodes = all.filter((node) => node.spans.length);
  setText(byID("timeline-note"), nodes.length ? "from the plan until first ready" : "nothing has been brought up yet");
  setChildren(byID("timeline"), ...(nodes.length ? [
    make("h3", "", "Median of each stage"), make("div", "chart", ...typical(nodes.flatMap((node) => node.spans))),
    make("h3", "", nodes.length > shownNodes ? `The ${shownNodes} slowest of ${nodes.length} nodes` : "Each node"), make("div", "chart", ...slowest(nodes)),
  ] : []));
}
