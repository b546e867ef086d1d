"""A generated shop with readable product names. The model sees the names only as opaque keys."""

from itertools import pairwise

import numpy as np

from i2v.keys import Key

# A shopper stays mostly on one shelf, sometimes strays along its aisle, and now and then clicks anything.
AISLES = {
    "camping": [
        "tent, tarp, bivvy bag, hammock",
        "sleeping bag, camp bed, sleeping mat",
        "head torch, lantern",
    ],
    "coffee": [
        "moka pot, espresso machine, cafetiere",
        "coffee grinder, milk frother",
        "mug, espresso cup, flask",
    ],
    "cooking": [
        "frying pan, wok, skillet, griddle",
        "chef's knife, cleaver, bread knife",
        "whisk, spatula, ladle",
    ],
    "cycling": [
        "road bike, gravel bike, folding bike",
        "bike lock, bike pump, bike light",
        "pannier, saddle bag",
    ],
    "desk": [
        "keyboard, mouse, trackball",
        "desk lamp, monitor stand, desk mat",
        "notebook, diary, sketchbook",
    ],
    "garden": ["spade, trowel, rake, hoe", "watering can, hose, sprinkler", "plant pot, window box, planter"],
    "music": ["guitar, ukulele, banjo, mandolin", "headphones, earbuds, speaker", "turntable, record crate"],
    "running": [
        "trail shoes, road shoes, racing flats",
        "running jacket, running vest",
        "sports watch, step counter",
    ],
}
STYLES = [
    "Basic",
    "Budget",
    "Classic",
    "Compact",
    "Deluxe",
    "Everyday",
    "Nordic",
    "Premium",
    "Retro",
    "Sturdy",
]
COLOURS = ["black", "blue", "green", "red", "white"]


def generate_shop(n_sessions: int = 30_000, seed: int = 1) -> list[list[Key]]:
    """Browsing sessions over about 3,400 products with names like "Nordic moka pot, red"."""
    rng = np.random.default_rng(seed)
    shelves = [(aisle, shelf) for aisle, held in enumerate(AISLES.values()) for shelf in held]
    kinds = [(aisle, shelf, kind) for shelf, (aisle, held) in enumerate(shelves) for kind in held.split(", ")]
    names = [f"{style} {kind}, {colour}" for *_, kind in kinds for style in STYLES for colour in COLOURS]
    # (4, products): each product's kind, shelf, aisle and the whole shop. Each group's products are adjacent.
    groups = np.array([(kind, shelf, aisle, 0) for kind, (aisle, shelf, _) in enumerate(kinds)]).T
    groups = np.repeat(groups, len(STYLES) * len(COLOURS), axis=1)
    starts = np.array([np.searchsorted(group, group) for group in groups])
    ends = np.array([np.searchsorted(group, group, "right") for group in groups])
    mass = np.concatenate([[0], np.cumsum(rng.lognormal(0, 1, len(names)))])

    def draw(level: np.ndarray | int, near: np.ndarray) -> np.ndarray:
        low, high = mass[starts[level, near]], mass[ends[level, near]]
        return np.searchsorted(mass, rng.uniform(low, high), "right").clip(1, len(names)) - 1

    lengths = 1 + rng.geometric(0.2, n_sessions)
    wanted = np.repeat(draw(3, np.zeros(n_sessions, int)), lengths)
    events: list[Key] = [names[i] for i in draw(rng.choice(4, len(wanted), p=[0.6, 0.25, 0.1, 0.05]), wanted)]
    return [events[start:end] for start, end in pairwise([0, *np.cumsum(lengths)])]
