// One conversation: its turns, their logs, and the cards that wait in it.

import { card } from "./approvals.js";
import { use } from "./bus.js";
import { change, h } from "./dom.js";
import { steps } from "./log.js";
import { block, button, confirm, empty, fileButton, fold, loaded, markdown, tag } from "./parts.js";
import { dropNotes, notes, press, previews, say } from "./talk.js";
import { capital, moment } from "./words.js";

/** How many pages of each conversation are shown. */
const depths = {};

export function thread(id) {
  const body = loaded(use("conversation.show", { id }), (latest) => {
    const { turns, earlier } = history(latest);
    const cards = (use("card.list")?.data.cards ?? []).filter((each) => each.conversation === id);
    const items = [
      ...turns.map((each) => [each.at, turn(each, latest, cards, each === turns.at(-1))]),
      ...notes.filter((each) => isNews(each, id, turns)).map((each) => [each.at, note(each)]),
    ];
    const more = () => change(depths, { [id]: (depths[id] ?? 1) + 1 });
    return [
      earlier && button("Show earlier turns", more, "wide"),
      !items.length && !latest.busy && welcome(),
      items.sort(([a], [b]) => a - b).map(([, node]) => node),
      cards.filter((each) => !turns.some(({ id }) => id === each.turn)).map((each) => card(each)),
    ];
  });
  return h("div.thread", { key: id }, h("div.turns", { role: "log" }, body));
}

export const welcome = () =>
  empty("What do you need?", "Anything risky waits for your tap. Type / to see the commands.");

function history({ id, turns, earlier }) {
  for (let page = 1; earlier && page < (depths[id] ?? 1); page++) {
    const older = use("conversation.show", { id, before: earlier });
    if (!older?.ok) break;
    [turns, earlier] = [[...older.data.turns, ...turns], older.data.earlier];
  }
  return { turns, earlier };
}

/** What a stored turn says already is not shown twice. */
function isNews(order, id, turns) {
  if (order.within !== id || (order.turn && order.turn < turns[0]?.id)) return false;
  const stored = turns.find(({ id }) => id === order.turn);
  const remark = order.purpose === "notice" && !order.file && order.blocks[0].style === "plain";
  return !stored || (remark && !stored.job);
}

function note({ id, chat, purpose, blocks, buttons, file, footer }) {
  const choices = buttons.map(({ label, token }) => button(label, () => press(chat, token)));
  return h(
    "div.note",
    { key: id, class: purpose },
    file ? fileButton(file) : blocks.map(block),
    footer && h("small", footer),
    choices.length && h("div.actions", choices),
  );
}

function said({ text, quoted, file, artifact }) {
  if (file) return artifact ? fileButton({ id: artifact, name: file }) : h("p.quiet", file);
  return text && h(quoted ? "blockquote.text" : "p.text", text);
}

function turn(each, conversation, cards, last) {
  const { id, event, state, receipt } = each;
  const from = each.job ? `Job ${each.job}` : capital(each.channel);
  const preview = state !== "ended" && state !== "queued" && previews.get(conversation.id);
  const working = !["ended", "waiting"].includes(state);
  const activity = preview?.activity || (state === "queued" ? "Queued" : "Thinking");
  return h(
    "article.turn",
    { key: id },
    each.said.length && h("div.said", each.said.map(said)),
    h("small.when", each.retry && tag("Retry"), `${from} · ${moment(each.at)}`),
    h("div.reply", { class: each.failed && "failure" }, each.replies.map(block)),
    working && preview && h("div.prose.preview", preview.tree.map(markdown)),
    working && h("p.working", `${activity}…`),
    each.files.length && h("div.actions", each.files.map(fileButton)),
    cards.filter((card) => card.turn === id).map((waiting) => card(waiting)),
    h(
      "div.under",
      fold(`turn ${id}`, "log", h("span", receipt ?? "Log"), () => steps(event)),
      state === "ended" && !conversation.job && tools(each, conversation.id, last),
    ),
  );
}

function tools({ id, job, undo }, conversation, last) {
  const run = (command) => () => say(conversation, command);
  const redact = () =>
    confirm(
      "Redact this turn?",
      "It is erased for good, with any memories that it made.",
      "Redact",
      () => say(conversation, `/redact #${id}`, dropNotes()),
    );
  return h(
    "div.tools",
    undo && button("Undo", run(`/undo ${id}`), "bare"),
    last && !job && button("Retry", run("/retry"), "bare"),
    !job && button("Branch", run(`/branch ${id}`), "bare"),
    button("Redact", redact, "bare"),
  );
}
