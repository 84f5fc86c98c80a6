import { svg } from "./dom.js";

const ring = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";
const sheet = "M6 3h8l5 5v13H6zM14 3v5h5";

// Strokes on a square of 24.
const paths = {
  alert: "M12 4 2.5 20h19zM12 10v4M12 17v.1",
  approvals: `${ring}M8 12.5l3 3 5-6`,
  audit: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  bell: "M4 17h16l-2-3v-4a6 6 0 0 0-12 0v4zM10 21h4",
  check: "M5 12.5l5 5 9-11",
  chevron: "M9 6l6 6-6 6",
  close: "M6 6l12 12M18 6 6 18",
  diff: "M12 4v10M7 9h10M7 19h10",
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  eye: "M2 12c5-9 15-9 20 0c-5 9-15 9-20 0M9.5 12a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0",
  file: sheet,
  globe: `${ring}M3 12h18M12 3c-5 5-5 13 0 18c5-5 5-13 0-18`,
  image: "M4 5h16v14H4zM4 16l5-5 5 5 2-2 4 4M15.5 9v.1",
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  info: `${ring}M12 11v5M12 8v.1`,
  keyboard: "M3 6h18v12H3zM7 10h.1M12 10h.1M17 10h.1M8 14h8",
  latency: "M4 4v16h16M8 15l4-5 3 3 5-7",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  message: "M4 5h16v11H10l-4 4v-4H4z",
  minus: "M7 12h10",
  policy: "M12 3l8 3v6c0 4-3 7.5-8 9c-5-1.5-8-5-8-9V6z",
  power: "M12 3v8M7 6.5a8 8 0 1 0 10 0",
  retry: "M19 12a7 7 0 1 1-2.5-5.400L19 9M19 4v5h-5",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5 20 20",
  sessions: "M3 5h18v14H3zM7 10l3 2.5L7 15M13 15h4",
  text: `${sheet}M9.5 13h6M9.5 17h6`,
  theme: `${ring}M12 3v18M12 8l7.5-1M12 13l9-1M12 18l7.5-1`,
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
};

/** @typedef {keyof typeof paths} IconName */

/** @param {IconName} name */
export const icon = (name) => svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: paths[name] }));
