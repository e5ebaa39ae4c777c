"""The faults. Each strikes, lasts a while, and is mended as far as a person would mend it.

A fault gives None if its victim is not there, and otherwise what to do once the command has ended.
"""

import contextlib
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM

from world import Command, Host, World


@dataclass
class Scene:
    world: World
    command: Command
    host: Host
    rng: random.Random
    seconds: float  # how long a passing fault lasts


@dataclass
class Fault:
    name: str
    strike: Callable[[Scene], Callable[[], object] | None]
    statuses: tuple[int, ...] = (0,)  # with which the command that it hits may end
    fewest_hosts: int = 1
    may_repeat_work: bool = False  # a host that is given up goes on with what others take over
    early: bool = False  # its victim is only there while configs are compiled


def nothing():
    pass


def hit(scene, victims, number):
    struck = [process for process in victims(scene) if process.signal(number)]
    if struck:
        scene.world.open_gate()
    return struck


def controller(scene):
    return [p for p in scene.world.controllers() if p.pid == scene.command.process.pid]


def connection(scene):
    """Before the relay runs, a lost connection looks like an account that cannot log in."""
    return scene.host.connections() if scene.host.relays() else []


def relay(scene):
    return scene.host.relays()


def has_heartbeat(job_folder):
    with contextlib.suppress(OSError):
        return (job_folder / "heartbeat").stat().st_size > 0
    return False


def supervisor(scene):
    """One that dies before its first heartbeat looks like a host on which no job can start."""
    return [p for p in scene.host.supervisors() if has_heartbeat(Path(p.argv[2]))]


def runner(scene):
    return scene.host.runners()


def compiler(scene):
    processes = scene.host.compilers()
    return processes and [scene.rng.choice(processes)]


def host(scene):
    return scene.host.everything() if scene.host.relays() else []


def signalled(victims, number):
    return lambda scene: nothing if hit(scene, victims, number) else None


def frozen_briefly(victims):
    def strike(scene):
        if not (frozen := hit(scene, victims, SIGSTOP)):
            return None
        time.sleep(scene.seconds)
        thaw(scene, frozen)
        return nothing

    return strike


def frozen_to_the_end(victims):
    def strike(scene):
        frozen = hit(scene, victims, SIGSTOP)
        return (lambda: thaw(scene, frozen)) if frozen else None

    return strike


def thaw(scene, frozen):
    pids = {process.pid for process in frozen}
    for process in scene.world.family.members():
        if process.pid in pids:
            process.signal(SIGCONT)


def restart_host(scene):
    if not hit(scene, host, SIGSTOP):
        return None
    scene.world.family.kill(scene.host.everything)
    time.sleep(scene.seconds)
    scene.host.start_sshd()
    return nothing


def cut_off_host(scene):
    if not connection(scene):
        return None
    scene.world.family.kill(scene.host.sshds)
    scene.world.open_gate()
    return scene.host.start_sshd


def filled_briefly(disk_of):
    def strike(scene):
        disk = disk_of(scene)
        if not disk.users():
            return None
        disk.fill(spare_pages=scene.rng.choice([0, 0, 1, 4]))
        scene.world.open_gate()
        scene.command.reader.join(2 * scene.seconds)
        disk.make_room()
        return nothing

    return strike


FAULTS = [
    Fault("kill the controller", signalled(controller, SIGKILL), (-SIGKILL,)),
    Fault("hang up on the controller", signalled(controller, SIGHUP), (129, -SIGHUP)),
    Fault("interrupt the controller", signalled(controller, SIGINT), (130, -SIGINT)),
    Fault("freeze the controller", frozen_briefly(controller)),
    Fault("fill the controller's disk", filled_briefly(lambda s: s.world.home), (0, 1)),
    Fault("cut the connection", signalled(connection, SIGKILL)),
    Fault("silence the connection", frozen_to_the_end(connection)),
    Fault("kill the relay", signalled(relay, SIGKILL)),
    Fault("freeze the relay for good", frozen_to_the_end(relay)),
    Fault("kill the supervisor", signalled(supervisor, SIGKILL)),
    Fault("terminate the supervisor", signalled(supervisor, SIGTERM)),
    Fault("freeze the supervisor for good", signalled(supervisor, SIGSTOP)),
    Fault("kill the runner", signalled(runner, SIGKILL)),
    Fault("freeze the runner for good", signalled(runner, SIGSTOP)),
    Fault("kill a compiler", signalled(compiler, SIGKILL), early=True),
    Fault("freeze a compiler for good", signalled(compiler, SIGSTOP), early=True),
    Fault("restart a host", restart_host, (0, 1, 3)),
    Fault("freeze a host", frozen_briefly(host)),
    Fault("cut off a host", cut_off_host, (0, 3), fewest_hosts=2, may_repeat_work=True),
    Fault("fill a host's disk", filled_briefly(lambda s: s.host.disk), (0, 1, 3)),
]
