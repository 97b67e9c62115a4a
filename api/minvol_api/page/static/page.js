// Conveniences only: every form and link works without this file.

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// Keep the parts marked data-live current. The rest is left alone, and so is the keyboard's focus.
async function refresh() {
  try {
    const reply = await fetch(location.href);
    if (reply.status < 500) {
      const fresh = parse(await reply.text());
      const parts = [...document.querySelectorAll("[data-live]")];
      const twins = parts.map((part) => fresh.getElementById(part.id));
      if (twins.includes(null)) return location.reload();
      for (const [at, part] of parts.entries()) {
        if (part.innerHTML === twins[at].innerHTML) continue;
        const twin = document.importNode(twins[at], true);
        await twin.querySelector("img")?.decode(); // or the picture would blink
        part.replaceChildren(...twin.childNodes);
      }
      if (!fresh.querySelector("main[data-changing]")) return;
    }
  } catch {
    // The server is out of reach for now; the job is safe, so keep asking.
  }
  setTimeout(refresh, document.hidden ? 5000 : 1000);
}
if (document.querySelector("main[data-changing]")) setTimeout(refresh, 400);

// The button rests while a job is being sent, or a double click would queue two.
function setBusy(form, isBusy) {
  form.querySelector(".primary").disabled = isBusy;
  form.querySelector("progress").hidden = !isBusy;
  form.querySelector("#interrupted").hidden = true;
}
addEventListener("pageshow", (event) => {
  const form = document.getElementById("new-job");
  if (form && event.persisted) setBusy(form, false);
});

// Upload with a progress bar, and keep the chosen file when the server asks for another option.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.id !== "new-job") return;
  setBusy(form, true);
  const file = form.querySelector("input[type=file]");
  if (!file) return;
  event.preventDefault();
  const bar = form.querySelector("progress");
  const interrupted = () => {
    setBusy(form, false);
    form.querySelector("#interrupted").hidden = false;
  };
  const request = new XMLHttpRequest();
  request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
  request.onerror = interrupted;
  request.onload = () => {
    if (request.status < 400) return location.assign(request.responseURL);
    if (request.status === 401) return location.reload();
    const refused = parse(request.responseText).getElementById(form.id);
    if (!refused) return interrupted();
    form.replaceWith(refused);
    for (const box of form.querySelectorAll("[name]")) {
      const content = box === file ? "files" : "value";
      refused.elements[box.name][content] = box[content];
    }
    refused.querySelector("[autofocus]")?.focus();
  };
  request.open("POST", form.action);
  request.send(new FormData(form));
});

// A file may be dropped anywhere on the page.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    const zone = document.querySelector(".drop");
    if (!zone || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", type === "dragover");
    if (type !== "drop") return;
    const first = new DataTransfer();
    first.items.add(event.dataTransfer.files[0]);
    zone.querySelector("input").files = first.files;
  });
}

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
