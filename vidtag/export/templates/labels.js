// tags.csv. Cells are written as vidtag/cells.py writes them.

const quote = (text) => `"${text.replaceAll('"', '""')}"`;
const csvCell = (text) => (/[",\r\n]|[;\t] *[=+\-@]/.test(text) ? quote(text) : text);

function tagsCell(tags) {
  const needsQuotes = /[;|,\r\n\x1c-\x1f\x85]|^["\s]|\s$/;
  const text = tags
    .map((tag) => (needsQuotes.test(tag) ? quote(tag) : tag))
    .join(";")
    .replace(/[\udc80-\udcff]|\\(?=u(dc[89a-f][0-9a-f]|005c))/gu, (found) => {
      return `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
    });
  return /^[' \n]*[=+\-@\t\r]/.test(text) ? `'${text}` : text;
}

function downloadLabels(listed) {
  const rows = listed.map((video) => `${csvCell(video.cell)},${csvCell(tagsCell(tagsOf(video)))}\n`);
  const href = URL.createObjectURL(new Blob(["file,tags\n", ...rows], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "tags.csv" }).click();
}

