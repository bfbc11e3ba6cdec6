"""An arm: the model describes each view alone, and then answers from its notes.

viewseek eval --plugin examples/describe_first.py --arm describe-first --limit 1
"""

import viewseek


@viewseek.arm("describe-first")
async def describe_first(episode: viewseek.Episode) -> str | None:
    notes = []
    for view in range(1, episode.num_views + 1):
        seen = await episode.ask([view], f"In one sentence, what here bears on this question? {episode.question}")
        notes.append(f"Camera {view}: {seen}")
    return await episode.choose([episode.start_view], note="\n".join(notes))
