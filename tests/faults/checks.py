"""What must hold at the end of every round."""

from collections import Counter

from processes import Failure, eventually
from world import CONFIGS


def number_of(config):
    return 8 * config["X"] + config["Y"]


def identities(records):
    return Counter((r["stream"], r["seq"]) for r in records if r["event"] in ("trial", "result"))


def check_status(command, allowed):
    status = command.finish()
    if status not in allowed:
        raise Failure(f"`tunectl {command.name}` ended with status {status}")


def check_winner(command, fast):
    winners = [(number_of(e["config"]), e["provisional"]) for e in command.events("best")]
    if winners != [(fast, False)]:
        raise Failure(f"config {fast} should win, but (winner, provisional) is {winners}")


def check_winner_so_far(command, fast):
    """A command that says which configs a host has spoiled may lack the winner among them."""
    if not any("host_fault" in search["statuses"] for search in command.events("search")):
        check_winner(command, fast)


def check_records(world, may_repeat_work):
    records = world.stored_records()
    journalled, stored = identities(world.witness.events()), identities(records)
    if not journalled:
        raise Failure("no journal was seen")
    if lost := sorted(journalled.keys() - stored.keys()):
        raise Failure(f"journalled, but not stored: {lost}")
    if repeated := sorted(identity for identity, count in stored.items() if count > 1):
        raise Failure(f"stored twice: {repeated}")

    trials = [r for r in records if r["event"] == "trial" and r["status"] != "host_fault"]
    if blamed := [r for r in trials if r["status"] != "ok"]:
        raise Failure(f"a config was blamed for the fault: {blamed[0]}")
    measured = Counter(number_of(r["config"]) for r in trials if not r.get("revised"))
    if untried := set(range(CONFIGS)) - {number_of(r["config"]) for r in trials}:
        raise Failure(f"never measured: configs {sorted(untried)}")
    if not may_repeat_work and (again := [n for n, count in measured.items() if count > 1]):
        raise Failure(f"measured twice: configs {sorted(again)}")


def check_cache(world):
    check_status(world.start("cache", "verify"), [0])


def check_nothing_is_left(world):
    def strays():
        listeners = {host.listener() for host in world.hosts}
        return [" ".join(p.argv) for p in world.family.members() if p.pid not in listeners]

    eventually(lambda: not strays(), lambda: f"processes are left: {strays()}", patience_s=60)
    if folders := [folder.name for host in world.hosts for folder in host.job_folders()]:
        raise Failure(f"job folders are left: {folders}")
    if jobs := world.open_jobs():
        raise Failure(f"jobs are left open: {jobs}")
