// Glue between the reports and plotly.js, and their sortable tables.
function unpack(text, Type) {
  return new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

function thirds(values) {
  const size = values.length / 3;
  return [0, 1, 2].map((part) => values.subarray(part * size, (part + 1) * size));
}

function columns(points) {
  const [x, y, z] = [0, 1, 2].map((axis) => points.map((point) => point[axis]));
  return { x, y, z };
}

function surface(mesh) {
  const [x, y, z] = thirds(unpack(mesh.vertices, Float32Array));
  const [i, j, k] = thirds(unpack(mesh.faces, Uint32Array));
  const bytes = unpack(mesh.colours, Uint8Array);
  const vertexcolor = Array.from(x, (_, n) => `rgb(${bytes.subarray(3 * n, 3 * n + 3).join()})`);
  const lighting = { ambient: 0.55, diffuse: 0.6, specular: 0.1, vertexnormalsepsilon: 1e-30, facenormalsepsilon: 0 };
  return { type: "mesh3d", x, y, z, i, j, k, vertexcolor, lighting, lightposition: { x: 2e4, y: 3e4, z: 1e5 }, hoverinfo: "skip" };
}

// Shows the cube of half-width `reach` about the origin, so that a camera's coordinates are points over 2 * reach.
async function draw(element, traces, reach, camera, annotations = []) {
  const axis = () => ({ visible: false, showspikes: false, range: [-reach, reach] });
  const scene = { xaxis: axis(), yaxis: axis(), zaxis: axis(), aspectmode: "cube", dragmode: "orbit", camera, annotations };
  const layout = { scene, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false };
  const plot = await Plotly.newPlot(element, traces, layout, { displayModeBar: false, responsive: true });
  // Browsers print a WebGL canvas blank, so a picture of the first view stands in for it on paper.
  const src = await Plotly.toImage(plot, { width: Math.min(plot.clientWidth, 700), height: plot.clientHeight });
  plot.after(Object.assign(new Image(), { src, className: "still", alt: plot.ariaLabel }));
  return plot;
}

function sortable(table) {
  const headers = [...table.tHead.rows[0].cells];
  for (const button of table.tHead.querySelectorAll("button")) {
    button.onclick = () => {
      const header = button.parentElement;
      const sign = header.ariaSort === "ascending" ? -1 : 1;
      const key = (row) => row.cells[header.cellIndex].dataset.key ?? row.cells[header.cellIndex].textContent;
      const compare = (a, b) => a - b || a.localeCompare(b, undefined, { numeric: true });
      table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => sign * compare(key(a), key(b))));
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.ariaSort = sign > 0 ? "ascending" : "descending";
    };
  }
}

document.querySelectorAll("table.sortable").forEach(sortable);
