// Every string reaches the page as a text node, so nothing that a node says can be markup.

/** @type {(id: string) => HTMLElement} */
export const byID = (id) => document.getElementById(id);

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** Leaves an unchanged element alone, which keeps the selection and spares screen readers.
 * @type {(element: Element, text: string) => void} */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {(element: Element, ...children: Node[]) => void} */
export function setChildren(element, ...children) {
  const same = children.length === element.children.length && children.every((child, i) => child.isEqualNode(element.children[i]));
  if (!same) element.replaceChildren(...children);
}

/** @type {(time?: string) => string} */
export const clock = (time) => (time ? new Date(time).toLocaleTimeString([], { hour12: false }) : "");

/** @type {(seconds: number) => string} */
export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
