noperspective in vec2 place;
noperspective in float nearness;
flat in vec2 extent;
flat in vec4 paint;

out vec4 colour;

void main() {
    float away = length(vec2(place.x - clamp(place.x, 0.0, extent.x), place.y));
    colour = vec4(paint.rgb, paint.a * clamp(extent.y + 0.5 - away, 0.0, 1.0) * showing(gl_FragCoord.xy, 1.0 / nearness));
}
