// Moving the splats, in Spark's shader. Each kind of motion is the GLSL that changes `splat`, and the columns that it reads.
import { dyno } from "@sparkjsdev/spark";
import { DataTexture, FloatType, RGBAFormat } from "three";
import { Y0 } from "./decode.js";

const WIDTH = 2048;
const CHANNELS = 12; // of a deformation, without its pivot

const KINDS = {
  lives: {
    columns: ["velocities", "births", "log_durations"],
    glsl: `
      float age = time - OWN(0).w;
      float share = age * exp(-OWN(1).x);
      splat.center += age * OWN(0).xyz;
      splat.rgba.a *= exp(-0.5 * share * share * share * share);`,
  },
  spacetime: {
    columns: ["polynomials"],
    glsl: `
      vec4 a = OWN(0), b = OWN(1), c = OWN(2), d = OWN(3);
      float age = time - a.x;
      float share = age * exp(-a.y);
      splat.center += age * (vec3(a.zw, b.x) + age * (b.yzw + age * c.xyz));
      splat.quaternion = normalize(quatQuat(vec4(age * d.xyz, 1.0 + age * c.w), splat.quaternion));
      splat.rgba.a *= exp(-share * share);`,
  },
  keyframes: {
    columns: ["links", "weights"],
    glsl: `
      vec4 weights = OWN(1) / max(dot(OWN(1), vec4(1.0)), 1e-9);
      vec4 a = vec4(0.0), b = a, c = a, pivot = a;
      for (int k = 0; k < 4; k++) {
        int node = 4 * int(OWN(0)[k] + 0.5);
        a += weights[k] * texel(nodes, node);
        b += weights[k] * texel(nodes, node + 1);
        c += weights[k] * texel(nodes, node + 2);
        pivot += weights[k] * texel(nodes, node + 3);
      }
      vec4 turn = normalize(vec4(b.xyz, 1.0 + a.w));
      splat.center = pivot.xyz + a.xyz + quatVec(turn, splat.center - pivot.xyz);
      splat.quaternion = quatQuat(turn, splat.quaternion);
      splat.scales *= exp(b.w);
      splat.rgba.a /= splat.rgba.a + (1.0 - splat.rgba.a) * exp(-c.x);
      splat.rgba.rgb += ${Y0} * c.yzw;`,
  },
};

/** The columns side by side, in as many texels a row as they need. */
function textureOf(columns) {
  const stride = 4 * Math.ceil(columns.length / 4);
  const height = Math.ceil((columns[0].length * stride) / 4 / WIDTH) || 1;
  const data = new Float32Array(4 * WIDTH * height);
  columns.forEach((column, k) => column.forEach((value, row) => (data[row * stride + k] = value)));
  return Object.assign(new DataTexture(data, WIDTH, height, RGBAFormat, FloatType), { needsUpdate: true });
}

/** Gives a texture of the nodes' deformations, and the function that sets it to a time. */
function nodesOf(array) {
  const [pivots, curves, amounts, units] = ["nodes", "curves", "amounts", "units"].map(array);
  const count = pivots[0].length;
  const texture = textureOf([...Array(CHANNELS).fill(new Float32Array(count)), ...pivots]);
  const data = texture.image.data;

  function setTime(time) {
    const last = curves[0].length - 1;
    const before = Math.floor(time * last);
    const share = time * last - before;
    const factors = curves.map((curve) => (1 - share) * curve[before] + share * curve[Math.min(before + 1, last)]);
    for (let channel = 0; channel < CHANNELS; channel++) {
      const sums = new Float32Array(count);
      factors.forEach((factor, k) => {
        const column = amounts[CHANNELS * k + channel];
        for (let node = 0; node < count; node++) sums[node] += factor * column[node];
      });
      sums.forEach((sum, node) => (data[16 * node + channel] = sum * units[channel][0]));
    }
    texture.needsUpdate = true;
  }
  return [texture, setTime];
}

/** Makes the splats follow the file's motion, and gives the function that sets their time. */
export function animate(splats, { meta, array }) {
  if (!meta.motion) return () => {};
  const { columns, glsl } = KINDS[meta.motion];
  const own = columns.flatMap(array);
  const ownTexture = textureOf(own);
  const [nodes, setNodes] = meta.motion === "keyframes" ? nodesOf(array) : [ownTexture, () => {}];
  const uniforms = { time: dyno.dynoFloat(0), own: dyno.dynoSampler2D(ownTexture), nodes: dyno.dynoSampler2D(nodes) };
  const source = `
    vec4 texel(sampler2D table, int k) { return texelFetch(table, ivec2(k % ${WIDTH}, k / ${WIDTH}), 0); }
    #define OWN(k) texel(own, ${Math.ceil(own.length / 4)} * splat.index + k)
    Gsplat moved(Gsplat splat, float time, sampler2D own, sampler2D nodes) {${glsl}
      if (splat.rgba.a < 1.0 / 255.0) splat.flags = 0u;
      return splat;
    }`;
  const moved = (gsplat) =>
    new dyno.Dyno({
      inTypes: { gsplat: dyno.Gsplat, time: "float", own: "sampler2D", nodes: "sampler2D" },
      outTypes: { gsplat: dyno.Gsplat },
      inputs: { gsplat, ...uniforms },
      globals: () => [dyno.defineGsplat, source],
      statements: ({ inputs, outputs }) => [`${outputs.gsplat} = moved(${inputs.gsplat}, ${inputs.time}, ${inputs.own}, ${inputs.nodes});`],
    }).outputs.gsplat;

  // Harmonics are of the direction to where a splat has gone, so the eye is taken back by as much.
  const atRest = splats.fetchSplat.bind(splats);
  const centre = (gsplat) => dyno.splitGsplat(gsplat).outputs.center;
  splats.fetchSplat = ({ index, viewOrigin }) => {
    const rest = atRest({ index });
    return moved(atRest({ index, viewOrigin: dyno.sub(viewOrigin, dyno.sub(centre(moved(rest)), centre(rest))) }));
  };
  return (time) => {
    uniforms.time.value = time;
    setNodes(time);
  };
}
