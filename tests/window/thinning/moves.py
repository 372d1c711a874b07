"""Things for a scripted agent to do, and ways to read what a cut made of them."""

import itertools
import json

from tests.chat import bare, extends, text_of

OLD = "    return price_in_cents * quantity_ordered"
NEW = "    return round_half_up(price_in_cents * quantity_ordered)"
KEPT = "    return shipping_table[destination_zone]"
CART = f"def order_total():\n{OLD}\n\n\ndef shipping_cost():\n{KEPT}\n"


def read(path, text):
    return "read_file", {"path": path}, text


def edit(path, old, new, result="Edited."):
    return "edit_file", {"path": path, "old_string": old, "new_string": new}, result


def shell(command, output=""):
    return "bash", {"command": command}, output


def module(name, functions, lines=12):
    return "\n\n".join(
        f"def {name}_rule_{n}(order):\n"
        + "".join(f"    {name}_{n}_part_{at} = order.take({at})\n" for at in range(lines))
        for n in range(functions)
    )


def view_files(chat, count, functions=6):
    for _ in range(count):
        chat.step(read(f"src/file_{chat.calls}.py", module(f"file_{chat.calls}", functions)))


def cuts_in(chat):
    return sum(not extends(now, before) for before, now in itertools.pairwise(chat.requests))


def after_a_cut(chat):
    chat.send()
    before = cuts_in(chat)
    for _ in range(200):
        chat.busy(1, lines=80)
        if not extends(chat.send(), chat.requests[-2]) and cuts_in(chat) > before:
            return chat.requests[-1]
    raise AssertionError("no cut came")


def result_of(request, call):
    results = (m for m in bare(request) if m.get("tool_call_id") == f"call_{call}")
    return next((message["content"] for message in results), "")


def arguments_of(request, call):
    calls = (each for message in request for each in message.get("tool_calls") or [])
    return next(json.loads(c["function"]["arguments"]) for c in calls if c["id"] == f"call_{call}")


def everything_in(request):
    return text_of(request) + json.dumps([message.get("tool_calls") for message in request])
