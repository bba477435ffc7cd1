// The frame round every page, and which page the address asks for.

import { activity } from "./activity.js";
import { approvals } from "./approvals.js";
import { connect, forgetUnused, line, use } from "./bus.js";
import { chat } from "./chat.js";
import { h, mount, redraw } from "./dom.js";
import { memory } from "./memory.js";
import { missions } from "./missions.js";
import { button, closeDialog, empty, icon, overlays } from "./parts.js";
import { usage } from "./usage.js";
import { capital } from "./words.js";
import { write } from "./write.js";

const PAGES = { chat, approvals, activity, missions, memory, write, usage };
const dark = matchMedia("(prefers-color-scheme: dark)");
const system = () => (dark.matches ? "dark" : "light");
const theme = () => localStorage.getItem("theme") ?? system();

/** Back at the system's theme, it follows the system again. */
function switchTheme() {
  const next = theme() === "dark" ? "light" : "dark";
  if (next === system()) localStorage.removeItem("theme");
  else localStorage.setItem("theme", next);
  redraw();
}

function route() {
  const [, name, rest = ""] = location.hash.split("/");
  try {
    return [Object.hasOwn(PAGES, name) ? name : "chat", decodeURIComponent(rest)];
  } catch {
    return ["chat", ""];
  }
}

function frame() {
  forgetUnused();
  document.documentElement.dataset.theme = theme();
  if (line.state === "signed out") {
    const hint = ["Run ", h("code", "sayso web"), ", and open the link that it prints."];
    return [h("main.centred", empty("This browser is not signed in", hint))];
  }
  const [name, rest] = route();
  const waiting = use("card.list")?.data.count;
  document.title = `${waiting ? `(${waiting}) ` : ""}${capital(name)} · Sayso`;
  const link = (each) =>
    h(
      "a",
      { href: `#/${each}`, "aria-current": each === name && "page" },
      icon(each),
      h("span", capital(each)),
      each === "approvals" && waiting && h("b.count", waiting),
    );
  const lost = "Sayso cannot be reached. Trying again… If it has stopped, run sayso web.";
  return [
    button("Skip to the page", () => document.querySelector("main").focus(), "skip"),
    h(
      "nav.rail",
      { "aria-label": "Pages" },
      h("p.brand", h("img", { src: "icon.svg", alt: "" }), "Sayso"),
      Object.keys(PAGES).map(link),
      button([icon("theme"), h("span", "Theme")], switchTheme, "bare"),
    ),
    h(
      "main",
      { tabindex: -1 },
      line.state === "lost" && h("p.problem", { role: "alert" }, lost),
      h("div.current", { key: name }, PAGES[name](rest)),
    ),
    ...overlays(),
  ];
}

addEventListener("hashchange", closeDialog);
dark.addEventListener("change", redraw);
mount(frame);
connect();
