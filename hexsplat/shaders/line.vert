// One instance is one segment, drawn as a rectangle on the screen. A segment of no length is a dot.

uniform vec2 size;        // of the picture, in pixels
uniform float thickness;  // pixels for each unit of width

in vec3 start;
in vec3 end;
in vec4 tint;
in float width;

noperspective out vec2 place;  // pixels along the segment from its start, and sideways
noperspective out float nearness;
flat out vec2 extent;          // its length and half its width
flat out vec4 paint;

void main() {
    vec4 a = project(start), b = project(end);
    float near = 2e-3 * max(distance(start, eye), distance(end, eye));
    if (max(a.w, b.w) <= near) {
        gl_Position = vec4(0.0);
        return;
    }
    if (a.w < near) a = mix(a, b, (near - a.w) / (b.w - a.w));
    if (b.w < near) b = mix(b, a, (near - b.w) / (a.w - b.w));

    vec2 from = 0.5 * size * a.xy / a.w, to = 0.5 * size * b.xy / b.w;
    extent = vec2(distance(from, to), 0.5 * width * thickness);
    vec2 along = extent.x > 1e-3 ? (to - from) / extent.x : vec2(1.0, 0.0);
    float margin = extent.y + 1.0;
    bool last = gl_VertexID > 1;
    place = vec2(last ? extent.x + margin : -margin, (gl_VertexID & 1) == 1 ? margin : -margin);
    nearness = 1.0 / (last ? b.w : a.w);
    paint = tint;
    gl_Position = vec4((from + place.x * along + place.y * vec2(-along.y, along.x)) / (0.5 * size), 0.0, 1.0);
}
