// Keeps the page in step with the daemon, and handles the keyboard.
import { byID, setText } from "./dom.js";
import { buttonOf, showMatrix, showNodes, tally } from "./fleet.js";
import { showEvents, showStory } from "./story.js";
import { showTimeline } from "./timeline.js";

const keptEvents = 100;
// A story may read a console log from the cloud, so it is not asked for at every change.
const storyPause = 10000;

let status = { version: 0, nodes: [], work: {} };
let picked = "";
let told = { node: "", at: 0 };

/** @type {(path: string) => Promise<any>} */
async function get(path) {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  const response = await fetch(`v1/${path}`, { headers: { Authorization: `Bearer ${key}` }, signal: AbortSignal.timeout(60000) });
  if (response.status === 401) throw new Error("This address lacks the daemon's present key. Open the one that `muster page` prints.");
  const body = await response.json();
  if (!response.ok) throw new Error(body.message);
  return body;
}

/** Calls step for ever, with backoff and jitter while it fails.
 * @type {(pause: number, step: () => Promise<void>, failed?: (error: Error) => void) => Promise<never>} */
async function repeat(pause, step, failed) {
  for (let failures = 0; ;) {
    await step().then(() => { failures = 0; }, (error) => { failures++; failed?.(error); });
    const wait = failures ? Math.min(500 * 2 ** failures, 10000) * (0.5 + Math.random() / 2) : pause;
    await new Promise((wake) => setTimeout(wake, wait));
  }
}

/** @type {(id: string, text: string, className: string) => void} */
function banner(id, text, className) {
  setText(byID(id), text);
  byID(id).hidden = !text;
  byID(id).className = `banner ${className}`;
}

/** @type {() => void} */
function draw() {
  const { nodes, work, rollout } = status;
  setText(byID("cluster"), status.cluster ?? "");
  document.title = `${status.cluster ?? "no cluster"} · muster`;
  setText(byID("summary"), status.cluster ? `revision ${status.revision} · ${tally(nodes)}` : "Nothing has been applied yet.");
  const doing = [work.running && work.total && `${work.done} of ${work.total} changes made in the cloud`, rollout?.message].filter(Boolean);
  const fault = Boolean(work.error) || rollout?.state === "stopped";
  const held = rollout?.state === "waiting" || rollout?.state === "paused";
  banner("work", [work.error, ...doing].filter(Boolean).join("\n"), fault ? "failed" : held ? "unreachable" : "creating");
  byID("work").role = fault ? "alert" : null;
  showMatrix(nodes);
  showNodes(nodes, status.primaryNetwork, byID("filter").value, picked);
  if (picked) tell();
}

/** @type {() => Promise<void>} */
async function tell() {
  const name = picked;
  const node = JSON.stringify(status.nodes.find((n) => n.name === name) ?? name);
  if (node === told.node && Date.now() - told.at < storyPause) return;
  const mine = (told = { node, at: Date.now() });
  const story = await get(`nodes/${encodeURIComponent(name)}/why`).catch((error) => error.message);
  if (told === mine && picked === name) showStory(name, story);
}

/** @type {(name: string) => void} */
function pick(name) {
  const earlier = picked;
  picked = name;
  told = { node: "", at: 0 };
  byID("story").hidden = !name;
  if (name) showStory(name, "Asking…");
  draw();
  if (name) byID("story").scrollIntoView({ block: "nearest" });
  buttonOf(name || earlier)?.focus({ preventScroll: Boolean(name) });
}

byID("filter").addEventListener("input", draw);
byID("close").addEventListener("click", () => pick(""));
byID("nodes").addEventListener("click", ({ target }) => {
  const name = target.closest("tr")?.dataset.node;
  if (name) pick(name);
});
byID("matrix").addEventListener("click", ({ target }) => {
  if (!target.dataset.filter) return;
  byID("filter").value = target.dataset.filter;
  draw();
});
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const typing = event.target === byID("filter");
  const rows = [...byID("nodes").tBodies[0].rows];
  const at = rows.indexOf(event.target.closest("tr"));
  const moves = at < 0 ? { ArrowDown: 0 } : { ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + 20, PageUp: at - 20, Home: 0, End: Infinity };
  if (event.key === "/" && !typing) {
    byID("filter").select();
  } else if (event.key === "Escape" && picked) {
    pick("");
  } else if (event.key in moves && (at >= 0 || typing || event.target === document.body)) {
    rows[Math.max(0, Math.min(moves[event.key], rows.length - 1))]?.querySelector("button").focus();
  } else {
    return;
  }
  event.preventDefault();
});

/** @type {(text: string) => void} */
function offline(text) {
  banner("offline", text, "");
  document.body.classList.toggle("offline", Boolean(text));
}

repeat(250, async () => {
  status = await get(`status?seen=${status.version}`);
  offline("");
  draw();
}, (error) => {
  status.version = 0;
  offline(error.name === "Error" ? error.message : "The daemon does not answer. This is the last that it said; `muster page` prints its present address.");
});

repeat(2000, async () => showTimeline(await get("timeline")));

let events = [];
repeat(500, async () => {
  events = [...events, ...await get(`events?after=${events.at(-1)?.sequence ?? 0}&last=${keptEvents}&wait=true`)].slice(-keptEvents);
  showEvents(events);
});
