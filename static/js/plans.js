// The conversation page: Enter submits the request, and the latest reply is scrolled into view.

const composer = document.getElementById("composer");

function scrollToLatestMessage() {
  document.querySelector(".turn:last-child")?.scrollIntoView({ block: "start" });
}

composer?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});

composer?.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.xhr.status === 200) composer.elements.request.value = "";
});

document.addEventListener("htmx:afterSwap", ({ detail }) => {
  if (detail.target.id === "turns") scrollToLatestMessage();
  // A plan card grows during execution, which would push its footer behind the composer.
  const isLatestPlan = detail.target.id && detail.target.id === document.querySelector(".turn:last-child .plan")?.id;
  const footer = document.querySelector(".turn:last-child .plan > footer");
  if (isLatestPlan && !footer.parentElement.querySelector("[hx-get]")) footer.scrollIntoView({ block: "nearest" });
});

document.addEventListener("htmx:afterSettle", ({ detail }) => {
  if (detail.target.matches(".editor")) detail.target.scrollIntoView({ block: "nearest" });
});

document.addEventListener("click", ({ target }) => {
  target.closest("[data-remove-form]")?.closest("form").remove();
});

scrollToLatestMessage();
