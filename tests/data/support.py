"""What the tests of tf.data share."""

import itertools

from tests.flow.parity import plain


def contents(element):
    """Plain values, with a list in place of each dataset."""
    if hasattr(element, "element_spec"):
        return [contents(each) for each in element]
    if isinstance(element, dict):
        return {key: contents(item) for key, item in element.items()}
    return list(map(contents, element)) if isinstance(element, tuple) else plain(element)


def outcomes(tf, iterator, limit=3000):
    """What each read gives: an element, or the name of an error."""
    found = []
    for _ in range(limit):
        try:
            found.append(contents(next(iterator)))
        except StopIteration:
            break
        except tf.errors.OpError as error:
            found.append(type(error).__name__)
    return found


def numbers(iterable, count=None):
    return [each.numpy().tolist() for each in itertools.islice(iterable, count)]
