// One instance is one face of a cell of the emptiness mask.

uniform vec3 low;
uniform vec3 cell_size;

in vec3 cell;
in float axis;
in float side;

out vec2 corner;
flat out float light;

void main() {
    mat3 axes = mat3(1.0);
    int a = int(axis);
    corner = vec2(gl_VertexID & 1, gl_VertexID >> 1);
    vec3 point = low + cell_size * (cell + side * axes[a] + corner.x * axes[(a + 1) % 3] + corner.y * axes[(a + 2) % 3]);
    float facing = (2.0 * side - 1.0) * normalize(eye - point)[a];
    light = 0.55 + 0.45 * facing;
    gl_Position = facing > 0.0 ? project(point) : vec4(0.0);  // a face turned away collapses
}
