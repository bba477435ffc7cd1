// Where a message is written: text, attachments, commands, and the picker for /use.

import { line, use } from "./bus.js";
import { change, h, redraw } from "./dom.js";
import { act, bound, button, closeDialog, form, icon, iconButton, loaded } from "./parts.js";
import { openDialog, search, toast } from "./parts.js";
import { draftFor, say } from "./talk.js";
import { bytes } from "./words.js";

export function composer(id, busy) {
  const draft = draftFor(id);
  const attach = (files) => {
    draft.files = [...draft.files, ...files];
    if (draft.files.splice(20).length) toast("A message can have 20 files.", true);
    redraw();
  };
  const submit = async () => {
    const { text, files } = draft;
    if (!text.trim() && !files.length) return;
    change(draft, { text: "", files: [] });
    document.querySelector(".thread").scrollTop = 0; // Which is its end.
    if (await say(id, text, files)) return;
    change(draft, { text: text + draft.text, files: [...files, ...draft.files] });
  };
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  };
  const take = (event, { files }) => {
    if (!files.length) return;
    event.preventDefault();
    attach(files);
  };
  const picked = ({ target }) => {
    attach(target.files);
    target.value = "";
  };
  const text = h("textarea", {
    ...bound(draft, "text", "Message"),
    placeholder: "Message Sayso",
    rows: 1,
    onkeydown,
    onpaste: (event) => take(event, event.clipboardData),
    ondrop: (event) => take(event, event.dataTransfer),
    mounted: (element) => matchMedia("(hover: hover)").matches && element.focus(),
  });
  const chip = (file, place) =>
    button(
      [h("span", file.name), icon("close")],
      () => change(draft, { files: draft.files.toSpliced(place, 1) }),
      "file",
      { "aria-label": `Remove ${file.name}` },
    );
  return h(
    "div.composer",
    { key: id },
    commands(draft),
    draft.files.length && h("div.actions", draft.files.map(chip)),
    form(
      submit,
      text,
      h("input", { type: "file", multiple: true, hidden: true, onchange: picked }),
      iconButton("clip", "Attach files", (event) => event.currentTarget.previousSibling.click()),
      iconButton("source", "Use a source", () => pickSource(id)),
      busy && iconButton("stop", "Stop", () => act("conversation.stop", { id }), ""),
      iconButton("send", "Send", submit, "primary"),
    ),
  );
}

function commands(draft) {
  const begun = draft.text.match(/^\/(\w*)$/)?.[1];
  const found = Object.entries(line.commands).filter(([name]) => name.startsWith(begun ?? " "));
  const choose = (name) => {
    change(draft, { text: `/${name} ` });
    document.querySelector(".composer textarea").focus();
  };
  const item = ([name, about]) =>
    button([h("b", `/${name}`), h("small", about)], () => choose(name));
  return found.length && h("div.choices.commands", found.map(item));
}

function pickSource(id) {
  const state = { query: "", other: "" };
  const choose = (source) => {
    closeDialog();
    say(id, `/use ${source}`);
  };
  const choice = (source, name, about) =>
    button([h("span", name), h("small", about)], () => choose(source));
  const files = ({ files }) =>
    files
      .slice(0, 30)
      .map(({ path, folder, size }) => choice(`./${path}`, path, folder ? "Folder" : bytes(size)));
  const conversations = ({ conversations }) =>
    conversations
      .filter((each) => each.id !== id)
      .map((each) => choice(`#${each.id}`, each.title, "Conversation"));
  const other = { placeholder: "A link, ~/a/path or repo@branch", required: true };
  openDialog("Use a source", () => [
    search(state, "query", "Search files and conversations"),
    h(
      "div.choices",
      loaded(use("file.list", { query: state.query }, { live: false }), files),
      loaded(use("conversation.list", { query: state.query, limit: 10 }), conversations),
    ),
    form(
      () => choose(state.other),
      h("input", { ...bound(state, "other", "Another source"), ...other }),
      h("button", "Use"),
    ),
  ]);
}
