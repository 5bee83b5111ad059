"""Running a state machine, seeded. ENBR_TEST_EXAMPLES and ENBR_TEST_SEED change the run."""

import os

import hypothesis
from hypothesis.stateful import invariant, run_state_machine_as_test


class Counted:
    steps = 0

    @invariant()
    def count(self):
        type(self).steps += 1


def run_machine(machine, *, examples):
    examples = int(os.environ.get("ENBR_TEST_EXAMPLES", examples))
    seeded = hypothesis.seed(int(os.environ.get("ENBR_TEST_SEED", "0")))(lambda: machine())
    settings = hypothesis.settings(max_examples=examples, stateful_step_count=40)

    machine.steps = 0  # Or it would go on from the count of the class that it extends.
    run_state_machine_as_test(seeded, settings=settings)

    print(f"{machine.steps} steps")
    assert machine.steps > 10 * examples
