"""Scripted Planning and Perception agents for generated rooms. They get a request's text and pixels, and no more."""

import cmath
import json
import math
import re

import numpy as np

from viewseek.generation.people import SHIRTS
from viewseek.scenes.marks import _colour as mark_colour

LOSSLESS = ("--set", "images.encoding=png")  # a mark is read by its exact colour, in place of its digits
_CLOSE_LOOK_PIXELS = 1500
_WORDS = {2: "two", 3: "three", 4: "four", 5: "five"}


def step_of(call):
    text = call.texts[1]
    return "parse" if '"labels"' in text else "plan" if '"viewpoints"' in text else "perceive"


def reply(call):
    text = call.texts[1]
    query = re.search(r"^(?:Description|Speaker|Question|Conversation|Request): (.*)", text, re.M)[1]
    if step_of(call) == "parse":
        labels = re.search(r"these labels: (.*)", text)[1].split(", ")
        named = [label for label in labels if label in query.replace("people", "person")]
        return json.dumps({"objects": [{"labels": [label], "attributes": []} for label in named]})
    things = table(text)
    return json.dumps(_plan(text, things) if step_of(call) == "plan" else _perceive(call, query, things))


def table(text):
    things = {}
    for number, label, centre, known in re.findall(r"^(\d+) \| (.*?) \| (.*?) \| .*? \| (.*)", text, re.M):
        x, y, _ = map(float, centre.split(","))
        shirt = re.search(r"shirt: (\w+)", known)
        things[int(number)] = {"label": label, "spot": complex(x, y), "shirt": shirt and shirt[1]}
    return things


def _plan(text, things):
    unseen = [own for own, thing in things.items() if thing["label"] == "person" and not thing["shirt"]] or list(things)
    tried = re.search(r"Earlier views.*", text)
    viewpoints = []
    for number in range(int(re.search(r"Choose (\d+) viewpoints", text)[1])):
        lap, turn = divmod(number, len(unseen))
        heading_deg = (137 * lap + 53 * (tried[0].count(";") + 1 if tried else 0)) % 360
        eye = things[unseen[turn]]["spot"] - cmath.rect(1.5, math.radians(heading_deg))
        viewpoints.append({"object_ids": [unseen[turn]], "x": eye.real, "y": eye.imag, "heading_deg": heading_deg})
    return {"viewpoints": viewpoints}


def _shirt_at_mark(pixels, number):
    """None unless the shirt is large in the picture."""
    rows, columns = np.nonzero((pixels == mark_colour(number)).all(axis=2))
    if len(rows) < 100:
        return None
    row, column = int(np.median(rows)), int(np.median(columns))
    around = pixels[max(0, row - 40) : row + 40, max(0, column - 30) : column + 30].reshape(-1, 1, 3).astype(float)
    shirts = np.array(list(SHIRTS.values()), float)
    light = ((around * shirts).sum(axis=2) / (shirts**2).sum(axis=1)).clip(0.55, 1.1)
    counts = (np.linalg.norm(around - light[..., None] * shirts, axis=2) < 12).sum(axis=0)
    return (list(SHIRTS)[counts.argmax()], counts.max() / 4800) if counts.max() > _CLOSE_LOOK_PIXELS else None


def _perceive(call, query, things):
    people, observations = [own for own, thing in things.items() if thing["label"] == "person"], []
    for pixels in (np.asarray(image) for image in call.images[1:] if "shirt" in query):
        for number in people:
            if seen := _shirt_at_mark(pixels, number):
                observations.append({"id": number, "name": "shirt", "value": seen[0], "confidence": seen[1]})
    for seen in sorted(observations, key=lambda seen: seen["confidence"]):
        things[seen["id"]]["shirt"] = seen["value"]
    answer, wrong_ids = _answer(query, things), []
    if wanted := re.match(r"the person in the (\w+) shirt", query):
        wrong_ids = [own for own in people if things[own]["shirt"] not in (None, wanted[1])]
    guess = next((own for own in people if own not in wrong_ids), next(iter(things))) if wanted else "grey"
    checks = {"attributes_match": True, "relations_hold": True, "evidence_enough": answer is not None}
    found = {"observations": observations, "wrong_ids": wrong_ids, "look_next": "shirts"}
    return checks | found | {"answer": guess if answer is None else answer}


def _answer(query, things):
    def of(label):
        return [own for own, thing in things.items() if thing["label"] == label]

    def spot(label):
        return things[of(label)[0]]["spot"]

    def nearest(label, to):
        return min(of(label), key=lambda own: abs(things[own]["spot"] - to))

    if found := re.match(r"I am facing the (.*), with the (.*?) right behind me. ?(.*)", query):
        facing = (spot(found[1]) - spot(found[2])) / abs(spot(found[1]) - spot(found[2]))
        me = spot(found[2]) + 0.65 * facing
        if side := re.match(r"Which side of me is the (.*) on", found[3]):
            return "left" if ((spot(side[1]) - me) / facing).imag > 0 else "right"
        if "shirt" in found[3]:
            return things[nearest("person", me)]["shirt"]
        return (
            str(len(of("person")))
            if found[3]
            else {"x": me.real, "y": me.imag, "heading_deg": math.degrees(cmath.phase(facing))}
        )
    if found := re.match(r"the person in the (\w+) shirt", query):
        return next((own for own in of("person") if things[own]["shirt"] == found[1]), None)
    if found := re.match(r"the only (.*) in the room", query):
        return of(found[1])[0]
    if found := re.match(r"the (.*) closest to the (.*)", query):
        return nearest(found[1], spot(found[2]))
    if found := re.match(r"What color .* closest to the (.*)\?", query):
        return things[nearest("person", spot(found[1]))]["shirt"]
    if query.startswith("How many"):
        return str(sum(thing["label"] in query for thing in things.values()))
    if "how many people" in query:
        return f"there are {_WORDS[len(of('person'))]} people in this room."
    order = re.search(r"clean the (.*?)(?: and|, then) the (.*?)[,.]", query).groups()
    order = sorted(order, key=lambda label: abs(spot(label) - spot("door"))) if "door" in query else order
    steps = [f"{verb} the {label}." for label in order for verb in ("walk to", "clean")]
    return " ".join(f"{number}. {step}" for number, step in enumerate(steps, start=1))
