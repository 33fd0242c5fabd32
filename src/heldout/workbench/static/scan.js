// Keep the list up to date while the scan runs, without losing what has been ticked.
async function follow() {
  const list = document.getElementById("choice");
  if (!list.hasAttribute("data-scanning")) return;
  const text = await (await fetch(location.href)).text();
  const fresh = new DOMParser().parseFromString(text, "text/html").getElementById("choice");
  const ticked = new FormData(list).getAll("bundle");
  for (const box of fresh.querySelectorAll("input")) box.checked = ticked.includes(box.value);
  list.replaceWith(fresh);
  setTimeout(follow, 700);
}
setTimeout(follow, 200);
