"""Match graph pruning against doppelganger pairs: matches between distinct, similar surfaces."""

from collections.abc import Mapping

from veduta_workers.photos.matching.match_graph import Edge

_STRONG_MATCHES = 100
_MIN_GROUP_PHOTOS = 4


def prune_doppelganger_pairs(matches: Mapping[Edge, int], count: int) -> dict[Edge, int]:
    """Drop the pairs between two groups of photos that only weak pairs connect.

    The two sides of a symmetric building, or two buildings of one style, share a few dozen
    matches. Those would fold one group onto the other, and every photo would seem well placed.
    Groups are merged as in Kruskal's algorithm, the strongest pair first.
    """
    best = [0] * count
    for pair, number in matches.items():
        for photo in pair:
            best[photo] = max(best[photo], number)
    leader, members, total = list(range(count)), [[photo] for photo in range(count)], best[:]
    for pair in sorted(matches, key=lambda pair: -matches[pair]):
        small, large = sorted((leader[photo] for photo in pair), key=lambda g: len(members[g]))
        usual = min(total[group] / len(members[group]) for group in (small, large))
        weak = matches[pair] < min(_STRONG_MATCHES, 0.2 * usual)
        if small != large and not (weak and len(members[small]) >= _MIN_GROUP_PHOTOS):
            for photo in members[small]:
                leader[photo] = large
            members[large] += members[small]
            total[large] += total[small]
    return {(a, b): number for (a, b), number in matches.items() if leader[a] == leader[b]}
