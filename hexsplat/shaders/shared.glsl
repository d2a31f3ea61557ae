#version 330 core
// Put before every other shader. Cameras are OpenCV's, and the picture's top row is OpenGL's bottom one.

uniform mat3 camera_from_world;
uniform vec3 eye;
uniform vec4 lens;        // fx, fy, cx, cy in widths and heights of the picture
uniform sampler2D scene;  // depth and alpha of what the engine drew

// Clip coordinates, whose w is the depth.
vec4 project(vec3 point) {
    vec3 local = camera_from_world * (point - eye);
    return vec4(2.0 * (lens.xy * local.xy + lens.zw * local.z) - local.z, local.z - 2e-4 * length(local), local.z);
}

// How much of something at this depth shows through the scene.
float showing(vec2 pixel, float depth) {
    vec2 drawn = texelFetch(scene, ivec2(pixel), 0).xy;
    return 1.0 - drawn.y * smoothstep(1.0, 1.02, depth / max(drawn.x, 1e-20));
}
