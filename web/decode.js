// Reading a .hexsplat file, as docs/formats.md specifies it.
import { ExtSplats, utils } from "@sparkjsdev/spark";
import { Color, Quaternion, Vector3 } from "three";
import { strFromU8, unzipSync } from "three/addons/libs/fflate.module.js";

export const Y0 = 0.28209479177387814;
const [THIRD, HALF, SIXTH] = [3 ** -0.5, 2 ** -0.5, 6 ** -0.5];

/** Gives the file's `meta`, and `array(name)`: a list of its columns. */
export function unpack(bytes) {
  const members = unzipSync(bytes);
  const meta = JSON.parse(strFromU8(members["meta.json"]));

  function array(name) {
    const { shape, bytes: planes, step, delta } = meta.arrays[name];
    const [rows, columns] = shape;
    const data = members[name];
    return Array.from({ length: columns }, (_, column) => {
      const values = new Float32Array(rows);
      let number = 0;
      for (let row = 0; row < rows; row++) {
        let folded = 0;
        for (let plane = planes - 1; plane >= 0; plane--) folded = 256 * folded + data[(plane * columns + column) * rows + row];
        number = (delta ? number : 0) + (folded % 2 ? -(folded + 1) / 2 : folded / 2);
        values[row] = number * step;
      }
      return values;
    });
  }
  return { meta, array };
}

function rgbAt(opponents, first, row) {
  const grey = THIRD * opponents[first][row];
  const red = HALF * opponents[first + 1][row];
  const purple = SIXTH * opponents[first + 2][row];
  return [grey + red + purple, grey - 2 * purple, grey - red + purple];
}

/** The splats at rest. */
export function splatsOf({ meta, array }) {
  const names = ["means", "log_scales", "rotations", "root_opacities", "colours", "harmonics"];
  const [means, logScales, rotations, [roots], colours, harmonics] = names.map(array);
  const splats = new ExtSplats({ maxSplats: meta.count });
  const textures = ["sh1", "sh2", "sh3a", "sh3b"].slice(0, Math.ceil(harmonics.length / 12));
  for (const name of textures) splats.extra[name] = new Uint32Array(4 * meta.count);
  const [mean, scales, axis, quat, colour] = [new Vector3(), new Vector3(), new Vector3(), new Quaternion(), new Color()];
  for (let row = 0; row < meta.count; row++) {
    mean.set(means[0][row], means[1][row], means[2][row]);
    scales.set(Math.exp(logScales[0][row]), Math.exp(logScales[1][row]), Math.exp(logScales[2][row]));
    const angle = Math.PI * axis.set(rotations[0][row], rotations[1][row], rotations[2][row]).length();
    quat.setFromAxisAngle(axis.normalize(), angle);
    colour.fromArray(rgbAt(colours, 0, row).map((each) => 0.5 + Y0 * each));
    splats.pushSplat(mean, scales, quat, Math.min(roots[row] ** 2, 1), colour);
    for (let k = 0; 3 * k < harmonics.length; k++) {
      splats.extra[textures[k >> 2]][4 * row + (k & 3)] = utils.encodeExtRgb(...rgbAt(harmonics, 3 * k, row));
    }
  }
  // Only those that are made from whole arrays get their textures.
  return new ExtSplats({ extArrays: splats.extArrays, numSplats: meta.count, extra: splats.extra });
}
