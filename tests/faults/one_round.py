"""One round, in a process of its own: one_round.py TUNECTL SEED mounts|limits."""

import random
import signal
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import checks
from faults import FAULTS, Fault, Scene
from processes import Failure, Family, end_with_parent, eventually
from world import CONFIGS, World

ATTEMPTS = 6
LEEWAY = 6  # configs that may begin after the moment of a fault


@dataclass
class Moment:
    """So long after the journals hold so many events. Unlike a time, it replays under any load."""

    event: str
    count: int
    delay_s: float

    def __str__(self):
        since = f"{self.event} {self.count}" if self.count else "the start"
        return f"{self.delay_s * 1e3:.0f} ms after {since}"

    def earlier(self):
        trials = self.count // 2 if self.event == "trial" else CONFIGS - 1
        return Moment("trial", trials, self.delay_s / 2)


def draw_moment(rng, fault):
    start = Moment("trial", 0, rng.uniform(0, 0.3))
    sweep = Moment(
        "trial", rng.randint(1, CONFIGS // 2 if fault.early else CONFIGS), rng.uniform(0, 0.06)
    )
    end = Moment(rng.choice(["result", "end"]), 1, 0)
    return rng.choices([start, sweep, end], [1, 3, 0 if fault.early else 1])[0]


@dataclass
class Plan:
    seed: int
    fault: Fault
    moment: Moment
    hosts: int
    fast: int  # the config that must win
    followed: bool  # by a `wait`, beside the `run`
    seconds: float

    def __str__(self):
        hosts = f"{self.hosts} hosts" if self.hosts > 1 else "1 host"
        followed = ", with a second controller" if self.followed else ""
        return f"{self.fault.name}, {self.moment}, on {hosts}{followed}"


def draw_plan(seed):
    """Consecutive seeds take the faults in turn, so a short test has them all."""
    rng = random.Random(seed)
    fault = FAULTS[seed % len(FAULTS)]
    return Plan(
        seed,
        fault,
        draw_moment(rng, fault),
        hosts=max(rng.choice([1, 1, 2, 3]), fault.fewest_hosts),
        fast=rng.randrange(CONFIGS),
        followed=rng.random() < 0.3,
        seconds=rng.uniform(0.2, 2),
    )


def strike(world, command, plan):
    """Gives the fault's aftermath, or None if the job ended before the fault found its victim."""
    rng, moment = random.Random(plan.seed), plan.moment

    def await_job(condition):
        eventually(
            lambda: command.is_over() or condition(), "the job stands still before any fault"
        )

    if plan.followed:
        await_job(world.has_recorded_a_job)
        world.start("wait", "--json")
    await_job(lambda: world.witness.count(moment.event) >= moment.count)
    time.sleep(moment.delay_s)
    while not command.is_over() and not world.has_closed_a_job():
        scene = Scene(world, command, rng.choice(world.hosts), rng, plan.seconds)
        if aftermath := plan.fault.strike(scene):
            return aftermath
        time.sleep(0.005)
    return None


def play(world, plan):
    """Gives whether the fault landed."""
    world.start_hosts(plan.hosts)
    if plan.moment.event == "trial" and not plan.fault.early:
        world.close_gate(tickets=plan.moment.count + LEEWAY)
    tune = [
        "run",
        world.kernel,
        "-i",
        world.folder / "sshd/inventory",
        "--hosts",
        "all",
        "--json",
        "-v",
    ]
    tune += ["--strategy", "exhaustive", "--timeout", "1m", "--shape", f"FAST={plan.fast}"]
    first = world.start(*tune)
    aftermath = strike(world, first, plan)
    if first.finish() == 0:
        checks.check_winner_so_far(first, plan.fast)
        if not aftermath or 0 not in plan.fault.statuses:
            return False
    checks.check_status(first, plan.fault.statuses if aftermath else [0])
    aftermath()

    # Beside a `wait` that drives the first job, the same command starts one of its own.
    may_repeat_work = plan.fault.may_repeat_work or bool(world.controllers())
    second = world.start(*tune)
    checks.check_status(second, [0])
    checks.check_winner(second, plan.fast)
    for follower in [command for command in world.commands if command.name == "wait"]:
        checks.check_status(follower, [0, *plan.fault.statuses])
        if follower.process.returncode == 0:
            checks.check_winner_so_far(follower, plan.fast)
    checks.check_records(world, may_repeat_work)
    checks.check_cache(world)
    checks.check_nothing_is_left(world)
    return True


def show_evidence(world):
    for command in world.commands:
        command.reader.join(5)
        print(f"-- tunectl {command.name}: status {command.process.returncode}")
        print(*(line for line in command.output.splitlines() if '"trial"' not in line), sep="\n")
        print(command.errors)
    for text in world.witness.texts() if world.witness else []:
        print("-- the end of a journal", *text.splitlines()[-4:], sep="\n")


def main(tunectl, seed, disks):
    # Were one of these ignored, as under nohup, tunectl would inherit that.
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(1))
    end_with_parent()
    family, plan = Family(), draw_plan(int(seed))
    for _ in range(ATTEMPTS):
        with tempfile.TemporaryDirectory(prefix="faults-") as folder:
            world = World(tunectl, Path(folder).resolve(), family, disks == "mounts")
            try:
                landed = play(world, plan)
            except Failure as failure:
                print(f"{plan}\n{failure}")
                family.kill(family.members)
                show_evidence(world)
                return 1
            finally:
                world.close()
        if landed:
            print(f"{plan}: status {world.commands[0].process.returncode}")
            return 0
        plan = replace(plan, moment=plan.moment.earlier())
    print(f"{plan}\nthe fault never found its victim")
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
