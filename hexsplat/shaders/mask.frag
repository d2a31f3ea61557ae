// A tinted pane with a line round it.

in vec2 corner;
flat in float light;

out vec4 colour;

void main() {
    vec2 to_edge = min(corner, 1.0 - corner) / fwidth(corner);
    float line = 1.0 - clamp(min(to_edge.x, to_edge.y), 0.0, 1.0);
    colour = vec4(light * vec3(0.1, 0.75, 0.95), mix(0.2, 0.65, line) * showing(gl_FragCoord.xy, 1.0 / gl_FragCoord.w));
}
