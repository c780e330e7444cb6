// A view of a scan or a photograph. It has no perspective, so that its scale bar holds everywhere, and is drawn only
// when something has changed. One WebGL context serves all views; each copies from it to a plain canvas, which prints.

import { complain, leaveField, make } from "shared/dom.js";
import { drawing, vector } from "shared/shapes.js";
import { THREE } from "shared/three.js";

const CLICK_PX = 4; // a press that moves less than this is a click
const RADIANS_PER_PX = 0.007;
const FINEST_MM_PER_PX = 0.002;
const STEP_PX = 10; // of an arrow key
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const STEERING = "Arrows move; Shift turns; + and − zoom; Space clicks at the cross; Esc leaves.";
const FILL = 0.9; // of the view, by what is shown whole
export const AXES = [vector([1, 0, 0]), vector([0, 1, 0]), vector([0, 0, 1])];
let renderer;

/** @typedef {{point: number[], vertex: number}} Hit */

// The rotation of a camera that is `back` from what it looks at, with `up` as near to the top as it can be.
export const facing = (back, up) =>
  new THREE.Quaternion().setFromRotationMatrix(new THREE.Matrix4().lookAt(back, vector([0, 0, 0]), up));

// A caption in a rounded box, which reads on the dark screen and on paper.
export function pill(context, text, x, y, fill = "#ffffffe6", ink = "#1c2430") {
  const width = context.measureText(text).width + 12;
  context.fillStyle = fill;
  context.beginPath();
  context.roundRect(x - width / 2, y - 10, width, 20, 10);
  context.fill();
  context.fillStyle = ink;
  context.fillText(text, x, y + 1);
}

export class View {
  surfaces = []; // what is fitted and clicked on
  marks = []; // lines and markers
  target = vector([0, 0, 0]);
  rotation = new THREE.Quaternion();
  mmPerPx = 1;
  home = new THREE.Quaternion();
  /** @type {{width: number, height: number} | null} In place of its element's, for a view that is not on the screen. */
  size = null;
  density = 0; // pixels of the picture for each of its own; 0 for the screen's
  flat = false; // a photograph, which is moved and never turned
  scaled = true; // whether its millimetres are real ones
  upright = null; // an axis to turn about, as on a turntable
  /** @type {(hit: Hit | undefined) => unknown} */
  onClick = () => {};
  /** @type {(x: number, y: number) => unknown} */
  onHover = () => {};
  /** @type {(x: number, y: number) => {move: Function, drop: Function} | null} Takes a drag over. */
  onGrab = () => null;
  onMove = () => {};
  showWhole = () => this.fit();
  /** @type {(context: CanvasRenderingContext2D) => unknown} */
  onOverlay = () => {};
  #pointers = new Map();
  #press = null;
  #fitted = null; // what it was fitted to, until it is moved, to fit it again when its size changes
  #picture = document.createElement("canvas");
  #stale = true;
  #frame = 0;
  #reach = 1;

  constructor(element, label) {
    this.element = element;
    this.canvas = make("canvas", { role: "application", ariaLabel: label, tabIndex: 0 });
    const button = (text, title, onclick) => make("button", { title, ariaLabel: title, onclick }, text);
    element.prepend(
      this.canvas,
      make("div", { className: "steering" }, STEERING),
      make(
        "div",
        { className: "zoom" },
        button("−", "Zoom out", () => this.#zoom(1.6)),
        button("+", "Zoom in", () => this.#zoom(1 / 1.6)),
        button("Fit", "Fit", () => {
          this.showWhole();
          this.onMove();
        }),
      ),
    );
    this.canvas.onpointerdown = (event) => this.#down(event);
    this.canvas.onpointermove = (event) => this.#move(event);
    this.canvas.onpointerup = this.canvas.onpointercancel = (event) => this.#up(event);
    this.canvas.onkeydown = (event) => this.#steer(event);
    this.canvas.onfocus = this.canvas.onblur = () => this.redrawOverlay();
    this.canvas.onmousedown = (event) => {
      event.preventDefault(); // with the focus, the view would take the arrow keys from the page
      leaveField();
    };
    this.canvas.oncontextmenu = (event) => event.preventDefault();
    this.canvas.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
        this.#zoom(Math.exp(pixels * (event.ctrlKey ? 0.01 : 0.002)), event.offsetX, event.offsetY);
      },
      { passive: false },
    );
    new ResizeObserver(() => (this.#fitted ? this.fit(this.rotation, this.#fitted.points) : this.redraw())).observe(
      element,
    );
  }

  get width() {
    return this.size?.width ?? (this.element.clientWidth || 1);
  }
  get height() {
    return this.size?.height ?? (this.element.clientHeight || 1);
  }
  get #density() {
    return this.density || devicePixelRatio;
  }
  // To the right, to the top, and towards the viewer.
  get axes() {
    return AXES.map((axis) => axis.clone().applyQuaternion(this.rotation));
  }

  setMarks(marks) {
    const old = this.marks;
    this.marks = marks;
    this.redraw();
    // Only after the next drawing, or three.js would compile their shaders again.
    requestAnimationFrame(() =>
      old.forEach((mark) => {
        mark.geometry.dispose();
        mark.material.dispose();
      }),
    );
  }

  // Show all of the surfaces, or of some `points`, from the opening side or from another.
  fit(rotation = this.home, points = null) {
    const inverse = rotation.clone().invert();
    const box = new THREE.Box3();
    const point = vector([0, 0, 0]);
    for (const { geometry, position } of this.surfaces) {
      for (const vertex of geometry.index.array) {
        box.expandByPoint(
          point.fromBufferAttribute(geometry.attributes.position, vertex).add(position).applyQuaternion(inverse),
        );
      }
    }
    if (box.isEmpty()) return;
    this.#reach = 2 * box.getSize(point).length();
    if (points) box.setFromPoints(points.map((own) => vector(own).applyQuaternion(inverse)));
    const { x, y } = box.getSize(point);
    this.look(
      box.getCenter(point).applyQuaternion(rotation),
      rotation,
      Math.max(x / this.width, y / this.height) / FILL,
    );
    this.#fitted = { points };
  }

  look(target, rotation, mmPerPx) {
    this.target = target.clone();
    this.rotation = rotation.clone().normalize();
    this.mmPerPx = mmPerPx;
    this.#fitted = null;
    this.redraw();
  }

  // Where a point is, in pixels from the top left.
  /** @type {(point: number[]) => [number, number]} */
  project(point) {
    const { x, y } = vector(point).sub(this.target).applyQuaternion(this.rotation.clone().invert());
    return [this.width / 2 + x / this.mmPerPx, this.height / 2 - y / this.mmPerPx];
  }

  // The surface under a pixel, if any: its `point`, and the nearest `vertex`.
  pick(x = this.width / 2, y = this.height / 2) {
    const back = this.axes[2];
    const start = this.#offset(x, y).add(this.target).addScaledVector(back, this.#reach);
    const [hit] = new THREE.Raycaster(start, back.negate()).intersectObjects(this.surfaces, false);
    if (!hit) return undefined;
    const weights = hit.barycoord.toArray();
    return {
      point: hit.point.toArray(),
      vertex: [hit.face.a, hit.face.b, hit.face.c][weights.indexOf(Math.max(...weights))],
    };
  }

  // A picture of the whole from another side, drawn at once, as printing needs it.
  snapshot(rotation) {
    const { target, mmPerPx, rotation: before } = this;
    const fitted = this.#fitted;
    this.fit(rotation);
    this.drawNow();
    const copy = make("canvas", { width: this.canvas.width, height: this.canvas.height });
    copy.getContext("2d").drawImage(this.canvas, 0, 0);
    this.look(target, before, mmPerPx);
    this.#fitted = fitted;
    this.drawNow();
    return copy;
  }

  drawNow() {
    this.#render();
    this.#compose();
  }

  redraw() {
    this.#stale = true;
    this.redrawOverlay();
  }

  redrawOverlay() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.#stale) this.#render();
      this.#compose();
    });
  }

  #offset(x, y) {
    return vector([x - this.width / 2, this.height / 2 - y, 0])
      .multiplyScalar(this.mmPerPx)
      .applyQuaternion(this.rotation);
  }

  #render() {
    this.#stale = false;
    try {
      renderer ??= new THREE.WebGLRenderer({ antialias: true, alpha: true });
    } catch {
      complain("this browser has no WebGL, so it cannot draw the scan; turn on its graphics acceleration");
      return;
    }
    const [width, height] = [this.width, this.height].map((side) => Math.round(side * this.#density));
    if (renderer.domElement.width !== width || renderer.domElement.height !== height)
      renderer.setSize(width, height, false);
    const [across, high] = [this.width, this.height].map((side) => (side * this.mmPerPx) / 2);
    const camera = new THREE.OrthographicCamera(-across, across, high, -high, -this.#reach, this.#reach);
    camera.position.copy(this.target);
    camera.quaternion.copy(this.rotation);
    drawing.mmPerPx.value = this.mmPerPx;
    drawing.density.value = this.#density;
    const world = new THREE.Scene();
    for (const object of [...this.surfaces, ...this.marks]) world.add(object);
    renderer.render(world, camera);
    Object.assign(this.#picture, { width, height }).getContext("2d").drawImage(renderer.domElement, 0, 0);
  }

  #compose() {
    const context = Object.assign(this.canvas, { width: this.#picture.width, height: this.#picture.height }).getContext(
      "2d",
    );
    context.drawImage(this.#picture, 0, 0);
    context.scale(this.#density, this.#density);
    Object.assign(context, {
      font: "600 12px system-ui, sans-serif",
      textAlign: "center",
      textBaseline: "middle",
      lineJoin: "round",
    });
    this.onOverlay(context);
    if (this.scaled && this.surfaces.length) this.#scaleBar(context);
    if (document.activeElement === this.canvas) this.#cross(context);
  }

  /** @param {CanvasRenderingContext2D} context */
  #cross(context) {
    context.beginPath();
    for (const [across, down] of Object.values(ARROWS)) {
      context.moveTo(this.width / 2 + 4 * across, this.height / 2 + 4 * down);
      context.lineTo(this.width / 2 + 14 * across, this.height / 2 + 14 * down);
    }
    Object.assign(context, { strokeStyle: "#1c2430", lineWidth: 4 }).stroke();
    Object.assign(context, { strokeStyle: "#ffd23f", lineWidth: 2 }).stroke();
  }

  /** @param {KeyboardEvent} event */
  #steer(event) {
    const { key, shiftKey, repeat } = event;
    const zoom = { "+": 1 / 1.25, "=": 1 / 1.25, "-": 1.25 }[key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(zoom || key in ARROWS || key === " ")) return;
    event.preventDefault();
    if (zoom) return this.#zoom(zoom);
    if (key === " ") return repeat || this.onClick(this.pick());
    const [dx, dy] = ARROWS[key].map((way) => way * STEP_PX);
    this.#press = { pivoted: false };
    if (shiftKey && !this.flat) this.#turn(-dx, -dy);
    else this.target.add(this.#offset(0, 0)).sub(this.#offset(dx, dy));
    this.#moved();
  }

  #scaleBar(context) {
    const most = 100 * this.mmPerPx;
    const mm = [5, 2, 1].map((step) => step * 10 ** Math.floor(Math.log10(most))).find((length) => length <= most);
    const width = mm / this.mmPerPx;
    context.fillStyle = "#1c2430";
    context.fillRect(13, this.height - 17, width + 2, 5);
    context.fillStyle = "#fff";
    context.fillRect(14, this.height - 16, width, 3);
    pill(context, `${Number(mm.toPrecision(1))} mm`, 14 + width / 2, this.height - 31);
  }

  #moved() {
    this.#fitted = null;
    this.redraw();
    this.onMove();
  }

  #zoom(factor, x = this.width / 2, y = this.height / 2) {
    const before = this.#offset(x, y);
    this.mmPerPx = THREE.MathUtils.clamp(this.mmPerPx * factor, FINEST_MM_PER_PX, this.#reach / 200);
    this.target.add(before.sub(this.#offset(x, y)));
    this.#moved();
  }

  #turn(dx, dy) {
    const [right, up] = this.axes;
    const about = (axis, pixels) => new THREE.Quaternion().setFromAxisAngle(axis, -pixels * RADIANS_PER_PX);
    const close = this.mmPerPx * this.height < this.#reach / 8;
    if (close && !this.#press.pivoted) this.target = vector(this.pick()?.point ?? this.target); // turn about what is seen
    this.#press.pivoted = true;
    this.rotation
      .premultiply(about(right, dy))
      .premultiply(about((!close && this.upright) || up, dx))
      .normalize();
  }

  #down(event) {
    const { offsetX: x, offsetY: y } = event;
    this.canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, [x, y]);
    const pinching = this.#pointers.size > 1;
    const pans = this.flat || pinching || event.shiftKey || event.button !== 0;
    this.#press = { x, y, pans, dragged: pinching, grabbed: pans ? null : this.onGrab(x, y) };
  }

  #move({ pointerId, offsetX: x, offsetY: y }) {
    const press = this.#press;
    if (!this.#pointers.has(pointerId)) return this.onHover(x, y);
    press.dragged ||= Math.hypot(x - press.x, y - press.y) > CLICK_PX;
    if (!press.dragged) return;
    if (press.grabbed) return press.grabbed.move(x, y);
    const [lastX, lastY] = this.#pointers.get(pointerId);
    this.#pointers.set(pointerId, [x, y]);
    const other = [...this.#pointers].find(([id]) => id !== pointerId)?.[1];
    if (other)
      return this.#zoom(
        Math.hypot(lastX - other[0], lastY - other[1]) / Math.hypot(x - other[0], y - other[1]),
        ...other,
      );
    if (press.pans) this.target.add(this.#offset(lastX, lastY)).sub(this.#offset(x, y));
    else this.#turn(x - lastX, y - lastY);
    this.#moved();
  }

  #up({ pointerId, offsetX: x, offsetY: y, button, type }) {
    if (!this.#pointers.delete(pointerId) || type === "pointercancel") return;
    if (this.#press.dragged) this.#press.grabbed?.drop(x, y);
    else if (button === 0) this.onClick(this.pick(x, y));
  }
}
