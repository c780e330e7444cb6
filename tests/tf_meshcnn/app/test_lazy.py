import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tf_meshcnn.app.running.lazy import lazy


class Holder:
    def __init__(self, work):
        self.work = work

    @lazy
    def value(self):
        return self.work()


def test_two_objects_do_not_wait_for_each_other():
    both = threading.Barrier(2, timeout=30)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda _: Holder(both.wait).value, range(2))) == [0, 1]


def test_threads_that_ask_one_object_share_one_answer():
    never = threading.Event()
    holder = Holder(lambda: never.wait(0.05) or object())
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: holder.value, range(4)))) == 1


def test_a_failure_is_not_kept():
    answers = []
    holder = Holder(answers.pop)
    with pytest.raises(IndexError):
        _ = holder.value
    answers.append(7)
    assert holder.value == 7
