import { svg } from "./dom.js";

// Outlines on a grid of 16 by 16.
const outlines = {
  network: "M1.5 6h4v4h-4zM10.5 1.5h4v4h-4zM10.5 10.5h4v4h-4zM5.5 8H8M10.5 3.5H8v9h2.5",
  editor: "M5 4.5 1.5 8 5 11.5M11 4.5 14.5 8 11 11.5M9 3 7 13",
  queries: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3",
  "bad-rows": "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01",
  subscriptions: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
  faults: "M9 1.5 3 9h4.5L7 14.5 13 7H8.5z",
  cluster: "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75v.01M4.5 11.25v.01",
  run: "M4.5 3v10l8-5z",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  close: "M4 4l8 8M12 4l-8 8",
};

export const icon = name => svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: outlines[name] }));
