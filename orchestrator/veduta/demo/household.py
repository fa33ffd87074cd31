"""Furniture and tableware, in millimetres."""

import numpy as np
from trimesh import Trimesh

from veduta.demo.solids import (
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
    smooth,
    tube,
    turned,
    washer,
)


def mug() -> Trimesh:
    body = lathe([(0, 0), (36, 0), (41, 5), (41, 94), (39, 96), (37, 94), (37, 8), (0, 8)])
    grip = smooth([(39, 76, 0), (58, 80, 0), (71, 62, 0), (64, 34, 0), (39, 20, 0)])
    return join(body, tube(grip, 5.5))


def teacup() -> Trimesh:
    wall = smooth([(20, 8), (35, 20), (44, 42), (47, 62)], 12)
    cup = lathe((0, 8), wall, (wall - (3, 0))[:0:-1], (0, 12))
    saucer = lathe([(0, 0), (34, 0), (58, 6), (76, 16), (75, 18), (56, 10), (30, 8), (0, 8)])
    grip = smooth([(44, 52, 0), (60, 56, 0), (67, 42, 0), (54, 27, 0), (36, 24, 0)])
    return join(cup, saucer, tube(grip, 3.2))


def teapot() -> Trimesh:
    body = lathe((0, 0), smooth([(48, 0), (76, 32), (74, 78), (44, 112)]), (0, 112))
    lid = lathe((0, 112), smooth([(42, 112), (28, 122), (7, 128)], 8), (0, 128))
    spout = smooth([(62, 36, 0), (96, 48, 0), (110, 84, 0), (132, 108, 0)])
    grip = smooth([(-60, 92, 0), (-104, 100, 0), (-122, 68, 0), (-100, 36, 0), (-68, 26, 0)])
    knob = blob((22, 20, 22), (0, 135, 0))
    return join(body, lid, knob, tube(spout, np.linspace(18, 7, 24)), tube(grip, 7))


def bottle() -> Trimesh:
    shoulder = smooth([(38, 175), (34, 197), (19, 220), (14, 248)], 12)
    lip = [(14, 284), (16, 285), (16, 298), (10, 300), (10, 280), (0, 280)]
    return lathe([(0, 0), (34, 0), (38, 6)], shoulder, lip)


def wine_glass() -> Trimesh:
    bowl = smooth([(4, 88), (28, 106), (42, 142), (33, 200)], 16)
    foot = [(0, 0), (36, 0), (35, 3), (9, 7), (4, 18)]
    return lathe(foot, bowl, (bowl - (2, 0))[:1:-1], (0, 96))


def vase() -> Trimesh:
    wall = smooth([(40, 0), (64, 60), (80, 140), (48, 210), (28, 260), (52, 310)], 32)
    return lathe((0, 0), wall, (wall - (5, 0))[:1:-1], (0, 14))


def bowl() -> Trimesh:
    wall = smooth([(36, 8), (64, 24), (82, 52), (88, 76)], 14)
    return lathe([(0, 0), (36, 0)], wall, (wall - (4, 0))[:1:-1], (0, 14))


def frying_pan() -> Trimesh:
    pan = lathe([(0, 0), (104, 0), (118, 10), (130, 46), (126, 46), (112, 8), (0, 6)])
    handle = smooth([(124, 36, 0), (180, 54, 0), (320, 76, 0)], 10)
    return join(pan, tube(handle, np.linspace(7, 14, 10)))


def chair() -> Trimesh:
    front = tube([(190, 0, 190), (180, 440, 180)], [14, 21])
    back = tube(smooth([(190, 0, -220), (180, 450, -185), (185, 900, -250)], 10), 18)
    rail = tube([(186, 200, 186), (184, 200, -196)], 10)
    slats = [tube([(x, 450, -185), (x, 860, -244)], 10) for x in (-108, -36, 36, 108)]
    seat, top = blob((440, 40, 440), (0, 450, 0), 0.2), blob((430, 90, 30), (0, 870, -245), 0.3)
    return join(both_sides(join(front, back, rail)), seat, top, *slats)


def office_chair() -> Trimesh:
    foot = join(tube([(0, 130, 0), (0, 70, 300)], [28, 16]), blob((50, 62, 62), (0, 31, 300)))
    arm = smooth([(220, 470, 110), (280, 600, 130), (285, 680, 40), (240, 690, -250)])
    seat, back = blob((490, 100, 480), (0, 480, 0), 0.4), blob((460, 560, 80), (0, 810, -260), 0.45)
    column = tube([(0, 110, 0), (0, 450, 0)], 28)
    return join(around(foot, 5), column, seat, back, both_sides(tube(arm, 20)))


def stool() -> Trimesh:
    seat = lathe([(0, 610), (160, 610), (172, 628), (160, 648), (0, 652)])
    ring = lathe([(170 + 9 * np.cos(a), 230 + 9 * np.sin(a)) for a in np.linspace(0, 2 * np.pi, 9)])
    return join(seat, ring, around(tube([(215, 0, 0), (105, 615, 0)], [14, 19]), 4))


def sofa() -> Trimesh:
    arm, base = blob((220, 520, 880), (900, 370, 0), 0.3), blob((1700, 220, 840), (0, 220, 0), 0.15)
    seat = blob((800, 170, 680), (400, 400, 100), 0.3)
    back = blob((810, 520, 240), (400, 640, -310), 0.35)
    foot = tube([(900, 0, 350), (890, 130, 340)], [20, 34])
    return join(base, both_sides(join(arm, seat, back)), corners(foot))


def bench() -> Trimesh:
    seat = [box((1600, 32, 100), (0, 440, z)) for z in (-130, 0, 130)]
    back = [box((1600, 100, 30), (0, y, -150 - y / 9)) for y in (600, 730, 860)]
    rear = tube(smooth([(700, 0, -260), (700, 430, -215), (700, 900, -280)], 8), 24)
    arm = smooth([(700, 0, 190), (700, 420, 170), (700, 630, 130), (700, 650, -240)])
    return join(
        *seat, *back, both_sides(join(rear, tube(arm, 22), box((40, 40, 400), (700, 405, -20))))
    )


def table() -> Trimesh:
    leg = tube([(680, 0, 360), (670, 700, 350)], [22, 38])
    return join(box((1560, 40, 900), (0, 730, 0)), box((1360, 90, 720), (0, 665, 0)), corners(leg))


def round_table() -> Trimesh:
    post = smooth([(56, 200), (72, 300), (38, 430), (50, 600), (90, 700)], 16)
    top = lathe((0, 200), post, [(480, 700), (490, 715), (480, 730), (0, 730)])
    foot = smooth([(30, 260, 0), (160, 210, 0), (260, 60, 0), (360, 22, 0)], 14)
    return join(top, around(tube(foot, np.linspace(36, 22, 14)), 3))


def bookcase() -> Trimesh:
    shelves = [box((800, 24, 300), (0, y, 0)) for y in np.linspace(60, 1588, 5)]
    books = [
        box((44, height, 200), (-360 + 50 * k, y + height / 2, 20))
        for y, count in ((454, 9), (836, 5), (1218, 12))
        for k, height in enumerate(250 + 40 * np.sin(np.arange(count) * 2.1 + y))
    ]
    frame = join(
        both_sides(box((24, 1600, 300), (412, 800, 0))), box((800, 1540, 8), (0, 830, -146))
    )
    return join(frame, *shelves, *books)


def table_lamp() -> Trimesh:
    base = smooth([(56, 0), (84, 70), (66, 160), (22, 230), (12, 280)])
    shade = lathe([(168, 290), (172, 290), (104, 510), (100, 510), (168, 290)])
    spokes = around(tube([(0, 470, 0), (103, 500, 0)], 3), 3)
    return join(lathe((0, 0), base, [(8, 470), (0, 470)]), shade, spokes)


def desk_lamp() -> Trimesh:
    wall = smooth([(86, -130), (72, -76), (36, -32), (28, 20)], 12)
    shade = lathe((0, -40), (wall - (3, 0))[7::-1], wall, (0, 26))
    joints = [(0, 30, 0), (-110, 290, 0), (150, 470, 0)]
    arms = [moved(tube(joints[k : k + 2], 6), (0, 0, z)) for k in (0, 1) for z in (-12, 12)]
    base = lathe([(0, 0), (96, 0), (96, 14), (80, 24), (0, 28)])
    knuckles = [blob((36, 36, 44), joint, 0.7) for joint in joints]
    return join(base, moved(turned(shade, 32, Z), joints[2]), *arms, *knuckles)


def potted_plant() -> Trimesh:
    pot = lathe([(0, 0), (62, 0), (84, 130), (94, 130), (96, 160), (84, 160), (82, 146), (0, 146)])
    leaves = []
    for k in range(13):
        reach, height = 240 - 15 * k, 260 + 21 * k
        path = smooth([(0, 140, 0), (reach / 3, height * 0.88, 0), (reach, height, 0)], 12)
        leaf = tube(path, 1 + 5 * np.sin(np.linspace(0.1, 1, 12) ** 1.5 * np.pi), sides=8)
        leaves.append(turned(leaf.apply_scale((1, 1, 5)), 137.5 * k, Y))
    return join(pot, *leaves)


def umbrella() -> Trimesh:
    dome = smooth([(480, 640), (380, 780), (200, 870), (8, 900)], 12)
    canopy = lathe((0, 894), (dome - (0, 6))[::-1], dome, [(6, 960), (0, 960)], sides=8)
    hook = [(55 - 55 * np.cos(a), 70 - 55 * np.sin(a), 0) for a in np.linspace(0, np.pi, 12)]
    return join(canopy, tube([(0, 70, 0), (0, 900, 0)], 7), tube([(0, 150, 0), *hook], 14))


def guitar() -> Trimesh:
    half = [170, 178, 176, 150, 126, 122, 150, 235, 298, 326, 330]
    reach = smooth([*half[1:], *half[-2:0:-1], *half[:2]], 97)[:-1]
    body = turned(washer(reach, 46, 100), 108, Z)
    neck = join(box((54, 470, 24), (0, 290, 50)), box((78, 160, 18), (0, 600, 44)))
    pegs = [tube([(36, y, 44), (62, y, 44)], [4, 9]) for y in (555, 600, 645)]
    back, bridge = box((100, 100, 4), (0, 0, -47)), box((140, 24, 12), (0, -180, 54))
    return join(body, neck, back, bridge, both_sides(join(*pegs)))
