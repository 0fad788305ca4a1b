// Pages work without this file. It says when live updates have stopped, and ignores a second click.
const offline = document.getElementById("offline");

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  offline.hidden = detail.successful === true;
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || event.defaultPrevented) return;
  if (form.hasAttribute("aria-busy")) return event.preventDefault();
  form.setAttribute("aria-busy", "true");
  setTimeout(() => form.removeAttribute("aria-busy"), 3000);
});
