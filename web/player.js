// The page: Spark draws the splats, and three.js orbits them. hexsplat/assets/page/page.html has the elements.
import { SparkRenderer, SplatMesh } from "@sparkjsdev/spark";
import { MathUtils, PerspectiveCamera, Scene, SRGBColorSpace, Color, WebGLRenderer } from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";
import { splatsOf, unpack } from "./decode.js";
import { animate } from "./motion.js";

const [DILATION, TRAINING_BLUR, SMALLEST_BLUR] = [0.3, 0.2, 0.06]; // as in hexsplat/core/antialiasing.py
const element = (id) => document.getElementById(id);

function setBlur(spark, { antialiased, staging }, focal) {
  const trained = SMALLEST_BLUR + (TRAINING_BLUR - SMALLEST_BLUR) * Math.min(focal / staging.focal, 1) ** 2;
  spark.preBlurAmount = antialiased ? 0 : DILATION;
  spark.blurAmount = antialiased ? (staging.focal ? trained : DILATION) : 0;
}

/** Gives the function that tells the time. */
function timeline(seconds) {
  const [button, slider] = [element("play"), element("time")];
  let started = null; // when time was 0, while it plays
  const setPlaying = (playing) => {
    started = playing ? performance.now() - 1000 * seconds * slider.valueAsNumber : null;
    button.textContent = playing ? "Pause" : "Play";
  };
  button.onclick = () => setPlaying(started === null);
  slider.oninput = () => setPlaying(false);
  onkeydown = (event) => event.key === " " && event.target !== button && button.click();
  element("timeline").hidden = !seconds;
  setPlaying(seconds > 0 && !matchMedia("(prefers-reduced-motion)").matches);
  return () => {
    if (started !== null) slider.value = ((performance.now() - started) / 1000 / seconds) % 1;
    element("clock").textContent = `${(seconds * slider.valueAsNumber).toFixed(1)} s`;
    return slider.valueAsNumber;
  };
}

export async function play(bytes) {
  const file = unpack(bytes);
  const { extent, background, seconds } = file.meta.staging;
  const renderer = new WebGLRenderer({ canvas: element("view") });
  const scene = Object.assign(new Scene(), { background: new Color().setRGB(...background, SRGBColorSpace) });
  const options = { autoUpdate: false, accumExtSplats: true, sortRadial: false, enableLod: false };
  const spark = new SparkRenderer({ renderer, ...options, maxStdDev: 3.33, minAlpha: 1 / 255, maxPixelRadius: 4096, clipXY: 4 });
  const splats = splatsOf(file);
  const setTime = animate(splats, file);
  const mesh = new SplatMesh({ extSplats: splats, editable: false, raycastable: false });
  await mesh.initialized;
  scene.add(spark, mesh);

  const camera = new PerspectiveCamera(MathUtils.radToDeg(extent.fov), 1, 1, 1e4 * extent.scale);
  camera.up.fromArray(extent.up);
  camera.position.fromArray(extent.eye);
  const controls = new OrbitControls(camera, renderer.domElement);
  controls.target.fromArray(extent.focus);
  controls.update();
  controls.saveState();
  let shown = null; // the time on the screen, unless the view has changed
  const outdate = () => (shown = null);
  controls.addEventListener("change", outdate);
  onresize = outdate;
  ondblclick = (event) => event.target === renderer.domElement && controls.reset();

  const now = timeline(file.meta.motion ? seconds : 0);
  for (;;) {
    await new Promise(requestAnimationFrame);
    const time = now();
    if (time === shown) continue;
    shown = time;
    const [width, height] = [innerWidth, innerHeight].map((side) => Math.round(side * Math.min(devicePixelRatio, 2)));
    camera.aspect = width / height;
    camera.near = Math.min(extent.closest, Math.max(0.3 * controls.getDistance(), 0.01 * extent.scale));
    camera.updateProjectionMatrix();
    setBlur(spark, file.meta, height / 2 / Math.tan(extent.fov / 2));
    setTime(time);
    mesh.needsUpdate = true;
    await spark.update({ scene, camera });
    if (width !== renderer.domElement.width || height !== renderer.domElement.height) renderer.setSize(width, height, false);
    renderer.render(scene, camera);
    element("notice").hidden = true;
    renderer.domElement.dataset.time = time;
  }
}
