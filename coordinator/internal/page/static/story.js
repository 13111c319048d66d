// One node's story, and the events.
import { byID, clock, make, setChildren, setText } from "./dom.js";

/** @typedef {{time?: string, stage: string, what: string, output?: string[]}} Moment */
/** @typedef {{node: import("./fleet.js").FleetNode, timeline: Moment[], finding?: {message: string, advice: string}, evidence?: string[]}} Story */
/** @typedef {{sequence: number, time: string, kind: string, user?: string, node?: string, message: string,
 *   output?: string}} FleetEvent */

/** @type {(time: string | undefined, ...cells: string[]) => HTMLElement} */
const row = (time, ...cells) => make("tr", "", make("td", "dim", clock(time)), ...cells.map((text) => make("td", "", text)));

/** @type {(first: string, output?: string[]) => string} */
const lines = (first, output = []) => [first, ...output].join("\n    ");

/** @type {(name: string, story: Story | string) => void} */
export function showStory(name, story) {
  setText(byID("story-title"), name);
  if (typeof story === "string") return setChildren(byID("story-body"), make("p", "dim", story));
  const { node, finding, evidence } = story;
  const addresses = Object.entries({ ...node.addresses, floating: node.floatingIP }).filter(([, address]) => address);
  setChildren(byID("story-body"),
    make("p", "", make("b", node.phase, node.phase), node.reason && !finding ? `: ${node.reason}` : ""),
    make("p", "dim", addresses.map((pair) => pair.join(" ")).join(" · ")),
    ...(node.probe ? [make("p", "", make("b", "", "Probe: "), make("span", node.probe.state, node.probe.state),
      node.probe.message ? `: ${node.probe.message}` : "")] : []),
    ...(finding ? [make("p", "", make("b", "", "Cause: "), finding.message), make("p", "", make("b", "", "Try: "), finding.advice)] : []),
    ...(evidence ? [make("pre", "", evidence.join("\n"))] : []),
    ...(node.warnings ?? []).flatMap(({ message, advice }) =>
      [make("p", "", make("b", "", "Warning: "), message), make("p", "", make("b", "", "Try: "), advice)]),
    make("table", "", ...story.timeline.map((moment) => row(moment.time, moment.stage, lines(moment.what, moment.output)))));
}

/** @type {(events: FleetEvent[]) => void} */
export function showEvents(events) {
  setChildren(byID("events"), ...events.toReversed().map((e) => row(e.time, e.user ?? e.node ?? e.kind, lines(e.message, e.output?.split("\n")))));
}
