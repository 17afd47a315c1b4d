"""Random flows, and random edits of them.

A program is a list of statements for each function, and a statement is a list that begins with its
kind. Steps give values that do not depend on their arguments, so only conditions decide a trace.
"""

import copy
import re

STEPS = {"a": 1, "b": 2, "c": 3}
FUNCTIONS = ["run", "f", "g"]  # each may call those after it
VARIABLES = ["x", "y", "z"]


def expression(rng, later):
    choices = [
        str(rng.randrange(4)),
        rng.choice(VARIABLES),
        f"{rng.choice(VARIABLES)} + {rng.randrange(3)}",
        f"{rng.choice(VARIABLES)} + {rng.choice(list(STEPS))}({rng.choice(VARIABLES)})",
        "box.n",
        "items.len()",
        f"pure({rng.choice(VARIABLES)})",
        *(f"{name}({rng.choice(VARIABLES)}, box)" for name in later),
    ]
    return rng.choice(choices)


def condition(rng, later):
    return f"{expression(rng, later)} {rng.choice('<>')} {rng.randrange(4)}"


def statement(rng, later, depth):
    kinds = ["step", "step", "nap", "set", "set", "field", "push", "return", "call"]
    kind = rng.choice(kinds + ["if", "if", "for", "each", "defer"] * (depth > 0))
    match kind:
        case "step":
            return ["do", f"{rng.choice(list(STEPS))}({rng.choice(VARIABLES)});"]
        case "nap":
            return ["do", "wait time.after(1.hours());"]
        case "set":
            return ["do", f"{rng.choice(VARIABLES)} = {expression(rng, later)};"]
        case "field":
            return ["do", f"box.n = {expression(rng, later)};"]
        case "push":
            return ["do", "if items.len() < 3 { items.push(1); }"]
        case "call":
            return ["do", f"println({expression(rng, later)});"]
        case "return":
            return ["return", condition(rng, later)]
        case "if":
            return ["if", condition(rng, later), *(block(rng, later, depth - 1) for _ in "12")]
    over = rng.choice(["2", "items.len()"])
    return [kind, over, block(rng, later, depth - 1)]


def block(rng, later, depth):
    return [statement(rng, later, depth) for _ in range(rng.randint(1, 2 + depth))]


def program(rng):
    functions = {
        name: block(rng, FUNCTIONS[index + 1 :], 2 if name == "run" else 1)
        for index, name in enumerate(FUNCTIONS)
    }
    return {"functions": functions, "start": [0, 1, 2], "pure": 1, "names": list(VARIABLES)}


def blocks(statements):
    yield statements
    for each in statements:
        for part in each[2:]:
            yield from blocks(part)


def edited(rng, original):
    """A copy with one edit."""
    changed = copy.deepcopy(original)
    name = rng.choice(["run", *FUNCTIONS])
    later = FUNCTIONS[FUNCTIONS.index(name) + 1 :]
    everywhere = [each for each in blocks(changed["functions"][name]) if each]
    here = rng.choice(everywhere)
    index = rng.randrange(len(here))
    match rng.choice(["insert", "insert", "delete", "move", "replace", "test", "start", "pure"]):
        case "insert":
            here.insert(rng.randint(0, len(here)), statement(rng, later, 1))
        case "delete":
            del here[index]
        case "move":
            moved = here.pop(index)
            there = rng.choice(list(blocks(changed["functions"][name])))
            there.insert(rng.randint(0, len(there)), moved)
        case "test" if here[index][0] in ("if", "return"):
            here[index][1] = condition(rng, later)
        case "start":
            changed["start"][rng.randrange(3)] += 2
        case "pure":
            changed["pure"] += 2
        case _:
            here[index] = statement(rng, later, 1)
    return changed


def renamed(rng, original):
    """A copy in which the variables have other names, perhaps each other's."""
    return original | {"names": rng.sample([*VARIABLES, "u", "v"], 3)}


def _written(statements, may_return):
    lines = []
    for kind, head, *inner in statements:
        bodies = [_written(part, may_return and kind in ("if", "for")) for part in inner]
        lines.append(
            {
                "do": "{0}",
                "return": "if {0} {{ return 0; }}" if may_return else "println({0});",
                "if": "if {0} {{\n{1}}} else {{\n{2}}}",
                "for": "for _ in 0..{0} {{\n{1}}}",
                "each": "[1, 2].each(_ -> {{\n{1}}});",
                "defer": "defer {{\n{1}}}",
            }[kind].format(head, *bodies)
        )
    return "".join(line + "\n" for line in lines)


def source(program):
    x, y, z = program["start"]
    bodies = {
        name: f"let y = {y}; let z = {z}; let items = [1];\n{_written(body, True)}return x + y + z;"
        for name, body in program["functions"].items()
    }
    text = f"""struct Job {{}}
struct Box {{ n: Int; }}
impl Flow<Int> for Job {{ fn run() -> Int {{
let x = {x}; let box = Box {{ n: 1 }}; {bodies.pop("run")}
}} }}
fn pure(x: Int) -> Int {{ return x + {program["pure"]}; }}
"""
    for name, body in bodies.items():
        text += f"fn {name}(given: Int, box: Box) -> Int {{\nlet x = given; {body}\n}}\n"
    for name, value in STEPS.items():
        text += f"step fn {name}(n: Int) -> Int {{ return {value}; }}\n"
    names = dict(zip(VARIABLES, program["names"], strict=True))
    return re.sub(r"\b[xyz]\b", lambda found: names[found[0]], text)
