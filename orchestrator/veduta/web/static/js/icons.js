// Line icons on a grid of 24.

const PATHS = {
  search: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.3 15.3 20 20",
  picture:
    "M6 4.5h12A2.5 2.5 0 0 1 20.5 7v10a2.5 2.5 0 0 1-2.5 2.5H6A2.5 2.5 0 0 1 3.5 17V7A2.5 2.5 0 0 1 6 4.5M4 16.5l5-5 4.5 4.5 2.5-2.5 4 4M15.5 9h.1",
  camera:
    "M3.5 9a2 2 0 0 1 2-2H8l1.5-2.5h5L16 7h2.5a2 2 0 0 1 2 2v8.5a2 2 0 0 1-2 2h-13a2 2 0 0 1-2-2zM8.8 13a3.2 3.2 0 1 0 6.4 0 3.2 3.2 0 1 0-6.4 0",
  tag: "M4 4h7.5l8.5 8.5-7.5 7.5L4 11.5zM8.2 8.2h.1",
  folder: "M3.5 5.5h6l2 2.5h9v11h-17z",
  upload: "M12 15.5v-11M7.5 8.5 12 4l4.5 4.5M5 19.5h14",
  pen: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  cube: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4.3 7.7 12 12l7.7-4.3M12 12v9",
  pin: "M12 21c-4-3.8-6.5-7.2-6.5-11a6.5 6.5 0 0 1 13 0c0 3.8-2.5 7.2-6.5 11M9.8 10a2.2 2.2 0 1 0 4.4 0 2.2 2.2 0 1 0-4.4 0",
  clock: "M4 12a8 8 0 1 0 16 0 8 8 0 1 0-16 0M12 7.5V12l3 2",
  bin: "M4.5 7h15M9.5 7V4.5h5V7M6.5 7l.8 12.5h9.4L17.5 7M10.2 10.5v5.5M13.8 10.5v5.5",
  library: "M4.5 4.5h4v15h-4zM8.5 7h4v12.5h-4M13.5 7.5l3.6-1 3.4 12-3.6 1z",
  pulse: "M3 12.5h4L9.5 5l5 14 2.5-6.5h4",
  sliders:
    "M4 8h9M17 8h3M4 16h3M11 16h9M13 8a2 2 0 1 0 4 0 2 2 0 1 0-4 0M7 16a2 2 0 1 0 4 0 2 2 0 1 0-4 0",
  close: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  plus: "M12 5.5v13M5.5 12h13",
  minus: "M5.5 12h13",
  frame: "M4.5 9V4.5H9M15 4.5h4.5V9M19.5 15v4.5H15M9 19.5H4.5V15",
  left: "M14.5 5.5 8 12l6.5 6.5",
  right: "M9.5 5.5 16 12l-6.5 6.5",
  undo: "M8.5 5 4.5 9l4 4M5 9h9.5a5 5 0 0 1 0 10H10",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 19.5h14",
  copy: "M9 9h10.5v10.5H9zM15 6V4.5H4.5V15H6",
  check: "M5 12.5l4.5 4.5L19 7.5",
  warning: "M12 4l9 15.5H3zM12 10v4.2M12 16.8v.1",
  theme: "M4 12a8 8 0 1 0 16 0 8 8 0 1 0-16 0M12 4v16M12 8.5l3.5-3.5M12 13l6-6M12 17.5l7.7-7.7",
  code: "M8.5 7 3.5 12l5 5M15.5 7l5 5-5 5",
  leave: "M10 4.5H5v15h5M15.5 7.5 20 12l-4.5 4.5M9.5 12h10",
  lock: "M5.5 10.5h13V20h-13zM8.5 10.5V7.5a3.5 3.5 0 0 1 7 0v3",
  more: "M5.5 12h.1M12 12h.1M18.5 12h.1M5 12a.6.6 0 1 0 1.2 0 .6.6 0 1 0-1.2 0M11.4 12a.6.6 0 1 0 1.2 0 .6.6 0 1 0-1.2 0M17.8 12a.6.6 0 1 0 1.2 0 .6.6 0 1 0-1.2 0",
  north: "M12 3.5 17.5 20 12 16.5 6.5 20z",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}
