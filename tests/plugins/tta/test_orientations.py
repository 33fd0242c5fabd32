from itertools import product

import numpy as np
import pytest

from heldout_tta import views


def key(image):
    return image.shape, image.tobytes()


@pytest.mark.parametrize("shape", [(3, 3), (2, 5), (4, 3, 3)])
@pytest.mark.parametrize(("turn", "across", "down"), list(product([False, True], repeat=3)))
def test_views_are_the_distinct_results_of_numpy(shape, turn, across, down):
    image = np.arange(np.prod(shape)).reshape(shape)
    expected = [np.rot90(image, turns) for turns in range(4 if turn else 1)]
    expected += [np.fliplr(one) for one in expected if across]
    expected += [np.flipud(one) for one in expected if down]
    chosen = views(turn, across, down)
    found = [key(view.apply(image)) for view in chosen]
    assert found[0] == key(image)
    assert sorted(found) == sorted(set(map(key, expected)))
    assert len({view.name for view in chosen}) == len(chosen)


def test_names_say_what_a_view_does():
    image = np.arange(6).reshape(2, 3)
    named = {view.name: key(view.apply(image)) for view in views(True, True)}
    assert named["flip_h"] == key(np.fliplr(image))
    assert named["flip_v"] == key(np.flipud(image))
    assert named["rot90"] == key(np.rot90(image))
    assert named["rot270_flip_h"] == key(np.fliplr(np.rot90(image, 3)))
