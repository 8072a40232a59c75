// The server holds the work and draws every page. This sends each edit, and brings the page into line with the answer.
let queue = Promise.resolve();
let waiting = 0;
let edits = 0;

// Elements are kept where they can be, so that the focus, a click that has begun and half-typed text all survive.
function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const typing = old === document.activeElement && old.dataset.typing !== undefined;
  const value = old.value;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open" && name !== "data-typing") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && name !== "open") old.setAttribute(name, value);
  }
  const wanted = fresh.value;
  updateChildren(old, fresh);
  if (old.type === "checkbox") old.checked = fresh.checked;
  else if (old.matches("input[type=text], textarea, select") && old.value !== (typing ? value : wanted)) {
    old.value = typing ? value : wanted;
  }
}

function updateChildren(old, fresh) {
  const alike = (one, other) => one.nodeName === other.nodeName && one.id === other.id;
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? [...old.children].find((own) => alike(own, child)) : next && alike(next, child) && next;
    if (!match || (child.nodeName === "svg" && !match.isEqualNode(child))) {
      old.insertBefore(child, next);
      continue;
    }
    while (next && next !== match && next.compareDocumentPosition(match) & Node.DOCUMENT_POSITION_FOLLOWING) {
      next = removed(next);
    }
    if (match === next) next = next.nextSibling;
    else old.insertBefore(match, next);
    update(match, child);
  }
  while (next) next = removed(next);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function complain(text) {
  const place = document.getElementById("trouble");
  place.textContent = text;
  place.scrollIntoView({ block: "nearest" });
}

async function show(request, isCurrent) {
  try {
    const answer = await request;
    if (answer.redirected) return location.assign(answer.url);
    if (!answer.ok) return complain("That did not work, and nothing was changed. The terminal may say why.");
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (!isCurrent()) return;
    update(document.body, page.body);
    watch();
  } catch {
    complain("The workbench does not answer. Is gainwise open still running?");
  }
}

function send(query, options) {
  waiting += 1;
  edits += 1;
  document.documentElement.dataset.sending = "";
  queue = queue.then(async () => {
    await show(fetch(location.pathname + query, options), () => waiting === 1);
    waiting -= 1;
    if (!waiting) delete document.documentElement.dataset.sending;
  });
}

function edit(name, value) {
  send("", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ name, value }), keepalive: true });
}

function upload(file) {
  if (!file) return;
  const { mostBytes, tooLarge } = document.body.dataset;
  if (file.size > Number(mostBytes)) complain(`${file.name} is too large. ${tooLarge}`);
  else send(`?name=${encodeURIComponent(file.name)}`, { method: "PUT", body: file });
}

function watch() {
  const seen = edits;
  if ("busy" in document.body.dataset) show(fetch(`${location.pathname}?wait=1`), () => edits === seen);
}

document.addEventListener("input", ({ target }) => (target.dataset.typing = ""));
document.addEventListener("change", ({ target }) => {
  delete target.dataset.typing;
  if (target.type === "file") {
    upload(target.files[0]);
    target.value = "";
  } else edit(target.name, target.type === "checkbox" && !target.checked ? "" : target.value);
});
document.addEventListener("click", (event) => {
  const button = event.target.closest("button[name]");
  const link = event.target.closest("a[href]:not([download])");
  if (button && (!button.dataset.confirm || confirm(button.dataset.confirm))) edit(button.name, button.value);
  if (link && waiting) {
    // The next step has to show the edit that is still on its way.
    event.preventDefault();
    queue.then(() => location.assign(link.href));
  }
});
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  if (document.getElementById("file")) upload(event.dataTransfer.files[0]);
});
watch();
