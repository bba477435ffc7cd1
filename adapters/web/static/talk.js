// What this page says and presses, and what comes back that no conversation stores.

import { ask, fresh, onPush, refresh, submit, upload } from "./bus.js";
import { redraw } from "./dom.js";
import { toast } from "./parts.js";

/** The chat for what belongs in no conversation. Its replies are shown as toasts. */
export const CARDS = "cards";
export const previews = new Map();
/** Replies to commands, and notices. Each has the conversation that it is shown `within`. */
export const notes = [];
/** The messages that Sayso has yet to store, in order. They outlast a reload. */
export const unsent = JSON.parse(sessionStorage.getItem("unsent")) ?? [];
/** Where a command such as /branch has taken each chat, and whether what it left is `gone`. */
const moves = new Map();
let sending = Promise.resolve();
const drafts = new Map();

export function draftFor(id) {
  if (!drafts.has(id))
    drafts.set(id, { text: sessionStorage.getItem(`message ${id}`) ?? "", files: [] });
  return drafts.get(id);
}

addEventListener("pagehide", () => {
  for (const [id, { text }] of drafts) sessionStorage.setItem(`message ${id}`, text);
});

/** A command's reply follows its chat. What a turn says stays in that turn's conversation. */
function place({ chat, turn }) {
  const move = moves.get(chat);
  return move && (move.gone || !turn) ? move.to : Number(chat);
}

onPush("preview", (preview) => previews.set(Number(preview.chat), preview));
onPush("message.send", (order) => {
  previews.delete(Number(order.chat));
  const isCard = order.purpose === "card" || (order.chat === CARDS && order.buttons.length);
  if (isCard || notes.some(({ id }) => id === order.id)) return;
  if (order.chat === CARDS) toast(order.blocks[0]?.text, order.purpose === "failure");
  notes.push({ ...order, within: place(order) });
  notes.splice(0, notes.length - 200);
});
onPush("message.edit", ({ message, footer }) => {
  const note = notes.find(({ id }) => id === message);
  if (note) Object.assign(note, { buttons: [], footer });
});

export const isShown = (id) => document.querySelector(`.thread[data-conversation="${id}"]`);

/** What has been written meanwhile goes along. So does the page, unless it has been left. */
function goOn(from, to) {
  for (const message of unsent) if (message.conversation === from) message.conversation = to;
  const [mine, there] = [draftFor(from), draftFor(to)];
  if (!there.text && !there.files.length) drafts.set(to, mine).set(from, there);
  if (isShown(from)) location.hash = `#/chat/${to}`;
  keepUnsent();
}

async function follow(chat, event) {
  const seen = new Set(notes);
  moves.delete(chat);
  const ack = await submit(event);
  toast(ack.notice, ack.outcome !== "stored");
  if (chat !== CARDS && ack.conversation && ack.conversation !== Number(chat)) {
    const left = await ask("conversation.show", { id: Number(chat) });
    moves.set(chat, { to: ack.conversation, gone: !left.ok });
    for (const note of notes.filter((each) => each.chat === chat)) {
      if (seen.has(note))
        note.buttons = []; // They would now act in the other conversation.
      else note.within = place(note);
    }
    goOn(Number(chat), ack.conversation);
  }
  refresh({ all: false });
  redraw();
  return ack.outcome === "stored";
}

/** Files cannot be kept through a reload, and a message is not sent without its files. */
function keepUnsent() {
  sessionStorage.setItem("unsent", JSON.stringify(unsent.filter(({ files }) => !files.length)));
  redraw();
}

async function deliver(message) {
  if (message.conversation === 0) {
    const report = await ask("conversation.start");
    if (!report.ok) return toast(report.text, true);
    goOn(0, report.data.conversation);
  }
  const { files, ...fields } = message;
  const attachments = [];
  for (const file of files) attachments.push(await upload(file));
  const chat = String(message.conversation ?? CARDS);
  return follow(chat, { kind: "message.received", chat, attachments, ...fields });
}

function queue(message) {
  sending = sending
    .then(() => deliver(message))
    .then((stored) => {
      unsent.splice(unsent.indexOf(message), 1);
      keepUnsent();
      return stored;
    });
  return sending;
}

/** Resolves to whether Sayso has stored it. In conversation 0, it starts a new one. */
export function say(conversation, text, files = []) {
  const message = { id: fresh(), conversation, text, files, sent_at: Date.now() / 1000 };
  unsent.push(message);
  keepUnsent();
  return queue(message);
}

export const press = (chat, token) => follow(chat, { kind: "button.pressed", token });

unsent.forEach(queue);
addEventListener("beforeunload", (event) => {
  if (unsent.some(({ files }) => files.length)) event.preventDefault();
});
