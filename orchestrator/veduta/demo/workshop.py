"""Tools, machine parts and toys, in millimetres."""

import numpy as np
from trimesh import Trimesh

from veduta.demo.solids import (
    X,
    Y,
    Z,
    around,
    blob,
    both_sides,
    box,
    corners,
    join,
    lathe,
    moved,
    plate,
    smooth,
    tube,
    turned,
    washer,
)


def gear() -> Trimesh:
    rim = washer(np.tile([34, 34, 40, 40, 40, 34], 16), 26, 9)
    spokes = around(box((6, 18, 5), (0, 18, 0)), 5, Z)
    return join(rim, spokes, washer(np.full(32, 11), 5, 14))


def nut() -> Trimesh:
    from_flat = np.radians(np.arange(48) % 8 * 7.5 - 30)
    return turned(washer(12 / np.cos(from_flat), 7, 11), 90, X)


def bolt() -> Trimesh:
    thread = [(6 - 1.1 * (k % 2), 1 + k) for k in range(37)]
    head = lathe([(0, 54), (11, 54), (11, 61), (9.6, 62), (0, 62)], sides=6)
    return join(lathe([(0, 0), (5, 0)], thread, [(6, 54), (0, 54)], sides=24), head)


def spring() -> Trimesh:
    angles = np.linspace(0, 12 * np.pi, 150)
    return tube(np.c_[14 * np.cos(angles), angles * 1.6, 14 * np.sin(angles)], 1.8, sides=10)


def hammer() -> Trimesh:
    handle = tube(smooth([(0, 0, 0), (0, 290, 0)], 6), [14, 16, 14, 11, 10, 12])
    face = tube([(x, 290, 0) for x in (10, 34, 42, 62)], [14, 11, 17, 17])
    claw = tube(smooth([(-10, 292, 6), (-46, 284, 8), (-78, 256, 9)], 10), np.linspace(11, 2, 10))
    return join(handle, face, blob((38, 40, 30), (0, 290, 0), 0.3), both_sides(claw, Z))


def screwdriver() -> Trimesh:
    grip = smooth([(9, 0), (15, 20), (15, 60), (10, 80), (13, 98)], 14)
    shaft = lathe((0, 0), grip, [(3.2, 100), (3.2, 196), (0, 200)], sides=12)
    return join(
        shaft, plate([(-3, 188), (3, 188), (5.5, 202), (3.5, 218), (-3.5, 218), (-5.5, 202)], 2)
    )


def key() -> Trimesh:
    teeth = [box((depth, 4, 3), (depth / 2, y, 0)) for depth, y in ((14, -64), (9, -60), (14, -56))]
    shank = join(tube([(0, -12, 0), (0, -70, 0)], 2.8), blob((9, 5, 9), (0, -20, 0)))
    return join(washer(np.full(40, 14), 8.5, 4), shank, *teeth)


def sword() -> Trimesh:
    blade = lathe([(0, 0), (30, 0), (24, 680), (0, 780)], sides=4).apply_scale((1, 1, 0.2))
    guard = tube(smooth([(-110, 20, 0), (0, -6, 0), (110, 20, 0)], 12), 12)
    grip = tube([(0, -6, 0), (0, -160, 0)], [16, 13])
    return join(blade, guard, grip, blob((48, 48, 36), (0, -176, 0)))


def dumbbell() -> Trimesh:
    weights = [tube([(x, 0, 0), (x + 26, 0, 0)], r, sides=40) for x, r in ((70, 84), (100, 66))]
    return join(tube([(-150, 0, 0), (150, 0, 0)], 15), both_sides(join(*weights)))


def pawn() -> Trimesh:
    stem = smooth([(14, 8), (8, 16), (5.5, 26), (5, 34)], 10)
    body = lathe([(0, 0), (16, 0), (16, 5), (13, 6)], stem, [(10, 35), (10, 37), (0, 39)])
    return join(body, blob((18, 18, 18), (0, 45, 0)))


def airplane() -> Trimesh:
    hull = smooth([(3, -150), (11, -105), (16, -40), (16, 40), (15, 112), (9, 140)], 20)
    body = turned(lathe((0, -151), hull, [(5, 147), (0, 150)], sides=24), 90, X)
    wing = turned(turned(plate([(0, 48), (150, -34), (150, -52), (0, -22)], 4), 90, X), 5, Z)
    tail = turned(plate([(0, -108), (56, -142), (56, -154), (0, -140)], 3), 90, X)
    fin = turned(plate([(-92, 6), (-138, 66), (-156, 66), (-142, 2)], 3), -90, Y)
    engine = tube([(54, -8, z) for z in (2, 14, 34, 40)], [5, 9, 10, 9])
    return join(body, fin, both_sides(join(wing, tail, engine)))


def helicopter() -> Trimesh:
    boom = tube([(0, 10, -40), (0, 24, -190)], [20, 5])
    rotor = moved(turned(around(box((170, 2, 14), (85, 0, 0)), 4), 30, Y), (0, 66, 0))
    tail = moved(around(box((2, 32, 7), (0, 16, 0)), 3, X), (8, 30, -188))
    skid = tube([(34, -56, -50), (34, -56, 46), (34, -54, 58), (34, -46, 68)], 3)
    struts = [tube([(18, -28, z), (34, -56, z)], 2.5) for z in (-26, 30)]
    cabin, mast = blob((68, 78, 150), (0, 0, 10)), tube([(0, 30, 0), (0, 70, 0)], [10, 4])
    return join(cabin, boom, mast, rotor, tail, both_sides(join(skid, *struts)))


def rocket() -> Trimesh:
    hull = smooth([(20, 30), (33, 90), (33, 160), (20, 225), (1, 270)])
    fin = plate([(24, 100), (62, 56), (70, 0), (22, 40)], 4)
    return join(lathe([(0, 14), (18, 14), (13, 30)], hull, (0, 270)), around(fin, 4))


def car() -> Trimesh:
    wheel = join(blob((16, 44, 44), (42, 22, 66), 0.6), blob((8, 22, 22), (49, 22, 66)))
    cabin = plate([(-78, 48), (48, 48), (20, 84), (-48, 84)], 76)
    lamps = both_sides(blob((18, 12, 8), (30, 42, 104)))
    return join(blob((92, 42, 212), (0, 36, 0), 0.35), turned(cabin, -90, Y), corners(wheel), lamps)


def bicycle() -> Trimesh:
    angles = np.linspace(0, 2 * np.pi, 9)
    tyre = turned(lathe(np.c_[325 + 20 * np.cos(angles), 20 * np.sin(angles)]), 90, X)
    wheel = join(tyre, around(tube([(0, 0, 0), (0, 315, 0)], 3, sides=6), 16, Z))
    rear, front, crank = (-520, 345, 0), (540, 345, 0), (-90, 290, 0)
    seat, head, bar = (-240, 800, 0), (380, 820, 0), (335, 980, 0)
    struts = [(rear, crank), (rear, seat), (crank, (-280, 940, 0)), (seat, head), (crank, head)]
    frame = [tube(ends, 17) for ends in [*struts, (front, bar)]]
    bars = tube(
        smooth([(250, 990, -270), (320, 985, -150), bar, (320, 985, 150), (250, 990, 270)]), 14
    )
    parts = blob((270, 56, 140), (-280, 955, 0)), moved(washer(np.full(24, 90), 20, 10), crank)
    return join(moved(wheel, rear), moved(wheel, front), bars, *frame, *parts)


def sailboat() -> Trimesh:
    hull = lathe((0, -34), smooth([(12, -33), (34, -20), (44, 8)], 8), (0, 8)).apply_scale(
        (3.4, 1, 1)
    )
    main = plate([(12, 34), (-128, 34), (-70, 170), (12, 296)], 2)
    jib = plate([(16, 28), (140, 22), (16, 262)], 2)
    return join(hull, main, jib, tube([(14, 0, 0), (14, 310, 0)], 3.5))


def house() -> Trimesh:
    walls = plate([(-50, 0), (50, 0), (50, 60), (0, 100), (-50, 60)], 130)
    roof = both_sides(plate([(0, 100), (62, 50), (62, 57), (0, 107)], 144))
    windows = [box((3, 22, 24), (50, 30, z)) for z in (-34, 34)]
    door, chimney = box((22, 42, 3), (0, 21, 65)), box((14, 40, 16), (26, 96, -30))
    return join(walls, roof, door, chimney, both_sides(join(*windows)))


def fir_tree() -> Trimesh:
    tiers = [
        point
        for k in range(5)
        for point in ((86 - 15 * k, 40 + 42 * k), (42 - 10.5 * k, 90 + 44 * k))
    ]
    return lathe([(0, 0), (13, 0), (11, 44)], tiers, sides=18)


def dog() -> Trimesh:
    legs = [
        tube([(16, 90, z), (18, 44, z - bend), (18, 4, z)], [15, 8, 7])
        for z, bend in ((42, 0), (-52, 9))
    ]
    paws = [blob((17, 12, 26), (18, 5, z)) for z in (47, -47)]
    ear, neck = blob((8, 36, 20), (22, 142, 72)), tube([(0, 98, 44), (0, 142, 74)], [24, 17])
    head = join(blob((42, 42, 48), (0, 150, 80)), blob((24, 22, 46), (0, 143, 108), 0.7))
    tail = tube(smooth([(0, 104, -62), (0, 120, -90), (0, 152, -98)], 8), np.linspace(7, 2, 8))
    body = blob((56, 60, 146), (0, 92, -2), 0.8)
    return join(body, neck, head, tail, both_sides(join(ear, *legs, *paws)))


def fish() -> Trimesh:
    tail = both_sides(plate([(-76, 0), (-112, 0), (-138, 44), (-104, 28)], 3), Y)
    fins = (
        plate([(34, 36), (-6, 68), (-44, 56), (-50, 26)], 3),
        plate([(0, -36), (-34, -58), (-40, -28)], 3),
    )
    eyes = both_sides(blob((10, 10, 6), (64, 10, 11)), Z)
    return join(blob((190, 84, 34)), tail, eyes, *fins)
