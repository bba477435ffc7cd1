// What this page says and presses, and what comes back that no conversation stores.

import { onPush, refresh, submit, upload } from "./bus.js";
import { redraw } from "./dom.js";
import { toast } from "./parts.js";

export const CARDS = "cards";
export const previews = new Map();
/** Replies to commands, and notices. Each has the conversation that it is shown `within`. */
export const notes = [];
/** A command such as /branch takes a chat to another conversation, and its reply follows. */
const moved = new Map();

onPush("preview", (preview) => previews.set(Number(preview.chat), preview));
onPush("message.send", (order) => {
  previews.delete(Number(order.chat));
  if (order.purpose === "card" || notes.some(({ id }) => id === order.id)) return;
  const within = moved.get(order.chat) ?? Number(order.chat);
  if (within) notes.push({ ...order, within, at: Date.now() / 1000 });
  else if (!order.turn) toast(order.blocks[0]?.text, order.purpose === "failure");
  notes.splice(0, notes.length - 200);
});
onPush("message.edit", ({ message, footer }) => {
  const note = notes.find(({ id }) => id === message);
  if (note) Object.assign(note, { buttons: [], footer });
});

async function follow(chat, event) {
  const seen = new Set(notes);
  moved.delete(chat);
  const ack = await submit(event);
  toast(ack.notice, ack.outcome !== "stored");
  if (Number(chat) && ack.conversation && ack.conversation !== Number(chat)) {
    moved.set(chat, ack.conversation);
    for (const note of notes) {
      if (!seen.has(note) && note.chat === chat) note.within = ack.conversation;
    }
    location.hash = `#/chat/${ack.conversation}`;
  }
  refresh({ all: false });
  redraw();
  return ack.outcome === "stored";
}

/** Resolves to whether Sayso has stored it. */
export async function say(conversation, text, files = []) {
  const attachments = [];
  for (const file of files) attachments.push(await upload(file));
  const chat = String(conversation ?? CARDS);
  const message = { chat, conversation, text, attachments, sent_at: Date.now() / 1000 };
  return follow(chat, { kind: "message.received", ...message });
}

export const press = (chat, token) => follow(chat, { kind: "button.pressed", token });

/** After an erasure, no copy stays on the screen. */
export function dropNotes() {
  notes.length = 0;
}
