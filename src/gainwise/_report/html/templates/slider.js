// Every figure was worked out when the page was written. This only looks them up.
const choice = document.getElementById("dial");
const stop = document.getElementById("stop");
const dials = [...document.querySelectorAll(".dial")];

function showStop() {
  const dial = dials[choice.selectedIndex];
  const texts = JSON.parse(dial.dataset.stops)[stop.value];
  for (const [key, text] of Object.entries(texts)) document.getElementById(`out-${key}`).textContent = text;
  stop.setAttribute("aria-valuetext", texts.value);
  dial.querySelector(".cursor").style.left = `${100 * JSON.parse(dial.dataset.offsets)[stop.value]}%`;
}

function showDial() {
  const dial = dials[choice.selectedIndex];
  for (const each of dials) each.hidden = each !== dial;
  stop.max = JSON.parse(dial.dataset.stops).length - 1;
  stop.value = dial.dataset.start;
  showStop();
}

if (choice) {
  choice.disabled = stop.disabled = false;
  choice.addEventListener("change", showDial);
  stop.addEventListener("input", showStop);
  showDial();
}

const unfold = document.getElementById("unfold");
unfold.hidden = false;
unfold.addEventListener("click", () => {
  for (const part of document.querySelectorAll("details")) part.open = true;
});
