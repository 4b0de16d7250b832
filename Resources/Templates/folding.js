// The details are written unfolded, so that they show where scripts do not run.

const folds = [...document.querySelectorAll("details")];
const closedFolds = [];
for (const fold of folds) fold.open = false;

addEventListener("beforeprint", () => {
  closedFolds.push(...folds.filter((fold) => !fold.open));
  for (const fold of folds) fold.open = true;
});
addEventListener("afterprint", () => {
  for (const fold of closedFolds.splice(0)) fold.open = false;
});
