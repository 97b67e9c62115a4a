// Conveniences only: every form and link works without these scripts.

import "./live.js";
import "./sending.js";
import "./components.js";
import "./sounds.js";

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

// The filter's date is in the zone that the list is shown in.
const since = document.getElementById("since");
document.getElementById("utc")?.remove();
since?.form.addEventListener("submit", () => {
  const minutes = -new Date(`${since.value}T00:00`).getTimezoneOffset();
  if (since.value) since.form.elements.zone.value = (minutes < 0 ? "-" : "+") + new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
});

for (const button of document.querySelectorAll("[data-copies]")) {
  button.hidden = false;
  button.onclick = async () => {
    const text = document.getElementById(button.dataset.copies);
    getSelection().selectAllChildren(text);
    // Over plain HTTP, which a lab's own network may use, there is no navigator.clipboard.
    await (navigator.clipboard?.writeText(text.textContent) ?? document.execCommand("copy"));
    button.textContent = "Copied";
  };
}
