import time

from nearsight.study import timing


def test_a_turn_waits_only_while_the_process_is_busy(monkeypatch):
    naps, busy_for = [], 3
    monkeypatch.setattr(time, "sleep", naps.append)
    monkeypatch.setattr(time, "process_time", lambda: sum(naps[:busy_for]))
    timing.race({"one": list}, rounds=1, least=0)
    assert len(naps) == 4

    naps.clear()
    busy_for = None
    timing.race({"one": list}, rounds=1, least=0)
    assert len(naps) == round(timing.SETTLE / timing.NAP)
