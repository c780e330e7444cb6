// The views of one or two visits, and how one follows the other to the same skin.

import { pictureAt, visitInFull } from "lesions.js";
import { SIGNS } from "portraits.js";
import { scene } from "shared/page.js";
import { markers, paint, solid, textured, vector } from "shared/shapes.js";
import { THREE } from "shared/three.js";
import { distance, least } from "shared/values.js";
import { facing, pill, View } from "shared/viewer.js";

const PLAIN_SKIN = [214, 196, 182];
const CLOSE_UP_MM = 60; // across a view of one lesion
const REACH_PX = 12; // of a click on a marker
const DRAWING_WIDTHS = 2.5; // of a lesion, across the view in which its outline is drawn
const LEAST_DRAWING_MM = 15;
const COVERED_UNDER_PX = 120; // a caption would hide a picture that is less high, such as a close-up
const LETTER_PX = 8.5; // of a caption, at most on average
const NAMED_FROM_PX = 220; // of a picture's width on the screen
/** @type {Map<number, Promise<import("three").Mesh[]>>} */
const loading = new Map();
/** @type {Map<number, import("three").Mesh[]>} By visit, once `loadSurfaces` is done. */
const loadedSurfaces = new Map();

function surfaceOf(part) {
  if (part.jpeg) return textured(part);
  const surface = solid(part.points, part.faces);
  paint(surface, () => PLAIN_SKIN);
  return surface;
}

/** @param {number} visit */
export async function loadSurfaces(visit) {
  if (!loading.has(visit)) loading.set(visit, Promise.all(scene.visits[visit].parts.map(surfaceOf)));
  loadedSurfaces.set(visit, await loading.get(visit));
}

/**
 * Have a view show a visit that has been loaded.
 * @param {View} view
 * @param {number} visit
 */
export function dress(view, visit) {
  const { front, top, flat, whole, scaled } = scene.visits[visit];
  const upright = whole ? vector(top) : null;
  const home = facing(vector(front), vector(top));
  Object.assign(view, { surfaces: loadedSurfaces.get(visit), flat, scaled, upright, home });
}

// The turn and the scale of a lesion's own axes at one visit.
function ownFrame({ axes, normal }) {
  const [first, second] = axes.map(vector);
  return { rotation: facing(vector(normal), second), scale: Math.sqrt(first.cross(second).length()) };
}

export class Pane {
  constructor(element, visit) {
    this.view = new View(element, "The skin with its lesions marked");
    this.visit = visit;
    this.choice = element.querySelector("select");
    this.choice.append(...scene.visits.map((_, index) => new Option(visitInFull(index), index)));
    this.choice.disabled = scene.visits.length < 3;
  }

  async show(visit) {
    this.visit = this.choice.selectedIndex = visit;
    await loadSurfaces(visit);
    if (this.visit !== visit) return;
    dress(this.view, visit);
    this.view.fit();
  }

  // A lesion is marked where it is. One that is new or gone is also marked on the skin that lacks it.
  marked(lesions) {
    return lesions.filter(({ state, sightings }) => {
      const seen = sightings[this.visit];
      return seen.point && (seen.id !== null || (seen.shown && ["new", "vanished", "excised"].includes(state)));
    });
  }

  mark(lesions) {
    this.view.setMarks(
      scene.states.flatMap((name) => {
        const own = this.marked(lesions.filter((lesion) => lesion.state === name));
        const marks = own.map((lesion) => ({ ...lesion.sightings[this.visit], size: lesion.across }));
        return marks.length ? [markers(marks, SIGNS[name])] : [];
      }),
    );
  }

  lesionAt(hit, lesions) {
    const gap = (lesion) => distance(lesion.sightings[this.visit].point, hit.point);
    const nearest = hit && least(this.marked(lesions), gap);
    return nearest && gap(nearest) < Math.max(REACH_PX * this.view.mmPerPx, 0.75 * nearest.across + 2)
      ? nearest
      : undefined;
  }

  // Face a lesion as its portraits show it; `closely`, to draw on it.
  goTo(lesion, closely = false) {
    const seen = lesion.sightings[this.visit];
    const { view } = this;
    if (!seen.point) return view.fit();
    const first = lesion.sightings.find((own) => own.id !== null);
    const rotation = facing(vector(first.normal), vector(scene.visits[lesion.sightings.indexOf(first)].top));
    const side = Math.min(view.width, view.height);
    const drawingMm = Math.max(LEAST_DRAWING_MM, DRAWING_WIDTHS * lesion.across);
    const [lowest, highest] = pictureAt(lesion.sightings.indexOf(first), first.point).bounds;
    const lookingMm = Math.min(Math.max(CLOSE_UP_MM, 5 * lesion.across), distance(lowest, highest));
    const mmPerPx = (closely ? drawingMm : lookingMm) / side;
    if (!seen.axes) return view.look(vector(seen.point), rotation, mmPerPx);
    const [from, to] = [first, seen].map(ownFrame);
    view.look(
      vector(seen.point),
      to.rotation.multiply(from.rotation.invert()).multiply(rotation),
      (mmPerPx * to.scale) / from.scale,
    );
  }

  // Show the skin that another pane shows. Each lesion near its middle says how that skin has moved, turned and grown;
  // the wider the view, the more of them have a say.
  follow(leader, lesions) {
    const { target, rotation, mmPerPx, width } = leader.view;
    const middle = vector(leader.view.pick()?.point ?? target);
    const placed = lesions
      .map(({ sightings }) => [sightings[leader.visit], sightings[this.visit]])
      .filter(([from, to]) => from.axes && to.axes);
    const { capture } = pictureAt(leader.visit, [...middle]);
    const inView = placed.filter(([from]) => from.capture === capture);
    const nearest = least(inView, ([from]) => vector(from.point).distanceTo(middle));
    const anchors = inView.filter(([, to]) => to.capture === nearest[1].capture);
    if (!anchors.length) return;
    const blurMm = 0.15 * width * mmPerPx;
    const shift = vector([0, 0, 0]);
    const turns = new THREE.Vector4(0, 0, 0, 0);
    let scale = 0;
    let total = 0;
    for (const [from, to] of anchors) {
      const weight = (blurMm ** 2 / (blurMm ** 2 + vector(from.point).distanceToSquared(middle))) ** 3;
      const [before, after] = [from, to].map(ownFrame);
      const turn = after.rotation.multiply(before.rotation.invert());
      const growth = after.scale / before.scale;
      const own = new THREE.Vector4().copy(turn);
      turns.addScaledVector(own, own.dot(turns) < 0 ? -weight : weight);
      shift.addScaledVector(
        middle.clone().sub(vector(from.point)).applyQuaternion(turn).multiplyScalar(growth).add(vector(to.point)),
        weight,
      );
      scale += weight * growth;
      total += weight;
    }
    const turn = new THREE.Quaternion(...turns.normalize());
    const behind = target
      .clone()
      .sub(middle)
      .applyQuaternion(turn)
      .multiplyScalar(scale / total);
    this.view.look(shift.divideScalar(total).add(behind), turn.multiply(rotation), (mmPerPx * scale) / total);
  }

  // Where a visit has several pictures: each one's name, and what is the matter with it.
  drawCaptions(context) {
    const { pictures } = scene.visits[this.visit];
    if (pictures.length < 2) return;
    for (const { name, remark, bounds } of pictures) {
      const [[left, top], [right, bottom]] = bounds.map((corner) => this.view.project(corner));
      const words = [Math.abs(right - left) > NAMED_FROM_PX && name, remark.split(":")[0]].filter(Boolean);
      const below = Math.abs(bottom - top) < COVERED_UNDER_PX;
      const [text, middle] = [words.join(": "), (left + right) / 2];
      if (!text || Math.max(left, right) < 0 || Math.min(left, right) > this.view.width) continue;
      const half = (text.length * LETTER_PX) / 2;
      const x = Math.max(half, Math.min(middle, this.view.width - half));
      pill(context, text, x, Math.max(top, bottom) + (below ? 14 : -14));
    }
  }

  // Brackets round the chosen lesion, or round the place where it would be.
  drawChosen(context, lesion) {
    const seen = lesion?.sightings[this.visit];
    if (!lesion) return;
    if (!seen.point) return pill(context, "This visit does not show that skin", this.view.width / 2, 60);
    if (vector(seen.normal).dot(this.view.axes[2]) < 0) return;
    const [x, y] = this.view.project(seen.point);
    const reach = Math.max(12, (0.95 * lesion.across + 2.5) / this.view.mmPerPx);
    context.beginPath();
    for (const [across, down] of [
      [-1, -1],
      [1, -1],
      [1, 1],
      [-1, 1],
    ]) {
      context.moveTo(x + across * 0.6 * reach, y + down * reach);
      context.lineTo(x + across * reach, y + down * reach);
      context.lineTo(x + across * reach, y + down * 0.6 * reach);
    }
    Object.assign(context, { strokeStyle: "#1c2430", lineWidth: 4 }).stroke();
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 2 }).stroke();
    if (seen.id === null) pill(context, "expected here", x, y + reach + 16);
    context.beginPath();
    for (const point of seen.drawn) context.lineTo(...this.view.project(point));
    context.closePath();
    Object.assign(context, { strokeStyle: "#35f0ff", lineWidth: 1.5 }).stroke();
  }
}

export const panes = [...document.querySelectorAll(".view")].map(
  (element, at, all) => new Pane(element, scene.visits.length - all.length + at),
);
export const shownVisits = () => panes.map((pane) => pane.visit);
