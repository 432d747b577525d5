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
  const group = ({ labelled }) => (Number.isInteger(labelled?.group) ? `group-${labelled.group}` : "");
  const grouped = listed.some(group);
  const rows = listed.map((video) => [video.cell, tagsCell(tagsOf(video)), group(video)]);
  const lines = [["file", "tags", "group"], ...rows].map((row) => `${row.slice(0, grouped ? 3 : 2).map(csvCell)}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "tags.csv" }).click();
}

