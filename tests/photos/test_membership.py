"""Which site a photo shows, from counts of verified matches."""

import pytest

from veduta_workers.photos.sites.membership import attach_unposed, find_fragments

HALL = dict.fromkeys(range(40), "hall")


@pytest.mark.parametrize(
    ("counts", "nearest"),
    [({3: 20, 5: 60}, 5), ({1: 35, 2: 40, 3: 33, 4: 34}, 2), ({1: 39, 2: 29, 3: 27, 4: 24}, None)],
)
def test_one_strong_pair_or_several_fair_ones_attach_a_photo(counts, nearest):
    assert attach_unposed({99: counts}, HALL).get(99) == nearest


def test_a_chain_of_unposed_photos_is_followed_for_two_steps():
    chain = {50: {7: 80}, 51: {50: 80}, 52: {51: 80}}
    assert attach_unposed(chain, HALL) == {50: 7, 51: 7}


@pytest.mark.parametrize(
    ("size", "doubtful", "count", "merged"),
    [(4, True, 90, True), (4, False, 90, False), (9, True, 90, False), (4, True, 25, False)],
)
def test_only_a_small_doubtful_site_that_shows_a_large_one_is_its_fragment(
    size, doubtful, count, merged
):
    site_of = HALL | dict.fromkeys(range(50, 50 + size), "night")
    found = find_fragments({50: {51: 300, 7: count}}, site_of, {"night"} if doubtful else set())
    assert found == ({"night": "hall"} if merged else {})
