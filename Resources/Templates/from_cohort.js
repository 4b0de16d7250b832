// A cohort's page says in its link which case this is, so that no result depends on its folder's name.

const origin = new URLSearchParams(location.hash.slice(1));
if (origin.has("case")) {
  document.title = `${origin.get("case")} · ${document.title}`;
  document.querySelector("h1").prepend(`${origin.get("case")} · `);
  // Whatever the link says, this one leads only to a cohort's page in a folder above.
  const up = "../".repeat(Math.min(Math.abs(origin.get("depth")) || 1, 9));
  const view = new URLSearchParams({ sort: origin.get("sort") ?? "", case: origin.get("case") });
  Object.assign(document.getElementById("back"), { href: `${up}cohort.html?${view}`, hidden: false });
}
if (origin.get("unusual")) {
  const textContent = `Compared with its cohort: ${origin.get("unusual")}`;
  const note = Object.assign(document.createElement("p"), { className: "verdict review", textContent });
  document.querySelector(".verdict").after(note);
}
