"""Draws the synthetic sample images and their masks: `python sample_data/make.py [FOLDER]`.

A colon is a folded tube, ray-traced with the lamp at the camera. An animal is a shaded outline
that wears the texture it lies on. Every random choice is seeded.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import interpolate, ndimage
from skimage import data

ROWS, COLUMNS = 384, 512
Y, X = np.mgrid[:ROWS, :COLUMNS].astype(np.float32)
Picture = tuple[np.ndarray, np.ndarray]
"""RGB from 0 to 1, and a bool mask."""


def noise(rng: np.random.Generator, blur, shape=(ROWS, COLUMNS)) -> np.ndarray:
    """Smooth, with a standard deviation of 1, and seamless when tiled."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), blur, mode="wrap")
    return (field - field.mean()) / field.std()


def mix(under, over, amount: np.ndarray) -> np.ndarray:
    return under + (np.asarray(over) - under) * amount.clip(0, 1)[..., None]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=0)


@dataclass(frozen=True)
class Polyp:
    row: int
    column: int
    radius: int
    sunk: float = 0.0
    """How much of its radius lies inside the wall: near 1, it is flat."""
    redness: float = 1.0
    """At 0 it has the colour of the wall."""


@dataclass(frozen=True)
class Colon:
    seed: int
    lumen: tuple[int, int]
    """The (row, column) that the tube runs towards."""
    polyps: tuple[Polyp, ...] = ()
    mucosa: tuple[float, float, float] = (0.88, 0.53, 0.42)

    def draw(self) -> Picture:
        rng = np.random.default_rng(self.seed)
        volume = noise(rng, 2, (64, 64, 64))
        phases = rng.uniform(0, 2 * np.pi, 4).astype(np.float32)
        focal = 300
        rays = unit(np.stack([Y - ROWS / 2, X - COLUMNS / 2, np.full_like(X, focal)]))
        aim = rays[:2, *self.lumen] / rays[2, *self.lumen]

        def grain(points, scale):
            return ndimage.map_coordinates(volume, points * scale % 64, order=1, mode="grid-wrap")

        def wall(points):
            y, x, z = points
            bend = z * (0.55 + 0.13 * z)
            y, x = y - aim[0] * bend, x - aim[1] * bend
            angle = np.arctan2(y, x)
            along = 3.3 * z + 0.7 * np.sin(angle + phases[0]) + 0.35 * np.sin(2 * angle + z)
            fold = np.sin(along + phases[1]) ** 2
            height = 0.11 + 0.07 * np.sin(3 * angle + 1.3 * z + phases[2])
            radius = 1 + 0.07 * np.sin(3 * angle + phases[3]) - 0.05 * z - height * fold**5
            radius += 0.018 * np.sin(7 * angle + 4 * z) * np.sin(5 * z - 2 * angle + phases[0])
            return radius - np.hypot(y, x)

        def trace(distance, rays):
            depth = np.full(rays.shape[1:], 0.2, np.float32)
            for _ in range(70):
                depth = np.minimum(depth + 0.55 * distance(rays * depth), 9)
            return depth

        balls = []
        for growth in self.polyps:
            ray = rays[:, growth.row, growth.column, None, None]
            depth = trace(wall, ray)
            radius = growth.radius * depth * ray[2] / focal
            balls.append((ray * (depth + radius * growth.sunk), radius))

        def polyp(points, balls=balls):
            nearest = np.full(points.shape[1:], 9, np.float32)
            for centre, radius in balls:
                y, x, z = offset = (points - centre) / radius
                lobes = np.sin(3.1 * x + phases[0]) * np.sin(2.7 * y + phases[1]) + np.sin(
                    4 * z + x
                )
                lobes += 0.6 * np.sin(7 * x + 3 * y + phases[2]) * np.sin(6 * y - 2 * z)
                surface = np.linalg.norm(offset, axis=0) - 1 + 0.06 * lobes
                nearest = np.minimum(nearest, surface * radius)
            return nearest

        def tissue(points):
            return -np.logaddexp(-70 * wall(points), -70 * polyp(points)) / 70

        depth = trace(tissue, rays)
        points = rays * depth
        steps = 0.004 * np.eye(3, dtype=np.float32)[..., None, None]
        normal = unit(np.stack([tissue(points + s) - tissue(points - s) for s in steps]) + 1e-9)
        inside = (wall(points) - polyp(points)) * 70

        colour = np.array(self.mucosa) * (1 + 0.025 * grain(points, 9)[..., None] * [0.4, 1, 1.2])
        warped = points + 0.015 * grain(points, 45)
        for scale, width, strength in (11, 0.05, 0.36), (24, 0.1, 0.3), (50, 0.17, 0.2):
            vessels = np.exp(-((grain(warped + scale, scale) / width) ** 2))
            patches = (0.55 + 0.45 * grain(points + 2 * scale, 7)).clip(0, 1)
            colour = mix(colour, (0.72, 0.2, 0.2), strength * vessels * patches)
        pits = 0.035 * grain(points, 260) + 0.04 * grain(points, 45)
        lesion = self.mucosa * (np.array([1, 0.8, 0.8]) + pits[..., None] * [0.4, 1.1, 1.1])
        for growth, ball in zip(self.polyps, balls, strict=True):
            raised = (0.5 + 35 * (wall(points) - polyp(points, [ball]))).clip(0, 1)
            colour = mix(colour, lesion, growth.redness * raised)

        facing = (-normal * rays).sum(0).clip(0, 1)
        openness = (tissue(points + 0.09 * normal) / 0.09).clip(0, 1)
        light = (0.22 + 0.78 * facing) * (0.55 + 0.45 * openness) / (0.8 + depth**2)
        light = ndimage.gaussian_filter(light / np.percentile(light, 85), 1)
        light = 1.18 * np.tanh(1.25 * light)
        # Light that has scattered through tissue is red, so the shadows are.
        image = colour * light[..., None] ** np.array([0.58, 0.86, 0.98])
        ripples = np.stack([grain(points + i, 110) + grain(points - i, 25) for i in range(3)])
        glint = (-unit(normal + 0.125 * ripples) * rays).sum(0).clip(0, 1) ** 260
        image = mix(image, (1, 0.98, 0.97), 2.2 * glint * light - 0.25)

        across, down = abs(X - COLUMNS / 2), abs(Y - ROWS / 2)
        field = (across < 236) & (down < 184) & (across + down < 358)
        image = ndimage.gaussian_filter(image * field[..., None], (0.8, 0.8, 0))
        return image + 0.008 * noise(rng, 0.6)[..., None], (inside > 0) & field


# Half of each animal, seen from above, as (along, across) with the head at +1. A part with three
# numbers to a point is a limb of that thickness, and one with two is a closed outline.
# fmt: off
ANATOMY = {
    "moth": [
        [(.3, 0), (.0, .1), (-.3, .12), (-.55, .2), (-.55, .5), (-.25, .72), (.1, .5)],
        [(.42, .03), (.5, .4), (.42, .85), (.25, 1.05), (-.05, .88), (-.2, .5), (.0, .12)],
        [(.55, 0, .06), (.35, 0, .11), (0, 0, .1), (-.5, 0, .04)],
        [(.57, .03, .012), (.72, .13, .014), (.8, .3, .008)],
    ],
    "lizard": [
        [(1, 0, .04), (.84, 0, .125), (.66, 0, .095), (.3, 0, .17), (-.1, 0, .125),
         (-.5, 0, .065), (-.9, 0, .04), (-1.3, 0, .012)],
        [(.55, .08, .055), (.45, .29, .04), (.65, .38, .03)],
        [(-.05, .07, .075), (.05, .33, .05), (-.2, .42, .03)],
        *[[(.65, .38, .018), (*toe, .016)] for toe in ((.77, .33), (.77, .43), (.68, .5))],
        *[[(-.2, .42, .018), (*toe, .016)] for toe in ((-.34, .39), (-.3, .52), (-.18, .55))],
    ],
    "frog": [
        [(.72, 0, .14), (.5, 0, .3), (.1, 0, .38), (-.25, 0, .3), (-.5, 0, .12)],
        [(.62, .2, .1), (.6, .2, .1)],
        [(.3, .25, .09), (.2, .54, .065), (.52, .56, .04)],
        [(-.45, .1, .15), (-.28, .45, .16), (-.08, .66, .09)],
        [(-.08, .68, .08), (-.4, .58, .09), (-.65, .4, .05)],
        [(-.65, .42, .05), (-.5, .75, .035), (-.3, .92, .02)],
        *[[(.52, .56, .03), (*toe, .022)] for toe in ((.67, .46), (.71, .59), (.61, .71))],
    ],
    "flatfish": [
        [(1, 0), (.8, .26), (.35, .52), (-.15, .52), (-.55, .24), (-.75, .05), (0, -.1), (.8, -.1)],
        [(-.6, .08), (-.8, .11), (-1.08, .24), (-1.15, 0), (-1, -.1), (-.7, -.05)],
    ],
}
EYES = {"lizard": (.87, .08, .028), "frog": (.63, .21, .06), "flatfish": (.76, .08, .045),
        "moth": (.15, .6, .06)}
# fmt: on


@dataclass(frozen=True)
class Animal:
    seed: int
    kind: str
    ground: str
    """"gravel", "grass" or "bark"."""
    dark: tuple[float, float, float]
    light: tuple[float, float, float]
    centre: tuple[int, int]
    size: int
    degrees: int
    bend: float = 0.0

    def place(self, along: np.ndarray, across: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Columns and rows."""
        across = across + self.bend * np.sin(2.6 * along)
        point = (along + 1j * across) * self.size * np.exp(-1j * np.radians(self.degrees))
        return point.real + self.centre[1], point.imag + self.centre[0]

    def outline(self, part: list) -> np.ndarray:
        """A part and its mirror image, as a bool mask."""
        limb = len(part[0]) == 3
        knots = part if limb else [*part, part[0]]
        ends = "natural" if limb else "periodic"
        curve = interpolate.CubicSpline(np.linspace(0, 1, len(knots)), knots, bc_type=ends)
        along, across, *thickness = curve(np.linspace(0, 1, 300)).T
        canvas = Image.new("1", (COLUMNS, ROWS))
        pen = ImageDraw.Draw(canvas)
        for side in 1, -1:
            points = list(zip(*self.place(along, side * across), strict=True))
            if limb:
                for point, radius in zip(points, thickness[0], strict=True):
                    pen.circle(point, radius * self.size, fill=1)
            else:
                pen.polygon(points, fill=1)
        return np.asarray(canvas.convert("L")) > 0

    def draw(self) -> Picture:
        rng = np.random.default_rng(self.seed)
        texture = (data.grass() if self.ground == "grass" else data.gravel()) / 255
        tone = texture[:ROWS]
        if self.ground == "bark":
            furrows = abs(noise(rng, (26, 5)) + 0.25 * noise(rng, (4, 2))).clip(0, 1) ** 0.5
            tone = 0.45 * furrows + 0.3 * data.grass()[:ROWS] / 255 + 0.05 * noise(rng, (5, 1))

        def paint(tone):
            tint = np.dstack([noise(rng, 7), noise(rng, 7)]) @ [[0.04, 0.01, -0.03], [0, 0.012, 0]]
            return mix(np.array(self.dark), self.light, 1.5 * tone - 0.2) * (1 + tint)

        parts = [self.outline(part) for part in ANATOMY[self.kind]]
        mask = np.any(parts, axis=0)
        layers = parts if self.kind == "moth" else [mask]
        height = np.max([ndimage.distance_transform_edt(layer) for layer in layers], axis=0)
        rise = 2.5 if self.kind in ("moth", "flatfish") else 6
        down, right = np.gradient(ndimage.gaussian_filter(rise * np.sqrt(height), 1.5))
        shade = (0.5 * down + 0.4 * right + 0.8) / np.sqrt(1 + down**2 + right**2)

        # Markings are mirrored about the spine, as an animal's are.
        body = (X - self.centre[1] + 1j * (Y - self.centre[0])) * np.exp(
            1j * np.radians(self.degrees)
        )
        across = abs(body.imag - self.bend * self.size * np.sin(2.6 * body.real / self.size))
        markings = np.tanh(2 * noise(rng, 4.5)) * 0.1 + 0.06 * noise(rng, 1) + 0.4 * texture[:ROWS]
        skin = 0.3 + ndimage.map_coordinates(
            markings, [across, body.real], order=1, mode="grid-wrap"
        )
        if self.kind == "moth":
            skin += 0.09 * np.sin(abs(body - 0.4 * self.size) / 4.5 + 1.2 * noise(rng, 3))
            skin += 0.04 * np.sin(45 * np.arctan2(across, body.real - 0.4 * self.size))
        if self.kind == "frog":
            skin = ndimage.gaussian_filter(skin, 1.2) + 0.1
        if self.kind == "flatfish":
            skin += 0.12 * np.sin(body.real * 1.1 + across * 0.5) * (height < 15)
        animal = paint(skin) * (0.4 + 0.75 * shade.clip(0))[..., None]
        along, aside, radius = EYES[self.kind]
        for side in 1, -1:
            x, y = self.place(np.array(along), np.array(side * aside))
            gap = np.hypot(X - x, Y - y) - radius * self.size
            animal = mix(animal, self.light, 0.6 * (2.5 - gap).clip(0, 1))
            animal = mix(animal, (0.06, 0.05, 0.03), -gap)
            animal = mix(animal, (1, 1, 1), 1.6 - np.hypot(X - x + 1.5, Y - y + 1.5))

        shadow = ndimage.gaussian_filter(ndimage.shift(mask * 1.0, (5, 4), order=0), 3.5)
        ground = paint(tone) * (1 - 0.55 * shadow + 0.06 * noise(rng, 40))[..., None]
        image = mix(ground, animal, ndimage.gaussian_filter(mask * 1.0, 0.7))
        return ndimage.gaussian_filter(image, (0.6, 0.6, 0)), mask


PALE = (0.9, 0.64, 0.52)
SAMPLES = {
    "01-polyp": Colon(1, (130, 170), (Polyp(235, 320, 66),)),
    "02-polyp": Colon(2, (230, 350), (Polyp(150, 170, 54),), PALE),
    "03-lizard": Animal(
        3, "lizard", "gravel", (0.2, 0.15, 0.1), (0.85, 0.74, 0.56), (185, 275), 165, 20, 0.1
    ),
    "04-polyp": Colon(4, (110, 300), (Polyp(250, 220, 82, 0.2),)),
    "05-two-polyps": Colon(
        5, (150, 260), (Polyp(240, 140, 64, 0.1), Polyp(130, 345, 30, 0.4, 0.2))
    ),
    "06-healthy-colon": Colon(6, (180, 270), mucosa=PALE),
    "07-moth": Animal(
        7, "moth", "bark", (0.12, 0.1, 0.08), (0.72, 0.66, 0.55), (195, 240), 135, 75
    ),
    "08-flat-polyp": Colon(8, (120, 350), (Polyp(245, 200, 80, 0.6, 0.5),), PALE),
    "09-frog": Animal(
        9, "frog", "grass", (0.07, 0.11, 0.03), (0.58, 0.68, 0.3), (205, 280), 125, 125
    ),
    "10-small-polyp": Colon(10, (220, 190), (Polyp(130, 340, 32, 0.1),)),
    "11-flatfish": Animal(
        11, "flatfish", "gravel", (0.16, 0.18, 0.16), (0.72, 0.72, 0.6), (200, 250), 150, 195
    ),
    "12-polyp": Colon(12, (250, 300), (Polyp(140, 220, 66, 0.1),), (0.86, 0.5, 0.34)),
}


def save(name: str, folder: Path) -> None:
    image, mask = SAMPLES[name].draw()
    for kind in "images", "masks":
        (folder / kind).mkdir(parents=True, exist_ok=True)
    pixels = (255 * image.clip(0, 1)).round().astype(np.uint8)
    Image.fromarray(pixels).save(folder / "images" / f"{name}.jpg", quality=85, optimize=True)
    Image.fromarray(mask * np.uint8(255)).save(folder / "masks" / f"{name}.png", optimize=True)


if __name__ == "__main__":
    for name in SAMPLES:
        save(name, Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
