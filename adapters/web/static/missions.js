// What works unattended: missions, schedules and plans.

import { use } from "./bus.js";
import { h } from "./dom.js";
import {
  act,
  button,
  confirm,
  diff,
  empty,
  fold,
  list,
  loaded,
  row,
  tabbed,
  tag,
} from "./parts.js";
import { say } from "./talk.js";
import { moment, money, number } from "./words.js";

const TONES = { active: "good", paused: "warn" };

export const missions = (tab) =>
  tabbed(
    "Missions",
    { Missions: () => jobs(true), Schedules: () => jobs(false), Plans: plans },
    tab,
  );

function jobs(missions) {
  const none = missions
    ? empty("No missions", "Ask for one in words: “watch this repository's CI this week”.")
    : empty("No schedules", "Ask for one in words: “send me the news each morning at seven”.");
  return loaded(use("job.list", { missions }), ({ jobs }) => list(jobs.map(job), none));
}

function job(each) {
  const { id, title, state, conversation, due, until } = each;
  const steer = (action) => () => act("job.steer", { id, action });
  const end = conversation ? "Cancel" : "Delete";
  const facts = [
    !conversation && each.listens,
    state === "active" && due && `next ${moment(due)}`,
    state !== "ended" && until && `ends ${moment(until)}`,
    conversation && `${money(each.dollars)} and ${number(each.tokens)} tokens, of ${each.budget}`,
    each.declared && "from the settings",
  ];
  return row(
    id,
    [
      h("p.text", conversation ? h("a", { href: `#/chat/${conversation}` }, title) : h("b", title)),
      state === "active" && each.step && h("p.text", `Next step: ${each.step}`),
      each.why && h("p.text", each.why),
      h("small", tag(state, TONES[state]), facts.filter(Boolean).join(" · ")),
    ],
    each.waiting && h("a.button.primary", { href: "#/approvals" }, "Answer"),
    state === "active" && [button("Run now", steer("run")), button("Pause", steer("pause"))],
    state === "paused" && button("Resume", steer("resume")),
    state !== "ended" &&
      !each.declared &&
      button(end, () => confirm(`${end} it?`, title, `${end} it`, steer("delete"))),
  );
}

function plans() {
  const none = empty("No plans", "Send /plan and a goal. One tap then approves all of its steps.");
  return loaded(use("plan.list"), ({ versions }) => {
    const grouped = [...Map.groupBy(versions, ({ plan }) => plan)];
    return grouped.length ? grouped.map(([id, own]) => plan(id, own)) : none;
  });
}

function plan(id, versions) {
  const [{ goal, conversation }] = versions;
  const back = (label, words, version) =>
    button(label, () =>
      confirm(`${label}?`, words, label, () => {
        location.hash = `#/chat/${conversation}`;
        say(conversation, `/plans rollback ${id} ${version}`);
      }),
    );
  const version = (each, place) =>
    fold(
      `plan ${id} ${each.number}`,
      "root",
      [h("b.grow", `Version ${each.number}`), tag(each.state)],
      () => [
        each.diff ? diff(each.diff) : h("p.quiet", "It is the same as the one before."),
        h(
          "div.actions",
          place
            ? back(
                "Roll back to this",
                "Later runs are undone, and this is proposed again.",
                each.number,
              )
            : back("Undo every run", "The files that this plan changed are put back.", 0),
        ),
      ],
    );
  const heading = h("h2.text", `Plan ${id}: ${goal}`);
  return h("section", { key: id }, heading, h("div.list", versions.map(version)));
}
