// Where the teeth's numbers go in a view, so that none is drawn on another tooth.

import { vector } from "shared/shapes.js";

const FROM_ABOVE = 0.5; // the cosine from the cusps' direction within which every crown shows
const FACING = 0.35; // and that within which a crown's facial side does
const OUTWARDS = 0.6; // of the way from a crown's centre to its facial point, which can lie on its very edge

// Whether another crown, taken as a ball, lies between a tooth's facial point and the eye.
function isHidden(tooth, teeth, back) {
  return teeth.some((other) => {
    const offset = vector(other.centre).sub(vector(tooth.facial_point));
    const ahead = offset.dot(back);
    const radius = Math.min(other.mesiodistal_mm, other.buccolingual_mm) / 2;
    return other !== tooth && ahead > 0 && offset.addScaledVector(back, -ahead).length() < radius;
  });
}

// `back` points at the eye. The chosen tooth always has its number.
export function numberPlaces(teeth, back, cusps, chosen) {
  if (Math.abs(back.dot(cusps)) >= FROM_ABOVE) return teeth.map((tooth) => ({ tooth, point: tooth.centre }));
  return teeth
    .filter((tooth) => tooth === chosen || (back.dot(vector(tooth.facial)) > FACING && !isHidden(tooth, teeth, back)))
    .map((tooth) => ({ tooth, point: vector(tooth.centre).lerp(vector(tooth.facial_point), OUTWARDS).toArray() }));
}
