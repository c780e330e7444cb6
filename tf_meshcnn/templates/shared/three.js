// three.js, which review.html takes out of k3d's script.
/** @type {typeof import("three")} */
export const THREE = globalThis.THREE;
