// Fits the page on one printed sheet. It gives up spare pictures and plots before it sets the text below 8 pt.

// What both A4 and US Letter leave within the margins, less some room for rounding.
const SHEET_WIDTH_MM = 186, SHEET_HEIGHT_PX = (257 / 25.4) * 96;
const FITS = [
  [9, ""], [8.5, ""], [8, ""], [8, "thrifty"], [8, "thrifty thriftier"],
  ...Array.from({ length: 17 }, (_, step) => [8 - step / 4, "thrifty thriftier thriftiest"]),
];

// Styles for paper do not apply yet when printing begins, so they are switched on for a moment.
addEventListener("beforeprint", () => {
  const [forScreen, forPrint] = ["for-screen", "for-print"].map((id) => document.getElementById(id).sheet.media);
  const { body } = document, scrolledPx = scrollY;
  [forScreen.mediaText, forPrint.mediaText, body.style.width] = ["not all", "all", `${SHEET_WIDTH_MM}mm`];
  for (const [sizePt, thrift] of FITS) {
    body.style.setProperty("--printed", `${sizePt}pt`);
    body.className = thrift;
    if (body.offsetHeight <= SHEET_HEIGHT_PX) break;
  }
  [forScreen.mediaText, forPrint.mediaText, body.style.width] = ["screen", "print", ""];
  scrollTo(0, scrolledPx);
});
