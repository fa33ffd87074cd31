// Numbers, names and times as people read them.

export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const sentence = (text) =>
  text.replace(/^\p{Ll}(?=\p{L}*([ ,]|$))/u, (c) => c.toUpperCase());

export const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);

export function fileSize(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${+(bytes / 1000 ** power).toPrecision(3)} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

export function dimensions(model) {
  const side = (length) => (length >= 1000 ? number(Math.round(length)) : +length.toPrecision(3));
  return `${model.dimensions_mm.map(side).join(" × ")} mm`;
}

/** `signs` is "NS" or "EW". */
export const degrees = (value, signs, digits) =>
  `${Math.abs(value).toFixed(digits)}° ${signs[+(value < 0)]}`;

export const coordinates = ({ latitude, longitude }, digits = 5) =>
  `${degrees(latitude, "NS", digits)}, ${degrees(longitude, "EW", digits)}`;

export function duration(seconds) {
  if (seconds < 100) return `${+seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 3600) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800
    ? `${+(seconds / 3600).toFixed(1)} h`
    : `${+(seconds / 86400).toFixed(1)} days`;
}

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** A photo's time stays as its camera's clock had it, whatever zone this browser is in. */
export const takenAt = (time) => moment(time.slice(0, 19));
