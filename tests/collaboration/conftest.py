import pytest

from tests.support import agents


@pytest.fixture
def collaborate(evaluate, endpoint, rooms, monkeypatch):
    """`viewseek eval` on the generated rooms' queries, with the scripted agents and without Java's seconds."""
    monkeypatch.setattr("viewseek.scoring.captions.has_java", lambda: False)
    endpoint.intercept = agents.reply
    return lambda name, *flags, **options: evaluate(rooms / "queries" / name, *agents.LOSSLESS, *flags, **options)
