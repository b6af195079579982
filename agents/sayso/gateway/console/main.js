// Signing in, and showing the page that the address names.

import { key, keyEvents, report, signIn, signOut } from "./api.js";
import * as booth from "./booth.js";
import * as dashboard from "./dashboard.js";
import { find, say } from "./dom.js";

const PAGES = { dashboard, microphone: booth };
const form = find("#sign-in form");
const notice = find("#sign-in .notice");
let leaving = new AbortController();

function route() {
  const named = location.hash === "#microphone" ? "microphone" : "dashboard";
  const shown = key() ? named : "sign-in";
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== shown;
  for (const part of document.querySelectorAll("[data-signed-in]")) part.hidden = !key();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${shown}` ? "page" : null;
  leaving.abort();
  leaving = new AbortController();
  if (key()) PAGES[named].enter(leaving.signal);
  else form.elements.key.focus();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  say(notice, "");
  await signIn(form.elements.key.value.trim()).catch((error) => report(error, notice));
});

keyEvents.addEventListener("change", ({ detail }) => {
  form.reset();
  say(notice, detail ?? "");
  for (const page of Object.values(PAGES)) page.forget();
  route();
});

find("#sign-out").addEventListener("click", () => signOut());
addEventListener("hashchange", route);
route();
