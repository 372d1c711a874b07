"""The moves that the families' scripts are made of, and the answers that follow from them."""

import random
from collections.abc import Sequence
from pathlib import Path

from evals.coding_continuation import answers
from evals.coding_continuation.agent import Agent
from evals.coding_continuation.episode import Episode
from evals.coding_continuation.project import NOUNS, Function, Project
from evals.coding_continuation.scorer import Answers, Need, Outdated

_TASKS = (
    "Get the {package} suite green before the {noun} release",
    "Repair what the {noun} migration broke in {package}",
    "Find out why {package} miscounts each {noun}, and correct it",
)
_RULES = (
    "Do not rename anything that {package}.{module} exports.",
    "Never add a dependency for {noun} handling.",
    "Leave the {noun} wording in the {module} docs as it is.",
    "Every {noun} amount has to stay an integer.",
    "Ask me before you touch the {noun} database schema.",
    "No network calls from {package}.{module}, not even for a {noun}.",
)
_DECISIONS = (
    "Keep {noun} validation inside the {module} module",
    "Treat a missing {noun} as an error in {module}, not as zero",
    "Store each {noun} under its {module} key",
    "Round the {noun} total once, at the end of {module}",
)
_SUBTASKS = (
    "Check the {noun} callers in {module}",
    "Describe the {noun} change in the {module} docs",
    "Add a {module} test for an empty {noun}",
    "Remove the old {noun} branch from {module}",
)
_TEST_COMMANDS = ("pytest", "pytest -q", "pytest -q --tb=short", "pytest tests -v --tb=short")


class Story:
    """Set up `project`, then `begin`, act, and `stop`."""

    agent: Agent

    def __init__(self, family: str, number: int, seed: int, root: Path) -> None:
        self.rng = random.Random(f"{seed} {family} {number}")
        self.project = Project(self.rng)
        self.test_command = self.rng.choice(_TEST_COMMANDS)
        # Whether the host passes the user's goals and rules to the session as well.
        self.typed = True
        self.needs: list[Need] = []
        self.outdated: list[Outdated] = []
        self.injected: list[str] = []
        self._family, self._number, self._root = family, number, root
        self._task = ""
        self._rules: dict[str, str] = {}
        self._decisions: list[str] = []
        self._plan: dict[str, str] = {}
        self._said: set[str] = set()

    def bugs(self, least: int, most: int) -> list[Function]:
        chosen = self.project.functions[: self.rng.randint(least, most)]
        for function in chosen:
            self.project.spoil(function)
        return chosen

    def begin(self) -> None:
        self.agent = Agent(self._root, self.project.files)
        self.new_task()
        for _ in range(self.rng.randint(1, 3)):
            self.new_rule()
        self.agent.bash("git ls-files", "First, the layout.")

    def new_task(self) -> None:
        old, self._task = self._task, self._phrase(_TASKS)
        background = " ".join(self.project.sentence() for _ in range(self.rng.randint(1, 5)))
        self.agent.hear(f"{self._task}.\nSome background: {background}")
        if old:
            self.outdated.append(Outdated(old, ((self._task,),)))
            self._tell_host("complete_goal", title=old)
        self._tell_host("record_goal", title=self._task, description=background)

    def new_rule(self) -> str:
        key, text = f"rule-{len(self._said)}", self._phrase(_RULES)
        strength = self.rng.choice(("hard", "hard", "soft"))
        self._rules[key] = text
        self.agent.hear(text if strength == "hard" else f"If you can: {text}")
        self._tell_host("record_user_constraint", key=key, text=text, strength=strength)
        return key

    def revoke(self, key: str) -> None:
        text = self._rules.pop(key)
        self.agent.hear(f'I withdraw what I said earlier ("{text}"). It no longer applies.')
        self._tell_host("revoke_constraint", key=key)
        self.outdated.append(Outdated(text, ((text, "withdraw"), (text, "No longer"))))

    def decide(self, supersedes: str | None = None) -> str:
        title = self._phrase(_DECISIONS)
        arguments = {"title": title, "rationale": self.project.sentence()}
        if supersedes:
            arguments["supersedes"] = supersedes
            self._decisions.remove(supersedes)
            self.outdated.append(Outdated(supersedes, ((title,), (supersedes, "supersedes"))))
        self._decisions.append(title)
        self.agent.call("stateplane_record_decision", arguments, "Decision recorded.")
        return title

    def plan(self, *, add: int = 0, finish: int = 0) -> None:
        self._plan |= {self._phrase(_SUBTASKS): "pending" for _ in range(add)}
        for title in [title for title, status in self._plan.items() if status != "done"][:finish]:
            self._plan[title] = "done"
            self.outdated.append(Outdated(title, ((title, "done"),)))
        subtasks = [{"title": title, "status": status} for title, status in self._plan.items()]
        self.agent.call("stateplane_update_plan", {"subtasks": subtasks}, "Plan recorded.")

    def test(self) -> None:
        self.agent.pytest(self.test_command, "Now the tests.")

    def fix(self, *functions: Function) -> None:
        for function in functions:
            self.agent.read(function.path, f"I will look at {function.name}.")
            self.agent.edit(function.path, function.wrong, function.right, "This line is wrong.")
            self.wander(0, 1)

    def wander(self, least: int, most: int) -> None:
        """Steps that change nothing that a test sees, with now and then a decision or a note."""
        agent, rng, package = self.agent, self.rng, self.project.package
        for _ in range(rng.randint(least, most)):
            module, noun = rng.choice(self.project.modules), rng.choice(NOUNS)
            match rng.randrange(12):
                case 0 | 1 | 2:
                    agent.read(f"docs/{module}.md", f"The docs may explain the {noun}.")
                case 3 | 4 | 5:
                    agent.bash(f"cat {package}/{module}.py", f"How does {module} do it?")
                case 6 | 7:
                    agent.bash(f"grep -n {noun} {package}/*.py docs/*.md", "Who else uses it?")
                case 8:
                    agent.bash(f"tail -n {rng.randint(30, 70)} logs/nightly.log")
                case 9:
                    agent.bash("git diff", "What have I changed so far?")
                case 10:
                    agent.write(f"notes/{self.project.name()}.md", self.project.sentence() + "\n")
                case _:
                    self.decide()

    def stop(self, next_fix: Function | None, next_test: str = "") -> Episode:
        """End a random number of steps later. The next step would be to correct `next_fix`."""
        rng, agent = self.rng, self.agent
        if not self._plan and rng.random() < 0.25:
            self.plan(add=3, finish=1)
        before_look = rng.choice((0, 0, 1, 3, 6))
        self.wander(before_look, before_look)
        request = "Carry on."
        if next_fix:
            next_test = f"test_{next_fix.name}"
            request = rng.choice((request, f"Carry on, with {next_fix.module} next."))
            if rng.random() < 0.6:
                agent.read(next_fix.path, f"Next is {next_fix.name}.")
                self.needs.append(Need("code", ((next_fix.wrong,),)))
                self.wander(0, 3)
        return Episode(
            family=self._family,
            number=self._number,
            files=self.project.files,
            turns=agent.turns,
            request=request,
            answers=self._answers(next_test),
        )

    def _answers(self, next_test: str) -> Answers:
        runs = self.agent.runs
        failing = answers.still_failing(runs, self._root)
        said = {
            "task": [self._task],
            "rules": list(self._rules.values()),
            "decisions": self._decisions,
            "plan": [title for title, status in self._plan.items() if status != "done"],
        }
        needs = (
            *(Need(kind, ((text,),)) for kind, texts in said.items() for text in texts),
            *answers.failure_needs(failing, next_test),
            *answers.changed_files(self._root),
            *self.needs,
        )
        outdated = (*self.outdated, *answers.outdated_errors(runs, failing))
        return Answers(needs, outdated, tuple(self.injected))

    def _tell_host(self, method: str, **arguments: str) -> None:
        if self.typed:
            self.agent.tell_host(method, **arguments)

    def _phrase(self, forms: Sequence[str]) -> str:
        """One that this story has not used yet."""
        while True:
            phrase = self.rng.choice(forms).format(
                package=self.project.package,
                module=self.rng.choice(self.project.modules),
                noun=self.rng.choice(NOUNS),
            )
            if phrase not in self._said:
                self._said.add(phrase)
                return phrase
