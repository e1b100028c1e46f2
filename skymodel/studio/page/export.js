// Exporting a file, and copying the command that makes the same one.

import { $, call } from "./common.js";

const POLL_MS = 300;
const DOWNLOADS = { image: "Download EXR", sun: "Sun lamp", mask: "Cloud mask" };
let poll;

export function watchExport(composition) {
  const order = () => ({
    composition: composition(),
    size: Number($("size").value),
    projection: $("projection").value,
    sun_disc: $("disc").checked,
  });
  $("export").onclick = reporting(async () => show(await call("export", order())));
  $("cancel").onclick = reporting(async () => show(await call("export", undefined, "DELETE")));
  $("copy").onclick = reporting(async () => copy((await call("command", order())).command));
  refresh(); // an export outlives a reload of the page
}

const refresh = reporting(async () => show(await call("export")));

function reporting(work) {
  return () => work().catch((error) => ($("outcome").textContent = error.message));
}

function show({ state, progress, error, path, files, number }) {
  const running = state === "running";
  clearTimeout(poll);
  if (running) poll = setTimeout(refresh, POLL_MS);
  if (progress) $("progress").value = progress;
  else $("progress").removeAttribute("value");
  if (running && !$("running").hidden) return;

  const focused = document.activeElement;
  $("running").hidden = !running;
  $("export").disabled = running;
  if (focused === $(running ? "export" : "cancel")) $(running ? "cancel" : "export").focus();
  const outcomes = { done: `Saved as ${path}`, cancelled: "Export cancelled.", failed: error };
  $("outcome").textContent = outcomes[state] ?? "";
  const links = Object.entries(state === "done" ? files : {}).map(([kind, download]) => {
    const link = { href: `api/export/${number}/${kind}`, download, textContent: DOWNLOADS[kind] };
    return Object.assign(document.createElement("a"), link);
  });
  $("downloads").replaceChildren(...links);
}

async function copy(command) {
  $("command").value = command;
  $("command").hidden = false;
  $("command").scrollIntoView({ block: "nearest" });
  try {
    await navigator.clipboard.writeText(command);
    $("copy").textContent = "Copied";
    setTimeout(() => ($("copy").textContent = "Copy command"), 1500);
  } catch {
    $("command").select();
    $("outcome").textContent = "The browser would not copy it. Copy the selected text.";
  }
}
