import pytest

from tests.support import agents


@pytest.fixture
def collaborate(evaluate, endpoint, rooms, without_java):
    """`viewseek eval` on the generated rooms' queries, with the scripted agents."""
    endpoint.intercept = agents.reply
    return lambda name, *flags, **options: evaluate(rooms / "queries" / name, *agents.LOSSLESS, *flags, **options)
