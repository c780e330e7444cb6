// What a view shows, made from what pages.py packs. Lengths are in millimetres, and colours are drawn as they are given.

import { THREE } from "shared/three.js";

export const vector = (values) => new THREE.Vector3(...values);
export const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const colourOf = (hex) => vector(channels(hex)).divideScalar(255);
// Shared by all materials, and set by the view that is being drawn.
export const drawing = { mmPerPx: { value: 1 }, density: { value: 1 } };

export function unpack({ type, data }) {
  const letters = atob(data);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new { u1: Uint8Array, u2: Uint16Array, u4: Uint32Array, f4: Float32Array }[type](bytes.buffer);
}

// Measured from `packed.origin`, so that a scan far from its own origin keeps its precision.
export function unpackPoints(packed) {
  const steps = unpack(packed);
  return new Float32Array(steps.length).map((_, at) => steps[at] * packed.step[at % packed.step.length]);
}

function geometryOf(attributes, faces) {
  const geometry = new THREE.BufferGeometry();
  for (const [name, [values, size]] of Object.entries(attributes)) {
    geometry.setAttribute(
      name,
      new THREE.BufferAttribute(values instanceof Float32Array ? values : new Float32Array(values), size),
    );
  }
  return faces ? geometry.setIndex(new THREE.BufferAttribute(faces, 1)) : geometry;
}

function material(vertexShader, fragmentShader, uniforms = {}, settings = {}) {
  const own = Object.fromEntries(Object.entries(uniforms).map(([name, value]) => [name, { value }]));
  return new THREE.ShaderMaterial({
    vertexShader,
    fragmentShader,
    uniforms: { ...drawing, ...own },
    side: THREE.DoubleSide,
    ...settings,
  });
}

function placed(object, origin) {
  object.position.set(...origin);
  object.updateMatrixWorld();
  return object;
}

// Each vertex's curvature in 1/mm, positive in a crease, averaged over its neighbours to quieten a scanner's noise.
function hollowness(geometry) {
  const places = geometry.attributes.position.array;
  const normals = geometry.attributes.normal.array;
  const faces = geometry.index.array;
  const overEdges = (measure) => {
    const sums = new Float32Array(places.length / 3);
    const counts = new Float32Array(sums.length);
    for (let side = 0; side < faces.length; side++) {
      sums[faces[side]] += measure(faces[side], faces[side % 3 === 2 ? side - 2 : side + 1]);
      counts[faces[side]] += 1;
    }
    return sums.map((sum, at) => sum / (counts[at] || 1));
  };
  const turns = overEdges((from, to) => {
    let turn = 0;
    let squared = 1e-4;
    for (let axis = 0; axis < 3; axis++) {
      const step = places[3 * to + axis] - places[3 * from + axis];
      turn -= step * (normals[3 * to + axis] - normals[3 * from + axis]);
      squared += step * step;
    }
    return turn / squared;
  });
  return overEdges((from, to) => (turns[from] + turns[to]) / 2);
}

// A lit surface whose creases are shaded. `paint` gives it its colours.
export function solid(points, faces) {
  const geometry = geometryOf({ position: [unpackPoints(points), 3] }, unpack(faces));
  geometry.computeVertexNormals();
  geometry.setAttribute("hollow", new THREE.BufferAttribute(hollowness(geometry), 1));
  geometry.setAttribute(
    "tint",
    new THREE.BufferAttribute(new Uint8Array(geometry.attributes.position.count * 3), 3, true),
  );
  return placed(
    new THREE.Mesh(
      geometry,
      material(
        `
    attribute vec3 tint; attribute float hollow; varying vec3 colour, facing;
    void main() {
      colour = tint * (1. - .3 * smoothstep(0., 1.2, hollow));
      facing = normalMatrix * normal;
      gl_Position = projectionMatrix * modelViewMatrix * vec4(position, 1.);
    }`,
        `
    varying vec3 colour, facing;
    void main() {
      vec3 towards = normalize(gl_FrontFacing ? facing : -facing);
      float light = .38 + .42 * max(dot(towards, vec3(-.36, .48, .8)), 0.) + .27 * max(towards.z, 0.);
      float shine = .1 * pow(max(dot(towards, vec3(-.19, .25, .949)), 0.), 48.);
      gl_FragColor = vec4(colour * light + shine, 1.);
    }`,
      ),
    ),
    points.origin,
  );
}

// `colourAt(vertex)` gives red, green and blue from 0 to 255.
export function paint(surface, colourAt) {
  const tint = surface.geometry.attributes.tint;
  for (let vertex = 0; vertex < tint.count; vertex++) tint.array.set(colourAt(vertex), 3 * vertex);
  tint.needsUpdate = true;
}

// Vertices that a texture's seam has doubled share one normal, so that the seam does not show.
function smoothAcrossSeams(geometry) {
  const { position, normal } = geometry.attributes;
  const sums = new Map();
  const own = Array.from({ length: position.count }, (_, vertex) => {
    const key = position.array.subarray(3 * vertex, 3 * vertex + 3).join();
    if (!sums.has(key)) sums.set(key, vector([0, 0, 0]));
    return sums.get(key).add(vector([0, 0, 0]).fromBufferAttribute(normal, vertex));
  });
  for (const [vertex, sum] of own.entries()) normal.setXYZ(vertex, ...sum);
}

// Skin that faces the viewer has its true colour. It darkens only towards the silhouette, to show the body's shape.
export async function textured({ points, faces, uv, jpeg }) {
  const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${jpeg}` });
  await new Promise((resolve, reject) => Object.assign(image, { onload: resolve, onerror: reject }));
  const picture = Object.assign(new THREE.Texture(image), { flipY: false, needsUpdate: true, anisotropy: 4 });
  const geometry = geometryOf({ position: [unpackPoints(points), 3], uv: [unpackPoints(uv), 2] }, unpack(faces));
  geometry.computeVertexNormals();
  smoothAcrossSeams(geometry);
  return placed(
    new THREE.Mesh(
      geometry,
      material(
        `
    uniform vec2 corner; varying vec2 place; varying float facing;
    void main() {
      place = corner + uv;
      facing = normalize(normalMatrix * normal).z;
      gl_Position = projectionMatrix * modelViewMatrix * vec4(position, 1.);
    }`,
        `
    uniform sampler2D picture; varying vec2 place; varying float facing;
    void main() { gl_FragColor = vec4(texture2D(picture, place, -1.).rgb * (.58 + .42 * smoothstep(0., .95, abs(facing))), 1.); }`,
        { picture, corner: new THREE.Vector2(...uv.origin) },
      ),
    ),
    points.origin,
  );
}

// A line of one width in pixels, drawn a little nearer than it is so that the surface it lies on does not hide it.
export function ribbon(points, colour, widthPx, closed = false) {
  const path = closed ? [...points, points[0]] : points;
  /** @type {Record<string, [number[], number]>} */
  const attributes = { position: [[], 3], along: [[], 3], side: [[], 1] };
  const faces = [];
  path.forEach((point, at) => {
    const along = vector(path[Math.min(at + 1, path.length - 1)]).sub(vector(path[Math.max(at - 1, 0)]));
    for (const side of [-1, 1]) {
      attributes.position[0].push(...vector(point).sub(vector(path[0])));
      attributes.along[0].push(...along);
      attributes.side[0].push(side);
    }
    if (at) faces.push(2 * at - 2, 2 * at - 1, 2 * at, 2 * at - 1, 2 * at + 1, 2 * at);
  });
  return placed(
    new THREE.Mesh(
      geometryOf(attributes, new Uint32Array(faces)),
      material(
        `
    uniform float mmPerPx, widthPx; attribute vec3 along; attribute float side;
    void main() {
      vec4 seen = modelViewMatrix * vec4(position, 1.);
      vec2 way = normalize((normalMatrix * along).xy + 1e-9);
      seen.xy += vec2(-way.y, way.x) * side * widthPx * mmPerPx / 2.;
      seen.z += .15 + 1.5 * widthPx * mmPerPx;
      gl_Position = projectionMatrix * seen;
    }`,
        "uniform vec3 colour; void main() { gl_FragColor = vec4(colour, 1.); }",
        { colour: colourOf(colour), widthPx },
      ),
    ),
    path[0],
  );
}

// Hollow signs that stay clear of what they mark at any zoom. Each of `marks` has a `point`, a `normal` and a `size`.
export function markers(marks, { colour, shape, leastPx, strokePx }) {
  const origin = marks[0].point;
  const position = marks.flatMap(({ point }) => [...vector(point).sub(vector(origin))]);
  const outline = { circle: "length(p)", square: "1.12 * max(p.x, p.y)", diamond: ".8 * (p.x + p.y)" }[shape];
  const attributes = {
    position: [position, 3],
    normal: [marks.flatMap(({ normal }) => normal), 3],
    size: [marks.map(({ size }) => size), 1],
  };
  return placed(
    new THREE.Points(
      geometryOf(attributes),
      material(
        `
    uniform float mmPerPx, density, leastPx; attribute float size; varying float radius, side;
    void main() {
      radius = clamp((.75 * size + 1.2) / mmPerPx, leastPx, 150.);
      side = 2.5 * radius + 8.;
      vec4 seen = modelViewMatrix * vec4(position, 1.);
      seen.z += 3. + 2. * radius * mmPerPx;
      gl_Position = (normalMatrix * normal).z < -.1 ? vec4(2., 2., 2., 1.) : projectionMatrix * seen;
      gl_PointSize = side * density;
    }`,
        `
    uniform vec3 colour; uniform float strokePx; varying float radius, side;
    void main() {
      vec2 p = abs(gl_PointCoord - .5) * side;
      float off = abs(${outline} - radius) - strokePx / 2.;
      gl_FragColor = vec4(mix(colour, vec3(.08), smoothstep(-.4, .6, off)), 1. - smoothstep(0., .7 * strokePx, off));
    }`,
        { colour: colourOf(colour), leastPx, strokePx },
        { transparent: true, depthWrite: false },
      ),
    ),
    origin,
  );
}
