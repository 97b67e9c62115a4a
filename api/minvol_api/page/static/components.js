// Ticks and the range take effect at once, and stay in the address.

import { parse, update } from "./live.js";

const form = document.getElementById("components");
const ticks = [...(form?.querySelectorAll("[type=checkbox]") ?? [])];
const members = (tick) => tick.value.split(",");
const singles = ticks.filter((tick) => members(tick).length === 1);
const ticked = () => singles.filter((tick) => tick.checked).map((tick) => tick.value).sort((a, b) => a - b);

const listed = (numbers) => `component${numbers.length > 1 ? "s" : ""} ${new Intl.ListFormat("en-GB").format(numbers)}`;

function apply() {
  for (const tick of ticks) tick.checked = members(tick).every((j) => ticked().includes(j));
  const chosen = { components: ticked().join(), start: form.elements.start.value, stop: form.elements.stop.value, order: form.elements.order.value };
  const address = new URL(new URL(form.action).pathname, location.href);
  address.search = new URLSearchParams(Object.entries(chosen).filter(([name, value]) => value || name === "components"));
  // The tray names what a download would remove, even while the server is out of reach.
  Object.assign(document.getElementById("ticked"), { textContent: `Without ${listed(ticked())}`, shown: "" });
  document.getElementById("saving").textContent = "";
  history.replaceState(null, "", address);
  return update(address);
}

function setRange(start, stop) {
  [form.elements.start.value, form.elements.stop.value] = [start, stop];
  apply();
}

form?.addEventListener("change", ({ target }) => {
  if (ticks.includes(target)) {
    for (const tick of singles) if (members(target).includes(tick.value)) tick.checked = target.checked;
  }
  apply();
});

form?.addEventListener("click", (event) => {
  const link = event.target.closest("[data-range]");
  if (link) setRange(...link.dataset.range.split(" "));
  else if (event.target.matches("[data-applies]")) {
    apply().then(() => document.getElementById(event.target.dataset.applies)?.scrollIntoView());
  } else return;
  event.preventDefault();
});

// The chips are one stop for Tab. The arrow keys move among them, and among the ticks.
const chips = [...(form?.querySelectorAll(".chips a") ?? [])];
for (const chip of chips.slice(1)) chip.tabIndex = -1;
form?.addEventListener("keydown", (event) => {
  const peers = [chips, singles].find((each) => each.includes(event.target));
  const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
  let next = step && !event.altKey && peers?.[peers.indexOf(event.target) + step];
  if (event.key === "Enter" && ticks.includes(event.target)) next = document.getElementById("compare");
  if (!next) return;
  event.preventDefault();
  next.closest("details")?.setAttribute("open", "");
  next.focus();
});

// A plain download could show neither the wait nor the server's notes, such as on a changed range.
form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const [button, status] = [event.submitter, document.getElementById("saving")];
  const query = new URLSearchParams({ components: ticked().join(), format: form.elements.format.value });
  button.disabled = true;
  status.textContent = "Writing the file…";
  try {
    const reply = await fetch(`${button.formAction}?${query}`);
    if (reply.ok) {
      const [, plain, encoded] = reply.headers.get("Content-Disposition").match(/filename="(.*?)"(?:.*''(.*))?/);
      const link = document.createElement("a");
      link.download = encoded ? decodeURIComponent(encoded) : plain;
      link.href = URL.createObjectURL(await reply.blob());
      link.click();
      setTimeout(URL.revokeObjectURL, 60_000, link.href);
      const notes = JSON.parse(`"${reply.headers.get("Minvol-Notes")?.replace(/\\(u\w{0,3})?$/, "") ?? ""}"`);
      status.textContent = `Saved as ${link.download}. ${notes}`;
    } else {
      const cause = reply.status === 401 ? "Your sign-in has ended. Reload the page." : null;
      status.textContent = cause ?? parse(await reply.text()).querySelector("main p").textContent;
    }
  } catch {
    status.textContent = "The server did not send the file. Try again.";
  }
  button.disabled = false;
});

// Drag across a time course to look closer.
form?.addEventListener("mousedown", (down) => {
  const course = down.target.closest(".course");
  if (!course || down.button) return;
  down.preventDefault();
  const box = course.getBoundingClientRect();
  const margin = box.width * 10 / Number(new URL(course.querySelector("img").currentSrc).searchParams.get("width"));
  const span = (event) => [down.clientX, event.clientX].sort((a, b) => a - b);
  const dragging = new AbortController();
  addEventListener("mousemove", (event) => {
    const [left, right] = span(event);
    course.style.setProperty("--left", `${left - box.left}px`);
    course.style.setProperty("--width", `${right - left}px`);
  }, dragging);
  addEventListener("mouseup", (event) => {
    dragging.abort();
    course.style.removeProperty("--width");
    if (Math.abs(event.clientX - down.clientX) < 8) return;
    const [start, stop] = document.querySelector("[data-shown]").dataset.shown.split(" ").map(Number);
    const share = (x) => Math.min(1, Math.max(0, (x - box.left - margin) / (box.width - 2 * margin)));
    const [from, to] = span(event).map((x) => start + share(x) * (stop - start));
    const decimals = Math.max(0, 1 - Math.floor(Math.log10(to - from || 1)));
    setRange(from.toFixed(decimals), to.toFixed(decimals));
  }, dragging);
});
