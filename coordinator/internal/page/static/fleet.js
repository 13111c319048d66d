// The counts by role and phase, and the list of nodes.
import { byID, make, setChildren, setText } from "./dom.js";

/** @typedef {{message: string, advice: string}} Warning */
/** @typedef {{name: string, role: string, phase: string, reason: string, addresses: Record<string, string>, floatingIP?: string,
 *   warnings?: Warning[], probe?: {state: string, message?: string}}} FleetNode */

const phases = ["planned", "creating", "booting", "configuring", "ready", "failed", "unreachable", "stopped", "deleting"];
const inTrouble = ["failed", "unreachable"];

/** @type {(nodes: FleetNode[]) => string} */
export function tally(nodes) {
  const counts = phases.map((phase) => [nodes.filter((n) => n.phase === phase).length, phase]).filter(([count]) => count);
  return `${nodes.length} ${nodes.length === 1 ? "node" : "nodes"}${counts.length ? ": " : ""}${counts.map((c) => c.join(" ")).join(", ")}`;
}

/** @type {(nodes: FleetNode[]) => void} */
export function showMatrix(nodes) {
  const rows = [...Map.groupBy(nodes, (n) => n.role)].map(([role, members]) =>
    make("tr", "", make("th", "", role), ...phases.map((phase) => {
      const count = members.filter((n) => n.phase === phase).length;
      if (!count) return make("td", "dim", "·");
      const button = make("button", phase, String(count));
      button.dataset.filter = `role:${role} phase:${phase}`;
      button.ariaLabel = `${count} ${role} ${phase}`;
      return make("td", "", button);
    })));
  const matrix = byID("matrix");
  const focused = matrix.contains(document.activeElement) && document.activeElement.dataset.filter;
  const head = make("tr", "", ...["role", ...phases].map((word) => make("th", "", word)));
  setChildren(matrix, make("thead", "", head), make("tbody", "", ...rows));
  [...matrix.querySelectorAll("button")].find((button) => button.dataset.filter === focused)?.focus();
}

/** @type {(node: FleetNode, words: string[]) => boolean} */
function matches(node, words) {
  const text = [node.name, node.role, node.phase, node.reason, node.floatingIP, ...Object.values(node.addresses)].join(" ").toLowerCase();
  const exact = [`role:${node.role.toLowerCase()}`, `phase:${node.phase}`, `probe:${node.probe?.state}`];
  return words.every((word) => exact.includes(word) || text.includes(word));
}

/** Rows last as long as their nodes, so that an update moves neither focus nor scroll.
 * @type {Map<string, HTMLTableRowElement>} */
let rows = new Map();

/** @type {(name: string) => HTMLButtonElement | undefined} */
export const buttonOf = (name) => rows.get(name)?.querySelector("button");

/** @type {(nodes: FleetNode[], primary: string, filter: string, picked: string) => void} */
export function showNodes(nodes, primary, filter, picked) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const shown = nodes.filter((n) => matches(n, words)).sort((a, b) => inTrouble.includes(b.phase) - inTrouble.includes(a.phase));
  const body = byID("nodes").tBodies[0];
  byID("nodes").classList.toggle("unprobed", !nodes.some((n) => n.probe));
  const focused = body.contains(document.activeElement) ? document.activeElement : null;
  const earlier = rows;
  rows = new Map();
  for (const node of shown) {
    const row = earlier.get(node.name) ??
      make("tr", "", make("td", "", make("button", "", node.name)), ...[1, 2, 3, 4, 5].map(() => make("td", "")));
    rows.set(node.name, row);
    row.dataset.node = node.name;
    row.className = node.name === picked ? "picked" : "";
    const probe = node.probe?.state ?? "";
    [node.role, node.phase, probe, node.addresses[primary] ?? "", node.reason].forEach((text, i) => setText(row.cells[i + 1], text));
    row.cells[2].className = node.phase;
    row.cells[3].className = `probe ${probe}`;
  }
  const order = [...rows.values()];
  const present = [...body.rows];
  if (order.length !== present.length || order.some((row, i) => row !== present[i])) {
    body.replaceChildren(...order);
    focused?.focus({ preventScroll: true });
  }
  // The list is one stop for Tab; the arrow keys move within it.
  const stop = (focused?.isConnected && focused) || buttonOf(picked) || buttonOf(shown[0]?.name);
  for (const name of rows.keys()) buttonOf(name).tabIndex = buttonOf(name) === stop ? 0 : -1;
  setText(byID("shown"), words.length ? `${shown.length} of ${nodes.length}` : "");
}
