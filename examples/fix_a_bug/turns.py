"""What the scripted model does."""

from examples.fix_a_bug.scripted_server import call, say

TURNS = [
    [call("shell", command="pytest -q")],
    [call("shell", command="git log --stat --format=fuller && git ls-files --stage")],
    [call("shell", command="cat pricing.py")],
    [
        call(
            "stateplane_record_decision",
            title="Compare with >=, and leave BULK_QUANTITY at 10",
            rationale="The docstring says 10 or more.",
        )
    ],
    [
        call(
            "edit_file",
            path="pricing.py",
            old_string="quantity > BULK_QUANTITY",
            new_string="quantity >= BULK_QUANTITY",
        )
    ],
    [call("shell", command="pytest -q")],
    [say("Fixed: an order of exactly 10 items now gets the discount. Both tests pass.")],
]
