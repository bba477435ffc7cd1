// How numbers, times and names are written.

export const number = (value) => Math.round(value).toLocaleString("en");
export const money = (value) => `$${value.toFixed(value && value < 0.1 ? 4 : 2)}`;
export const seconds = (value) =>
  value < 1 ? `${number(value * 1000)} ms` : `${value.toFixed(1)} s`;
export const capital = (name) => name.charAt(0).toUpperCase() + name.slice(1);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function bytes(size) {
  if (size < 1000) return counted(size, "byte");
  return size < 1e6 ? `${number(size / 1000)} KB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** The time alone if it is today, and the year only if it is another. */
export function moment(at) {
  const [date, now] = [new Date(at * 1000), new Date()];
  const time = { hour: "2-digit", minute: "2-digit" };
  if (date.toDateString() === now.toDateString()) return date.toLocaleTimeString([], time);
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleString([], { year, month: "short", day: "numeric", ...time });
}
