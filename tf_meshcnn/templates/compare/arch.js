// A jaw's visits as surfaces. Between two visits, the later one's surface is shown on its way from the earlier.

import { scene } from "shared/page.js";
import { paint, ribbon, solid, unpack, unpackPoints, vector } from "shared/shapes.js";
import { facing } from "shared/viewer.js";

const GUM = [226, 170, 168];
const IVORY = [242, 234, 214];
const CHOSEN = [205, 232, 200];
const WEAR = { faint: [255, 210, 74], full: [210, 30, 30], fullMm: 0.5 };
const GAIN = { faint: [165, 215, 255], full: [20, 90, 200], fullMm: 1 };
const made = new Map();

function tint(depthMm) {
  const { faint, full, fullMm } = depthMm < 0 ? WEAR : GAIN;
  const share = Math.min(1, Math.abs(depthMm) / fullMm);
  return faint.map((channel, at) => channel + share * (full[at] - channel));
}

function unpacked(visit) {
  if (!made.has(visit)) {
    const surface = solid(visit.points, visit.faces);
    made.set(visit, {
      surface,
      places: Float32Array.from(surface.geometry.attributes.position.array),
      back: visit.back && unpackPoints(visit.back).map((step, at) => step + visit.back.origin[at % 3]),
      numbers: unpack(visit.numbers),
      depths: visit.depths && unpack(visit.depths),
    });
  }
  return made.get(visit);
}

/** The number that a visit's own scan gives to a vertex. */
export const numberAt = (visit, vertex) => unpacked(visit).numbers[vertex];

/**
 * @param {any} visit
 * @param {number} share Of the way from the previous visit, from 0 to 1.
 * @param {number | undefined} chosen A tooth to pick out, by the number that this visit's scan gives it.
 */
export function surfaceOf(visit, share, chosen) {
  const own = unpacked(visit);
  const { position } = own.surface.geometry.attributes;
  if (own.back) {
    for (let at = 0; at < own.places.length; at++) position.array[at] = own.places[at] + (1 - share) * own.back[at];
    position.needsUpdate = true;
  }
  if (!own.painted || own.painted.chosen !== chosen) {
    own.painted = { chosen };
    paint(own.surface, (vertex) => {
      const depthMm = own.depths ? (own.depths[vertex] - scene.level) * scene.step_mm : 0;
      const number = own.numbers[vertex];
      return depthMm ? tint(depthMm) : !number ? GUM : number === chosen ? CHOSEN : IVORY;
    });
  }
  return own.surface;
}

export const marginsOf = (visit) =>
  visit.teeth
    .flatMap((tooth) => tooth.receded)
    .flatMap(({ before, after }) => [ribbon(before, "#1c2430", 1.5), ribbon(after, "#9b1fe8", 4)]);

/** From above the cusps, as on a chart, or from a side with the teeth as they stand in the mouth. */
export function sideView(jaw, side) {
  const sign = jaw.name === "upper" ? -1 : 1;
  if (side === "Occlusal") return facing(vector([0, 0, 1]), vector([0, -sign, 0]));
  const back = { Oblique: [0, 1, 0.7], Front: [0, 1, 0.15], Right: [sign, 0.3, 0.15], Left: [-sign, 0.3, 0.15] }[side];
  return facing(vector(back), vector([0, 0, sign]));
}
